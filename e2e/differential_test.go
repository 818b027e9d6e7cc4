package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/internal/testenv"
)

var (
	peerAddress = flag.String("peer", "", "IP:PORT of a running envoyproxy/ratelimit's gRPC port")
	peerFolder  = flag.String("peer-config", "", "the folder of descriptor files that the peer watches")
	peerMetrics = flag.String("peer-metrics", "", "the URL of the peer's Prometheus metrics, to compare those too")
	peerLike    = flag.String("peer-like", "", "the flags that give plangate the peer's settings")
	peerSeed    = flag.Uint64("peer-seed", 1, "the seed of the first round")
	peerRounds  = flag.Uint64("peer-rounds", 10, "rounds of the differential run")
)

const (
	domainsInRound = 32
	callsInDomain  = 40
)

// TestDifferential sends generated files and calls to plangate and to
// envoyproxy/ratelimit. The peer charges what it refuses, so each domain takes
// one of two courses: it ends with the first call that finds a limit without
// room, or its refusals are kept from the peer, which must then still agree.
func TestDifferential(t *testing.T) {
	if *peerAddress == "" || *peerFolder == "" {
		t.Skip("needs -peer and -peer-config; see docs/migrating.md")
	}
	counts := map[string]int{}
	for seed := *peerSeed; seed < *peerSeed+*peerRounds && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { differentialRound(t, seed, counts) })
	}
	t.Log(counts)
	if counts["replies compared"] == 0 || counts["of which without room"] == 0 {
		t.Error("too little was compared")
	}
}

type differential struct {
	t          *testing.T
	ours, peer rlsv3.RateLimitServiceClient
	counts     map[string]int
}

func differentialRound(t *testing.T, seed uint64, counts map[string]int) {
	dir, generators := t.TempDir(), make([]*generator, domainsInRound)
	for i := range generators {
		// New names give new counters in a peer that has seen this seed before.
		g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(i))), domain: fmt.Sprintf("d%x", rand.Uint64()), flavour: flavour(i) % flavours}
		file := g.file()
		for _, path := range []string{filepath.Join(dir, g.domain+".yaml"), filepath.Join(*peerFolder, g.domain+".yaml")} {
			if err := os.WriteFile(path, file, 0o644); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.Remove(path) })
		}
		generators[i] = g
	}
	args := append(strings.Fields(*peerLike), "--descriptors", dir)
	if seed%2 == 1 {
		args = append(args, "--store", testenv.StartRedis(t).URL())
	}
	service := testenv.StartPlangate(t, args...)
	d := differential{t, rlsv3.NewRateLimitServiceClient(plainConnection(t, service.GRPC)), rlsv3.NewRateLimitServiceClient(plainConnection(t, *peerAddress)), counts}
	var sameCalls []string
	for i, g := range generators {
		d.awaitDomain(g.domain)
		// An overdraft is a refusal that is not free.
		hideRefusals := i >= domainsInRound/2 && !strings.Contains(*peerLike, "overdraft")
		if d.run(g, hideRefusals) && !hideRefusals && g.flavour <= withMetricOptions {
			sameCalls = append(sameCalls, g.domain)
		}
		if t.Failed() {
			file, _ := os.ReadFile(filepath.Join(dir, g.domain+".yaml"))
			t.Fatalf("in %s", file)
		}
	}
	if *peerMetrics != "" {
		d.compareMetrics("http://"+service.Admin+"/metrics", sameCalls)
	}
}

// awaitDomain uses that the peer applies an override only in a domain that it knows.
func (d differential) awaitDomain(domain string) {
	testenv.Eventually(d.t, "the peer has loaded "+domain, func() bool {
		reply, err := d.peer.ShouldRateLimit(d.t.Context(), &rlsv3.RateLimitRequest{Domain: domain, Descriptors: []*commonv3.RateLimitDescriptor{{
			Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: "probe"}},
			Limit:   &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 1, Unit: typev3.RateLimitUnit_SECOND},
		}}})
		return err == nil && reply.GetStatuses()[0].GetCurrentLimit() != nil
	})
}

// run gives up, and returns false, if the clock's second changes during a call.
func (d differential) run(g *generator, hideRefusals bool) bool {
	var history []string
	checked := false
	for range callsInDomain {
		request, second := g.call(), time.Now().Unix()
		history = append(history, request.String())
		ours, ourErr := d.ours.ShouldRateLimit(d.t.Context(), request)
		// After a check, own hits may be charged as usage though they are refused.
		mayReport := false
		for _, descriptor := range request.GetDescriptors() {
			if own := descriptor.GetHitsAddend(); own != nil {
				checked, mayReport = checked || own.GetValue() == 0, mayReport || own.GetValue() > 0
			}
		}
		if hideRefusals && (!checked || !mayReport) && ours.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
			d.counts["refusals kept from the peer"]++
			continue
		}
		theirs, theirErr := d.peer.ShouldRateLimit(d.t.Context(), request)
		if time.Now().Unix() != second {
			return false
		}
		last := slices.ContainsFunc(theirs.GetStatuses(), mayLackRoom)
		if (ourErr == nil) != (theirErr == nil) || ourErr == nil && !agree(request, ours, theirs, last) {
			d.t.Errorf("after\n%s\nplangate: %v, %v\npeer:     %v, %v", strings.Join(history, "\n"), ours, ourErr, theirs, theirErr)
			return false
		}
		if d.counts["replies compared"]++; last {
			d.counts["of which without room"]++
			break
		}
	}
	return true
}

func mayLackRoom(s *rlsv3.RateLimitResponse_DescriptorStatus) bool {
	return s.GetCode() == rlsv3.RateLimitResponse_OVER_LIMIT || s.GetLimitRemaining() == 0 && strings.HasPrefix(s.GetCurrentLimit().GetName(), shadowPrefix)
}

// agree wants equal replies. Where some limit lacked room, plangate may have more
// remaining, by at most the hits that it did not charge.
func agree(request *rlsv3.RateLimitRequest, ours, theirs *rlsv3.RateLimitResponse, lackedRoom bool) bool {
	ours, theirs = proto.CloneOf(ours), proto.CloneOf(theirs)
	var hits uint64
	for i, status := range ours.GetStatuses()[:min(len(ours.GetStatuses()), len(theirs.GetStatuses()))] {
		if own := request.GetDescriptors()[i].GetHitsAddend(); own != nil {
			hits += own.GetValue()
		} else {
			hits += uint64(max(request.GetHitsAddend(), 1))
		}
		if more := int64(status.GetLimitRemaining()) - int64(theirs.GetStatuses()[i].GetLimitRemaining()); lackedRoom && more > 0 && uint64(more) <= hits {
			status.LimitRemaining -= uint32(more)
			if len(ours.GetResponseHeadersToAdd()) > 0 {
				ours.ResponseHeadersToAdd = theirs.GetResponseHeadersToAdd()
			}
		}
	}
	// Protobuf's text form varies its spaces from one binary to the next.
	for _, reply := range []*rlsv3.RateLimitResponse{ours, theirs} {
		for _, descriptor := range reply.GetDynamicMetadata().GetFields()["descriptors"].GetListValue().GetValues() {
			if fields := descriptor.GetStructValue().GetFields(); fields["limit"] != nil {
				fields["limit"] = structpb.NewStringValue(strings.Join(strings.Fields(fields["limit"].GetStringValue()), " "))
			}
		}
	}
	return proto.Equal(ours, theirs)
}

var hitSeries = regexp.MustCompile(`(?m)^ratelimit_service_rate_limit_\w+\{domain="(\w+)".*\} [1-9].*$`)

// compareMetrics waits for the peer, which updates its series only now and then.
func (d differential) compareMetrics(ourURL string, domains []string) {
	read := func(url string) map[string]bool {
		_, text := testenv.Get(url)
		lines := map[string]bool{}
		for _, match := range hitSeries.FindAllStringSubmatch(text, -1) {
			if slices.Contains(domains, match[1]) && !strings.Contains(match[0], `"probe"`) {
				lines[strings.Replace(match[0], `,key2=""`, "", 1)] = true
			}
		}
		return lines
	}
	ours, theirs := read(ourURL), read(*peerMetrics)
	for deadline := time.Now().Add(15 * time.Second); !maps.Equal(ours, theirs) && time.Now().Before(deadline); theirs = read(*peerMetrics) {
		time.Sleep(500 * time.Millisecond)
	}
	d.counts["series compared"] += len(ours)
	for line := range ours {
		if !theirs[line] {
			d.t.Error("only plangate has", line)
		}
	}
	for line := range theirs {
		if !ours[line] {
			d.t.Error("only the peer has", line)
		}
	}
}
