//go:build peer

package e2e

import (
	"maps"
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

	"github.com/plangate/plangate/internal/testing/testenv"
)

// differential is one round: both services, started on the same configs.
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
		if finished && !hideRefusals && g.flavour.hasEqualMetrics() {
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
		lackedRoom := slices.ContainsFunc(theirs.GetStatuses(), mayLackRoom)
		if (ourErr == nil) != (theirErr == nil) || ourErr == nil && !agree(request, ours, theirs, lackedRoom) {
			d.t.Errorf("after\n%s\nplangate: %v, %v\npeer:     %v, %v", strings.Join(history, "\n"), ours, ourErr, theirs, theirErr)
			return false
		}
		d.counts["replies compared"]++
		if lackedRoom {
			d.counts["of which without room"]++
			break
		}
	}
	return true
}

// mayLackRoom allows for a shadow limit, which answers OK when it has no room.
func mayLackRoom(s *rlsv3.RateLimitResponse_DescriptorStatus) bool {
	isShadow := strings.HasPrefix(s.GetCurrentLimit().GetName(), shadowPrefix)
	return s.GetCode() == rlsv3.RateLimitResponse_OVER_LIMIT || isShadow && s.GetLimitRemaining() == 0
}

// agree reports whether two replies are equal, apart from the known differences.
func agree(request *rlsv3.RateLimitRequest, ours, theirs *rlsv3.RateLimitResponse, lackedRoom bool) bool {
	if len(ours.GetStatuses()) != len(theirs.GetStatuses()) {
		return false
	}
	ours = proto.CloneOf(ours)
	theirs = proto.CloneOf(theirs)
	if lackedRoom {
		subtractUnchargedHits(request, ours, theirs)
	}
	tidyOverrideText(ours)
	tidyOverrideText(theirs)
	return proto.Equal(ours, theirs)
}

// subtractUnchargedHits lowers what remains in our reply to what remains in theirs,
// where the hits that plangate did not charge explain the difference.
func subtractUnchargedHits(request *rlsv3.RateLimitRequest, ours, theirs *rlsv3.RateLimitResponse) {
	var hits int64
	for i, status := range ours.GetStatuses() {
		ownHits := request.GetDescriptors()[i].GetHitsAddend()
		if ownHits != nil {
			hits += int64(ownHits.GetValue())
		} else {
			hits += int64(max(request.GetHitsAddend(), 1))
		}
		surplus := int64(status.GetLimitRemaining()) - int64(theirs.GetStatuses()[i].GetLimitRemaining())
		if surplus <= 0 || surplus > hits {
			continue
		}
		status.LimitRemaining -= uint32(surplus)
		// The headers describe the descriptor with the least remaining, which may now be another.
		if len(ours.GetResponseHeadersToAdd()) > 0 {
			ours.ResponseHeadersToAdd = theirs.GetResponseHeadersToAdd()
		}
	}
}

// tidyOverrideText evens the spaces in protobuf's text form, which vary from one binary to the next.
func tidyOverrideText(reply *rlsv3.RateLimitResponse) {
	for _, descriptor := range reply.GetDynamicMetadata().GetFields()["descriptors"].GetListValue().GetValues() {
		fields := descriptor.GetStructValue().GetFields()
		if fields["limit"] != nil {
			words := strings.Fields(fields["limit"].GetStringValue())
			fields["limit"] = structpb.NewStringValue(strings.Join(words, " "))
		}
	}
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
