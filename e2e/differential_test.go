package e2e

import (
	"encoding/json"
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
	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/internal/testenv"
	"github.com/plangate/plangate/internal/testenv/controller"
)

var (
	peerProgram   = flag.String("peer", "", "the path of envoyproxy/ratelimit's program")
	peerVariables = flag.String("peer-variables", "", "more variables for both services: NAME=VALUE, with spaces between")
	peerConfigs   = flag.String("peer-configs", "", "a folder of Envoy Gateway's published configs, to compare on those too")
	peerSeed      = flag.Uint64("peer-seed", 1, "the seed of the first round")
	peerRounds    = flag.Uint64("peer-rounds", 5, "rounds of the differential run")
)

const (
	domainsInRound = 32
	callsInDomain  = 40
)

// TestDifferential starts plangate and envoyproxy/ratelimit from one set of variables,
// and sends both the same configs and calls. The peer charges what it refuses, so
// each domain takes one of two courses. Either it ends with the first call that finds a
// limit without room, or its refusals are kept from the peer, which must then still agree.
func TestDifferential(t *testing.T) {
	if *peerProgram == "" {
		t.Skip("needs -peer; see docs/migrating.md")
	}
	compare := func(name string, domains func(*testing.T, uint64) []*generator, serve func(*testing.T, []*generator) []string) {
		counts := map[string]int{}
		for seed := *peerSeed; seed < *peerSeed+*peerRounds && !t.Failed(); seed++ {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				generators := domains(t, seed)
				differentialRound(t, generators, serve(t, generators), counts)
			})
		}
		t.Log(name, counts)
		if counts["replies compared"] == 0 || counts["of which without room"] == 0 {
			t.Error("too little was compared")
		}
	}
	compare("files", generatedDomains, serveAsFiles)
	compare("xDS", generatedDomains, serveOverXDS)
	if *peerConfigs != "" {
		compare("published configs over xDS", publishedDomains, serveOverXDS)
	}
}

func newGenerator(seed uint64, index int, f flavour) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, uint64(index))), domain: fmt.Sprint("d", index), flavour: f}
}

func generatedDomains(_ *testing.T, seed uint64) (generators []*generator) {
	for i := range domainsInRound {
		g := newGenerator(seed, i, flavour(i)%generatedFlavours)
		g.config = g.file()
		generators = append(generators, g)
	}
	return generators
}

// publishedDomains reads each YAML document that has descriptors. Many have one domain, so it renames them.
func publishedDomains(t *testing.T, seed uint64) (generators []*generator) {
	paths, err := filepath.Glob(filepath.Join(*peerConfigs, "*.yaml"))
	noError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		noError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---") {
			var fields any
			noError(t, yaml.Unmarshal([]byte(document), &fields))
			config, _ := fields.(fileFields)
			if config["descriptors"] == nil {
				continue
			}
			g := newGenerator(seed, len(generators), published)
			config["domain"] = g.domain
			g.config, err = json.Marshal(config)
			noError(t, err)
			g.addPaths(nil, resourceOf(t, g).GetDescriptors())
			generators = append(generators, g)
		}
	}
	return generators
}

// resourceOf drops the fields that xDS lacks.
func resourceOf(t *testing.T, g *generator) *rlsconf.RateLimitConfig {
	resource := new(rlsconf.RateLimitConfig)
	noError(t, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(g.config, resource))
	resource.Name = g.domain
	return resource
}

// serveAsFiles returns the variables that lead to the configs.
func serveAsFiles(t *testing.T, generators []*generator) []string {
	root := testenv.PublicDir(t)
	for _, g := range generators {
		testenv.WritePublicFile(t, filepath.Join(root, "config", g.domain+".yaml"), string(g.config))
	}
	return []string{"RUNTIME_ROOT=" + root, "RUNTIME_WATCH_ROOT=false"}
}

// serveOverXDS returns the variables that lead to the configs.
func serveOverXDS(t *testing.T, generators []*generator) []string {
	var resources []*rlsconf.RateLimitConfig
	for _, g := range generators {
		resources = append(resources, resourceOf(t, g))
	}
	address := testenv.Loopback(testenv.FreePort())
	controller.Start(t, address, nil).Set("1", resources...)
	return []string{"CONFIG_TYPE=GRPC_XDS_SOTW", "CONFIG_GRPC_XDS_SERVER_URL=" + address, "CONFIG_GRPC_XDS_NODE_ID=" + controller.NodeID}
}

type differential struct {
	t          *testing.T
	ours, peer rlsv3.RateLimitServiceClient
	counts     map[string]int
}

func differentialRound(t *testing.T, generators []*generator, source []string, counts map[string]int) {
	variables := slices.Concat(source, strings.Fields(*peerVariables), []string{
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + testenv.StartRedis(t).Address, "USE_PROMETHEUS=true", "STATS_FLUSH_INTERVAL=100ms",
	})
	ours := testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t), variables...)
	peer := testenv.StartRatelimit(t, *peerProgram, variables...)
	d := differential{
		t:      t,
		ours:   rlsv3.NewRateLimitServiceClient(plainConnection(t, ours.GRPC)),
		peer:   rlsv3.NewRateLimitServiceClient(plainConnection(t, peer.GRPC)),
		counts: counts,
	}
	d.awaitDomain(d.ours, generators[0].domain)
	d.awaitDomain(d.peer, generators[0].domain)
	d.compareLines(linesOf(bodyOf("http://"+ours.Debug+"/rlconfig")), linesOf(bodyOf("http://"+peer.Debug+"/rlconfig")))

	// The metrics can agree only where both services got the same calls.
	var sameCalls []string
	for i, g := range generators {
		counts["domains"]++
		hideRefusals := i >= len(generators)/2
		finished := d.run(g, hideRefusals)
		if t.Failed() {
			t.Fatalf("in %s", g.config)
		}
		if finished && !hideRefusals && g.flavour.hasQuotas() {
			sameCalls = append(sameCalls, g.domain)
		}
	}
	d.compareMetrics("http://"+ours.Metrics+"/metrics", "http://"+peer.Metrics+"/metrics", sameCalls)
}

func linesOf(text string) map[string]bool {
	lines := map[string]bool{}
	for line := range strings.Lines(text) {
		lines[line] = true
	}
	return lines
}

// awaitDomain uses that a service applies an override only in a domain that it knows.
func (d differential) awaitDomain(service rlsv3.RateLimitServiceClient, domain string) {
	testenv.Eventually(d.t, "a service has loaded "+domain, func() bool {
		reply, err := service.ShouldRateLimit(d.t.Context(), &rlsv3.RateLimitRequest{Domain: domain, Descriptors: []*commonv3.RateLimitDescriptor{{
			Entries: []*commonv3.RateLimitDescriptor_Entry{{Key: "probe"}},
			Limit:   &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 1, Unit: typev3.RateLimitUnit_SECOND},
		}}})
		return err == nil && reply.GetStatuses()[0].GetCurrentLimit() != nil
	})
}

// run gives up, and returns false, if the clock's second changes during a call.
func (d differential) run(g *generator, hideRefusals bool) bool {
	var history []string
	for range callsInDomain {
		request := g.call()
		second := time.Now().Unix()
		history = append(history, request.String())
		ours, ourErr := d.ours.ShouldRateLimit(d.t.Context(), request)
		// Own hits are charged as usage, even where they are refused.
		hasOwnHits := slices.ContainsFunc(request.GetDescriptors(), func(descriptor *commonv3.RateLimitDescriptor) bool {
			return descriptor.GetHitsAddend().GetValue() > 0
		})
		if hideRefusals && !hasOwnHits && ours.GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT {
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
		d.counts["replies compared"]++
		if last {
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
		own := request.GetDescriptors()[i].GetHitsAddend()
		if own != nil {
			hits += own.GetValue()
		} else {
			hits += uint64(max(request.GetHitsAddend(), 1))
		}
		more := int64(status.GetLimitRemaining()) - int64(theirs.GetStatuses()[i].GetLimitRemaining())
		if lackedRoom && more > 0 && uint64(more) <= hits {
			status.LimitRemaining -= uint32(more)
			if len(ours.GetResponseHeadersToAdd()) > 0 {
				ours.ResponseHeadersToAdd = theirs.GetResponseHeadersToAdd()
			}
		}
	}
	// Older commits of the peer do not list the backends that have quota.
	if theirs.GetDynamicMetadata().GetFields()["passedBackends"] == nil {
		delete(ours.GetDynamicMetadata().GetFields(), "passedBackends")
	}
	// Protobuf's text form varies its spaces from one binary to the next.
	for _, reply := range []*rlsv3.RateLimitResponse{ours, theirs} {
		for _, descriptor := range reply.GetDynamicMetadata().GetFields()["descriptors"].GetListValue().GetValues() {
			fields := descriptor.GetStructValue().GetFields()
			if fields["limit"] != nil {
				fields["limit"] = structpb.NewStringValue(strings.Join(strings.Fields(fields["limit"].GetStringValue()), " "))
			}
		}
	}
	return proto.Equal(ours, theirs)
}

var hitSeries = regexp.MustCompile(`(?m)^ratelimit_service_rate_limit_\w+\{domain="(\w+)".*\} [1-9].*$`)

// compareMetrics waits for the peer, which updates its series only now and then.
func (d differential) compareMetrics(ourURL, peerURL string, domains []string) {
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
	ours, theirs := read(ourURL), read(peerURL)
	deadline := time.Now().Add(15 * time.Second)
	for !maps.Equal(ours, theirs) && time.Now().Before(deadline) {
		time.Sleep(200 * time.Millisecond)
		theirs = read(peerURL)
	}
	d.counts["series compared"] += len(ours)
	d.compareLines(ours, theirs)
}

func (d differential) compareLines(ours, theirs map[string]bool) {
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
