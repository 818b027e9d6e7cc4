package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func onBundledPolicy(t *testing.T, test func(*testing.T, client)) {
	listeners := strings.Fields(os.Getenv(testenv.ExternalStack))
	if len(listeners) == 0 {
		everywhere(t, setup{policy: testenv.ReadFile(t, "plangate.yaml")}, func(t *testing.T, s *stack) { test(t, s.client) })
	}
	for _, address := range listeners {
		t.Run(address, func(t *testing.T) {
			c := newClient(t, address)
			c.key("token-abcd").until("/", hasStatus(200))
			// The listeners share their counters, whose shortest period is a second.
			time.Sleep(1100 * time.Millisecond)
			test(t, c)
		})
	}
}

// expectPerSecond sends more than a limit, and allows for the seconds that this takes.
func expectPerSecond(t *testing.T, c client, limit, n int) {
	t.Helper()
	began := time.Now()
	got := c.burst("/", n)
	between(t, "admitted", got[200], limit, limit*(1+int(time.Since(began)/time.Second)))
	equal(t, "admitted and refused", got[200]+got[429], n)
}

func TestKeysGetTheirPlans(t *testing.T) {
	onBundledPolicy(t, func(t *testing.T, c client) {
		expectPerSecond(t, c.key("token-1234"), 2, 20)
		expectPerSecond(t, c.key("token-abcd"), 500, 700)
		r := c.key("token-abcd").until("/", hasStatus(200))
		equal(t, "limit", r.number("x-ratelimit-limit"), 500)
		equal(t, "plan", r.seen().Headers["x-plangate-plan"], "ultra")
		equal(t, "account", r.seen().Headers["x-plangate-account"], "key:"+r.seen().Headers["x-plangate-key-id"])
	})
}

func TestNoKeyAndWrongKeysShareTheFreePlan(t *testing.T) {
	onBundledPolicy(t, func(t *testing.T, c client) {
		expectPerSecond(t, c, 1, 10)
		r := c.key("wrong").until("/", hasStatus(429))
		contains(t, r.body, `"violated-policies":["free/second"]`, "not recognised")
		equal(t, "content type", r.header.Get("content-type"), "application/problem+json")
		equal(t, "retry-after", r.number("retry-after"), 1)
		equal(t, "plan", c.key("wrong").until("/", hasStatus(200)).seen().Headers["x-plangate-plan"], "free")
	})
}

func TestForgedHeadersNeverReachTheAPI(t *testing.T) {
	onBundledPolicy(t, func(t *testing.T, c client) {
		c = c.with("x-plangate-plan", "forged", "X-Plangate-Account", "forged", "x-plangate-other", "forged")
		lacks(t, c.expect("/", 200).body, "forged", "x-plangate-account")
		lacks(t, c.key("token-abcd").expect("/", 200).body, "forged")
	})
}

func TestTwoDifferentKeysAreRefused(t *testing.T) {
	onBundledPolicy(t, func(t *testing.T, c client) {
		lacks(t, c.key("token-1234").key("token-abcd").expect("/", 400).body, "token-")
		c.key("token-abcd").key("token-abcd").expect("/", 200)
	})
}
