package gate

import (
	"errors"
	"testing"

	"github.com/plangate/plangate/store/memstore"
)

// newOutageRig is a replica whose store is down, and which counts in its own memory.
func newOutageRig(t *testing.T, policy string) *rig {
	down := failingStore{Store: memstore.New(memstore.Options{}), err: errors.New("down")}
	return &rig{t: t, Gate: New(parse(t, policy+"\non_store_error: local"), down, Options{})}
}

func TestAnOutageTellsNobodyThatTheirCreditIsGone(t *testing.T) {
	r := newOutageRig(t, `
plans: {p: {limits: {rate: 2/month, beyond: credit}, ban: {after: 1, within: 1h, for: 1h}}}
keys: {static: {key: k, plan: p, account: acme}}`)
	d := r.expect(request("GET /", "x-api-key:k"), 200, 200, 503, 503, 503)
	equal(t, header(d, "x-should-retry"), "")
}

func TestACallCountsOnTheReplicaThatEndsItDuringAnOutage(t *testing.T) {
	remaining := func(r *rig) string {
		peek := request("GET /")
		peek.Peek = true
		return header(r.expect(peek, 200), "x-ratelimit-remaining")
	}
	const policy = open + "rules: {name: r, limits: 1000/h, charge: {response_header: x-tokens}}"
	first, second := newOutageRig(t, policy), newOutageRig(t, policy)

	for _, settler := range []*rig{first, second} {
		ticket := first.expect(request("GET /"), 200).Ticket
		for _, want := range []bool{true, false} {
			found, err := settler.Settle(t.Context(), ticket, costing(300))
			equal(t, err, nil)
			equal(t, found, want)
		}
		equal(t, remaining(settler), "700")
	}

	follower, err := second.Follow(first.expect(request("GET /"), 200).Ticket)
	equal(t, err, nil)
	follower.ReadHeaders(200, func(string) string { return "50" })
	equal(t, follower.End(t.Context(), Completed), nil)
	equal(t, remaining(second), "650")
}
