package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var anyWait = regexp.MustCompile(`\b35\d\d\b`)

// keyed is a policy with one plan, which the key "k" has.
func keyed(plan string) string {
	return "plans: {pro: " + plan + "}\nkeys: {static: {key: k, plan: pro, account: acme}}\n"
}

// anonymous is a policy with one plan, which everyone has.
func anonymous(plan string) string { return "anonymous: free\nplans: {free: " + plan + "}\n" }

func (s *stack) writePolicy(policy string) { replaceFile(s.t, s.policyFile, policy) }

func TestWithoutAnAnonymousPlanAKeyIsRequired(t *testing.T) {
	policy := strings.Replace(testenv.ReadFile(t, "plangate.yaml"), "anonymous: free", "", 1)
	everywhere(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		contains(t, s.expect("/", 401).header.Get("www-authenticate"), "x-api-key")
		contains(t, s.key("wrong").expect("/", 401).body, "not recognised")
		s.key("token-1234").expect("/", 200)
		equal(t, "calls to the API", s.api.calls.Load(), 1)
	})
}

func TestReplicasAreExactAndARaiseKeepsUsage(t *testing.T) {
	onRedis(t, setup{policy: keyed("{limits: 100/h}")}, func(t *testing.T, s *stack) {
		s.key("k").expectBurst("/", tally{200: 100, 429: 1900})
		s.writePolicy(keyed("{limits: 120/h}"))
		for _, replica := range s.replicas {
			equal(t, "exit status", replica.Stop(), 0)
			replica.Restart(t)
		}
		c, _ := s.startEnvoy(s.door)
		c.key("k").expectBurst("/", tally{200: 20, 429: 180})
	})
}

func TestMemoryStoreIsExact(t *testing.T) {
	t.Parallel()
	onEveryDoor(t, setup{policy: keyed("{limits: 100/h}")}, func(_ *testing.T, s *stack) {
		s.key("k").expectBurst("/", tally{200: 100, 429: 1900})
	})
}

func TestRefusalsByOneWindowUseNoneOfTheOther(t *testing.T) {
	everywhere(t, setup{policy: anonymous("{limits: [10/s, 25/day]}")}, func(t *testing.T, s *stack) {
		admitted := s.burst("/", 60)[200]
		for range 2 {
			time.Sleep(1100 * time.Millisecond)
			admitted += s.burst("/", 60)[200]
		}
		equal(t, "admitted", admitted, 25)
		r := s.expect("/", 429)
		between(t, "retry-after", r.number("retry-after"), 86000, 86400)
		equal(t, "limit shown", r.number("x-ratelimit-limit"), 25)
	})
}

func TestEveryDoorGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	policy := keyed("{limits: 1/h}") + `
headers: [x-ratelimit, ietf, ietf-legacy]
block: 127.0.0.66
rules:
  - {name: teapot, match: {path: /tea}, limits: 0/h, refusal: {status: 418, body: "no {path}"}}
`
	transcripts := make([][]string, len(envoyDoors))
	for i, door := range envoyDoors {
		s := start(t, setup{policy: policy, door: door, redis: true})
		record := func(r reply) {
			for _, varies := range []string{"date", "x-envoy-upstream-service-time"} {
				r.header.Del(varies)
			}
			lines := []string{r.body}
			for _, name := range slices.Sorted(maps.Keys(r.header)) {
				lines = append(lines, name+": "+strings.Join(r.header[name], " AND "))
			}
			// A slow run may have crossed into the next second.
			transcripts[i] = append(transcripts[i], anyWait.ReplaceAllString(strings.Join(lines, "\n"), "3600"))
		}
		paying := s.key("k").answeringJSON("{}").with(answerHeader, "x-ratelimit-limit:999")
		record(paying.expect("/", 200))
		record(paying.expect("/", 429))
		record(paying.expect("/tea", 418))
		record(paying.key("other").expect("/", 400))
		record(s.expect("/", 401))
		record(s.from("127.0.0.66").expect("/", 403))
		s.redisServer.Kill()
		record(paying.until("/", hasStatus(503)))
	}
	for d, door := range envoyDoors {
		for i := range transcripts[0] {
			equal(t, "the answer on the door "+door, transcripts[d][i], transcripts[0][i])
		}
	}
	contains(t, transcripts[0][0], "X-Ratelimit-Limit: 1\n", `Ratelimit: "pro/hour";r=0;t=3600;a=0;w=3600`, `Ratelimit-Policy: "pro/hour";q=1;w=3600`)
	contains(t, transcripts[0][1], "X-Ratelimit-Remaining: 0\n", "Retry-After: 3600")
}

func TestRedisAndLogsHoldNoKeyAndOnlyAnonymousCountersCanBeEvicted(t *testing.T) {
	onRedis(t, setup{policy: testenv.ReadFile(t, "plangate.yaml"), serve: []string{"--log-level", "debug"}}, func(t *testing.T, s *stack) {
		for _, key := range []string{"token-1234", "token-abcd", "token-wrong"} {
			s.key(key).burst("/", 5)
		}
		redis := s.redisServer.Client
		for _, name := range redis.Keys(t.Context(), "*").Val() {
			lacks(t, name+redis.Dump(t.Context(), name).Val(), "token-")
		}
		between(t, "the address's lifetime", int(redis.TTL(t.Context(), "geo:{ip:127.0.0.1}").Val().Seconds()), 86000, 86412)
		accounts := redis.Keys(t.Context(), "geo:{a:*}").Val()
		equal(t, "records of accounts", len(accounts), 2)
		for _, name := range accounts {
			// Redis evicts only what has a lifetime, so the replicas delete these themselves.
			equal(t, "an account's lifetime", redis.TTL(t.Context(), name).Val(), -1)
		}
		s.redisServer.Kill()
		lacks(t, s.key("token-abcd").expect("/", 503).body, "token-")
		lacks(t, s.logs()+s.proxy.Output(), "token-")
	})
}

func TestCountingResumesWhenRedisReturns(t *testing.T) {
	onRedis(t, setup{policy: keyed("{limits: 5/h}")}, func(t *testing.T, s *stack) {
		c := s.key("k")
		c.expect("/", 200, 200)
		s.redisServer.Kill()
		// The body shows that plangate answered, and not Envoy after its timeout.
		contains(t, c.expect("/", slices.Repeat([]int{503}, 30)...).body, "cannot reach its store")
		contains(t, s.logs(), "connection refused")
		s.redisServer.Restart(t)
		for want := 4; want >= 0; want-- {
			equal(t, "remaining", c.until("/", hasStatus(200)).remaining(), want)
		}
		c.until("/", hasStatus(429))
	})
}

func TestEnvoyFailsClosed(t *testing.T) {
	t.Parallel()
	onDoors(t, doors, setup{policy: anonymous("{limits: 5/h}")}, func(_ *testing.T, s *stack) {
		s.replicas[0].Kill()
		s.expect("/", 503)
	})
}

func (s *stack) logs() (all string) {
	for _, replica := range s.replicas {
		all += replica.Output()
	}
	return all
}
