package gate

import (
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/store"
)

const byMethod = `
plans:
  paid: {unlimited: true, rules: {split: {rate: 3/month, beyond: overage}}}
  free: {unlimited: true}
keys: {static: {key: k, plan: paid, account: acme}}
rules: {name: split, by: [caller, method], limits: {rate: 3/month, window: calendar}}`

func TestACounterThatLosesItsBeyondIsNotSetBack(t *testing.T) {
	r := newReplica(t, byMethod, newForgetful(), testbooks.New(t))
	r.expect(byAcme("/"), 200)
	equal(t, r.differences(), "")

	r.SetPolicy(parse(t, strings.Replace(byMethod, "plan: paid", "plan: free", 1)))
	r.expect(byAcme("/"), 200, 200, 429)
	// A repair lowers only what a comparison finds to differ.
	equal(t, r.differences(), "")
}

func TestACounterThatKeepsItsBeyondIsHeldToTheBooks(t *testing.T) {
	counters := newForgetful()
	r := newReplica(t, byMethod, counters, testbooks.New(t))
	r.expect(byAcme("/"), 200)
	equal(t, r.differences(), "")

	// Only the store hears of this request.
	_, err := counters.Decide(t.Context(), store.Txn{Charges: r.chargesFor(byAcme("/"))})
	equal(t, err, nil)
	equal(t, r.differences(), "3 per month: 2, not 1")
}
