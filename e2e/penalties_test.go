package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func testIP(i int) string { return fmt.Sprint("127.0.3.", i+1) }

func TestBansGrowAndHoldOnBothDoors(t *testing.T) {
	t.Parallel()
	policy := withRules("  - {name: login, match: {path: /login}, limits: 1/h, ban: {after: 3, within: 1min, for: [3s, 10min]}}")
	s := start(t, setup{policy: policy, door: "extauthz", redis: true})
	other, _ := s.startEnvoy("ratelimit")
	s.expect("/login", 200, 429, 429, 429)
	between(t, "the first ban", other.expect("/login", 403).number("retry-after"), 1, 3)
	s.until("/login", hasStatus(429))
	s.until("/login", hasStatus(403))
	time.Sleep(300 * time.Millisecond)
	for _, c := range []client{s.client, other} {
		between(t, "the second ban", c.expect("/login", 403, 403, 403, 403).number("retry-after"), 540, 600)
		c.expect("/elsewhere", 200)
	}
	s.from("127.0.0.2").expect("/login", 200)
}

func TestBackoffDoublesButNotForOneBurst(t *testing.T) {
	policy := withRules("  - {name: api, limits: 1/4s, backoff: {max: 10s}}")
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		// Only the refusals of one second are a burst, so a slow machine tries again from another address.
		var c client
		var wait, tries int
		testenv.Eventually(t, "a burst takes under a second", func() bool {
			tries++
			c = s.from(testIP(tries))
			began := time.Now()
			c.expect("/", 200)
			c.burst("/", 10)
			wait = c.do("/").number("retry-after")
			return time.Since(began) < time.Second
		})
		between(t, "the wait after one burst", wait, 3, 4)
		for _, want := range []int{8, 10} {
			r := c.until("/", func(r reply) bool { return r.number("retry-after") > want-2 })
			between(t, "retry-after", r.number("retry-after"), want-1, want)
			contains(t, r.body, "api/backoff")
		}
	})
}

func TestSharedLimitsBanNobodyAndNeverLimitPassesAll(t *testing.T) {
	policy := anonymous("{limits: 100/h, ban: {after: 1, within: 1h, for: 1h}}") + `
identity: {trusted_hops: 1}
never_limit: 198.51.100.0/24
block: 203.0.113.0/24
rules: {name: site, by: all, limits: 2/h, ban: {after: 1, within: 1h, for: 1h}}
`
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		s.forwardedFor("192.0.2.1").expect("/", 200, 200, 429, 429)
		s.forwardedFor("192.0.2.2").expect("/", 429, 429, 429)
		for _, prefix := range []string{"", "::ffff:"} {
			s.forwardedFor(prefix+"198.51.100.7").expect("/", 200, 200)
			s.forwardedFor(prefix+"203.0.113.7").expect("/", 403)
		}
	})
}

func TestAnOperatorsBanHoldsOnAPublicPath(t *testing.T) {
	policy := keyed("{limits: 100/h}") + "rules: {name: docs, match: {path: /docs}, public: true}"
	onRedis(t, setup{policy: policy, serve: withAdminAPI}, func(t *testing.T, s *stack) {
		s.expect("/docs", 200)
		s.operate("bans add --address 127.0.0.1 --for 1h")
		s.until("/docs", hasStatus(403))
		s.from("127.0.0.2").expect("/docs", 200)
		contains(t, s.operateInVain("bans add --address 2001:db8::/32 --for 1h"), "a range of many clients")
	})
}

func TestARequestInFlightDoesNotKeepABanFromStarting(t *testing.T) {
	policy := anonymous("{limits: 2/min, concurrent: 10, ban: {after: 2, within: 1h, for: 1h}}")
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.expect("/", 200)
		reached, finish := s.overlap(s.client, "/", 1)
		defer finish()
		equal(t, "requests in flight", reached, 1)
		s.expect("/", 429, 429)
		s.until("/", hasStatus(403))
	})
}

func TestWrongKeysEarnABanAndOneRuleFailsClosed(t *testing.T) {
	policy := keyed("{limits: 100/h}") + `
on_store_error: allow
rules:
  - {name: guessing, by: address, ban: {status: 401, after: 3, within: 1h, for: 1h}}
  - {name: login, match: {path: /login}, limits: 5/h, on_store_error: deny}
`
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		s.from("127.0.0.2").key("wrong").expect("/", 401, 401, 401, 403)
		s.key("k").expect("/login", 200)
		s.redisServer.Stop()
		s.key("k").expect("/", 200, 200)
		s.key("k").expect("/login", 503, 503)
	})
}
