package gate

import (
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// TestTheManualsFirstCaller holds docs/concepts.md to its numbers.
func TestTheManualsFirstCaller(t *testing.T) {
	_, policy, _ := strings.Cut(testenv.ReadFile(t, "docs/concepts.md"), "```yaml\n")
	policy, _, _ = strings.Cut(policy, "```")
	r := newRig(t, policy)
	start := r.now
	models, chat := request("GET /models", "x-api-key:token-1234"), request("POST /chat", "x-api-key:token-1234")
	at := func(second time.Duration) { r.now = start.Add(second * time.Second) }
	expectUsed := func(plan, tokens int64) {
		t.Helper()
		usage, err := r.Usage(t.Context(), Subject{Account: "acme"})
		equal(t, err, nil)
		equal(t, [2]int64{usage.Limits[0].Used, usage.Limits[1].Used}, [2]int64{plan, tokens})
	}

	r.expect(models, 200)
	expectUsed(1, 0)
	at(1)
	ticket := r.expect(chat, 200).Ticket
	expectUsed(2, 400)
	at(5)
	_, err := r.Settle(t.Context(), ticket, Response{Status: 200, Amount: new(int64(700))})
	equal(t, err, nil)
	expectUsed(2, 700)
	at(10)
	equal(t, r.expect(chat, 429).Limit, "tokens/hour")
	expectUsed(2, 700)
	at(20)
	r.expect(models, 200)
	at(30)
	refused := r.expect(models, 429)
	equal(t, refused.Limit, "pro/minute")
	equal(t, header(refused, "retry-after"), "30")
	expectUsed(3, 700)
}
