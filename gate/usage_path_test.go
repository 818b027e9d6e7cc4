package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

const pollingPolicy = `
usage_path: /usage
plans: {p: {limits: 1000/h}}
keys: {static: {key: k, plan: p, account: acme}}
rules:
  - {name: fee, match: {path: /paid}, limits: 1000.00/month, charge: 0.01}`

// pollsInASecond needs a store whose clock stands still.
func (r *rig) pollsInASecond(target string) (count int) {
	for count <= 100 && r.Decide(r.t.Context(), byAcme(target)).Status == 200 {
		count++
	}
	return count
}

func TestAPollCostsByTheRulesThatItReads(t *testing.T) {
	for rules, want := range map[int]int{0: 100, 48: 100, 999: 4} {
		var more strings.Builder
		for i := range rules {
			fmt.Fprintf(&more, "\n  - {name: r%d, match: {path: /%[1]d}, limits: 9/h}", i)
		}
		equal(t, newRig(t, pollingPolicy+more.String()).pollsInASecond("/usage"), want)
	}
}

func TestACallerPagesThroughCallsWithinABudget(t *testing.T) {
	now := time.Now()
	counters := memstore.New(memstore.Options{Clock: func() time.Time { return now }})
	r := newReplica(t, pollingPolicy, counters, testbooks.New(t))
	for range callsPerPage + 1 {
		r.expect(byAcme("/paid"), 200)
	}
	var first, second callerHistory
	equal(t, json.Unmarshal([]byte(r.Decide(t.Context(), byAcme("/usage?show=calls")).Body), &first), nil)
	equal(t, json.Unmarshal([]byte(r.Decide(t.Context(), byAcme("/usage?show=calls&cursor="+first.Next)).Body), &second), nil)
	equal(t, fmt.Sprint(len(first.Calls), len(second.Calls), second.Next), fmt.Sprint(callsPerPage, 1, ""))
	equal(t, r.Decide(t.Context(), byAcme("/usage?show=calls&cursor=eA")).Status, 400)
	equal(t, r.pollsInASecond("/usage?show=days"), 2)
}

func TestACallerWhoHasUsedUpTheTimeOfTheBooksWaits(t *testing.T) {
	counters := memstore.New(memstore.Options{})
	r := newReplica(t, pollingPolicy, counters, testbooks.New(t))
	slowPages := store.Charge{Record: r.current.Load().names.Account("acme", readingRecord), Terms: readingTerms, Cost: 6000}
	_, err := counters.Decide(t.Context(), store.Txn{Charges: []store.Charge{slowPages}})
	equal(t, err, nil)
	equal(t, r.Decide(t.Context(), byAcme("/usage?show=days")).Status, 429)
	equal(t, r.Decide(t.Context(), byAcme("/usage")).Status, 200)
}

func TestWithoutBooksACallerIsToldThatThereIsNoHistory(t *testing.T) {
	d := newRig(t, pollingPolicy).expect(byAcme("/usage?show=calls"), 403)
	equal(t, strings.Contains(d.Body, "keeps no history"), true)
}

func TestNoHistoryIsReadWhileNothingCanCountThePages(t *testing.T) {
	r := newReplica(t, "on_store_error: allow"+pollingPolicy, failingStore{err: errors.New("down")}, testbooks.New(t))
	r.expect(byAcme("/"), 200)
	r.expect(byAcme("/usage?show=calls"), 503)
}
