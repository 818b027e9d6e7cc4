//go:build extra

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var (
	soakFor  = flag.Duration("soak", 5*time.Second, "how long TestExtraSoak runs")
	soakSeed = flag.Uint64("soak-seed", 1, "picks TestExtraSoak's faults")
)

// soakShared is the limit of the rule for all, which the load spends early.
const soakShared = 300

// soakPolicy has plans whose windows are under a day, so that no repair from the books moves their counters.
func soakPolicy(version int) string {
	policy := meteredPolicy(fmt.Sprintf(`lease: 5s
usage_history: 30d
rules:
  - {name: shared, match: {path: /shared}, by: all, limits: %d/day}
  - {name: held, match: {path: /held}, concurrent: 100, limits: {rate: %d/day, window: bucket}, charge: {status: 200}}
  - {name: version, match: {path: /version}, limits: %d/day}
  - name: streams
    match: {path: /stream}
    skip_plan: true
    concurrent: 1
    lease: 1h
    limits: %d/day
    charge: {response_json: usage.total_tokens, reserve: %[5]d}
  - name: prepaid
    match: {path: /stream}
    limits: {rate: 1500/month, beyond: credit, hidden: true}
    charge: {response_json: usage.total_tokens, reserve: %[5]d}`, soakShared, quota/10, 1+version, quota, streamReserve))
	return strings.ReplaceAll(policy, "/day}, small: {limits: 50/day}", "/23h}, small: {limits: 50/23h}")
}

// soak is a stack and the ways to harm it.
type soak struct {
	*stack
	random  *rand.Rand
	servers []*testenv.Redis
	relays  []*testenv.Relay
	faults  map[string]func()
}

func anyOf[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

func (s *soak) pause(longest time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(longest))))
}

func (s *soak) listFaults() {
	t := s.t
	restart := func(end func(*testenv.Plangate)) {
		p := anyOf(s.random, s.replicas)
		end(p)
		p.Restart(t)
	}
	reload := func(policy string) {
		replaceFile(t, s.policyFile, policy)
		for _, p := range s.replicas {
			p.Signal(syscall.SIGHUP)
		}
	}
	s.faults = map[string]func(){
		"freeze Redis": func() {
			server := anyOf(s.random, s.servers)
			server.Signal(syscall.SIGSTOP)
			s.pause(4 * time.Second)
			server.Signal(syscall.SIGCONT)
		},
		"fill Redis": func() {
			server := anyOf(s.random, s.servers)
			server.Do(t, "config", "set", "maxmemory", "1")
			s.pause(time.Second)
			server.Do(t, "config", "set", "maxmemory", "0")
		},
		"lose replies":    func() { anyOf(s.random, s.relays).Lose(1 + s.random.IntN(4)) },
		"cut connections": func() { anyOf(s.random, s.servers).Do(t, "client", "kill", "type", "normal") },
		"flush scripts":   func() { anyOf(s.random, s.servers).Do(t, "script", "flush") },
		"kill a replica":  func() { restart((*testenv.Plangate).Kill) },
		"stop a replica":  func() { restart(func(p *testenv.Plangate) { equal(t, "exit status", p.Stop(), 0) }) },
		"reload":          func() { reload(soakPolicy(s.random.IntN(1000))) },
		"reload a bad policy": func() {
			reload("plans: [")
			s.pause(time.Second)
			reload(soakPolicy(0))
		},
	}
}

func TestExtraSoak(t *testing.T) {
	t.Run("server", func(t *testing.T) {
		t.Parallel()
		server := testenv.StartRedis(t)
		relay := testenv.StartRelay(t, server.Address)
		s := newSoak(t, "redis://"+relay.Address, []*testenv.Redis{server}, []*testenv.Relay{relay})
		s.run()
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		nodes, relays := relayedCluster(t)
		s := newSoak(t, nodes.URL(), nodes, relays)
		s.faults["move a slot"] = func() {
			nodes.Move(t, recordOf(anyOf(s.random, meteredAccounts)), func() { s.pause(100 * time.Millisecond) })
		}
		s.run()
	})
}

func newSoak(t *testing.T, url string, servers []*testenv.Redis, relays []*testenv.Relay) *soak {
	s := &soak{
		stack:  start(t, setup{policy: soakPolicy(0), door: "extauthz", redis: true, store: url, serve: withAdminAPI}),
		random: rand.New(rand.NewPCG(*soakSeed, uint64(len(servers)))), servers: servers, relays: relays,
	}
	s.listFaults()
	return s
}

func (s *soak) run() {
	other, _ := s.startEnvoy("ratelimit")
	oneStream, _ := s.startEnvoy("extproc")
	envoys, paths := []client{s.client, other, oneStream}, []string{"/", "/", "/", "/", "/held", "/held", "/shared", "/shared"}
	small := s.key("key-small").traffic("/", 1)
	// Each account has one client, so that its replies show every step of its counter.
	loads := make([]*traffic, len(meteredAccounts))
	for i, account := range meteredAccounts {
		loads[i] = envoys[i%len(envoys)].key("key-"+account).traffic(paths[i], 1)
	}
	var streams []*streamer
	var payers []*payer
	for i, account := range meteredAccounts[:4] {
		streams = append(streams, startStreamer(envoys[i%len(envoys)].key("key-"+account), *soakSeed+uint64(i)))
		payers = append(payers, startPayer(s.stack, account))
	}
	loads[0].await(10, 200)
	done := map[string]int{}
	for end := time.Now().Add(*soakFor); time.Now().Before(end); s.pause(3 * time.Second) {
		name := anyOf(s.random, slices.Sorted(maps.Keys(s.faults)))
		s.faults[name]()
		done[name]++
	}
	for _, relay := range s.relays {
		relay.Lose(0)
	}
	for _, streamer := range streams {
		streamer.stop()
	}
	for _, streamer := range streams {
		streamer.expectEachChargedOnce()
	}
	for _, payer := range payers {
		payer.stop()
	}
	between(s.t, "admitted of 50", small.stop()[200], 1, 50)
	total := tally{}
	var charged, shared int
	for i, load := range loads {
		counts := load.stop()
		used := s.key("key-" + meteredAccounts[i]).charged()
		between(s.t, "charged to "+meteredAccounts[i], used, counts[200], counts[200]+counts[503])
		switch paths[i] {
		case "/":
			s.expectOneStepForEachRequest(load.log)
		case "/shared":
			shared += counts[200]
		}
		for status, n := range counts {
			total[status] += n
		}
		charged += used
	}
	for _, payer := range payers {
		payer.expectCreditToAddUp()
	}
	between(s.t, "admitted by the rule for all", shared, 0, soakShared)
	for status, n := range total {
		if status != 200 && status != 429 && status != 503 {
			s.t.Errorf("%d replies had status %d", n, status)
		}
	}
	s.t.Logf("faults: %s", strings.TrimPrefix(fmt.Sprint(done), "map"))
	s.t.Logf("%d admitted, %d refused, %d unavailable; %d charged; %d of %d admitted by the rule for all",
		total[200], total[429], total[503], charged, shared, soakShared)
}

// expectOneStepForEachRequest is stricter than the totals, whose slack could hide
// a double charge: a 503 may explain one step, and only for a while.
func (s *soak) expectOneStepForEachRequest(log []exchange) {
	const landsWithin = 10 * time.Second
	var doubtful []time.Time
	remaining := quota
	for _, x := range log {
		// Behind ext_proc, an answer has no limit headers if its replica was killed after the decision.
		if x.status != 200 || x.remaining() < 0 {
			doubtful = append(doubtful, x.ended)
			continue
		}
		extra := remaining - x.remaining() - 1
		if extra < 0 || extra > len(doubtful) {
			s.t.Fatalf("remaining went from %d to %d, with %d requests in doubt: %+v", remaining, x.remaining(), len(doubtful), x)
		}
		remaining = x.remaining()
		doubtful = slices.DeleteFunc(doubtful[extra:], func(ended time.Time) bool { return x.began.Sub(ended) > landsWithin })
	}
}
