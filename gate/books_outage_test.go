package gate

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

// switched is a store whose decisions and settlements fail while it is off.
type switched struct {
	*forgetful
	off atomic.Bool
}

func (s *switched) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	if s.off.Load() {
		return store.Outcome{}, context.DeadlineExceeded
	}
	return s.forgetful.Decide(ctx, txn)
}

func (s *switched) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	if s.off.Load() {
		return false, context.DeadlineExceeded
	}
	return s.forgetful.Settle(ctx, txn)
}

func newSwitchedReplica(t *testing.T, policy string) (*rig, *switched) {
	t.Helper()
	counters := &switched{forgetful: newForgetful()}
	return newReplica(t, policy, counters, testbooks.New(t)), counters
}

const acmeKey = "\nkeys: {static: [{key: k, plan: p, account: acme}, {key: red, plan: p, account: red}]}\n"

func TestWhatAnOutageAdmitsIsBilled(t *testing.T) {
	r, counters := newSwitchedReplica(t, "on_store_error: allow"+shop)
	counters.off.Store(true)
	r.expect(byAcme("/paid"), 200)
	d := r.startWork()
	for range 2 {
		_, err := r.Settle(t.Context(), d.Ticket, Response{Status: 200, Amount: new(int64(250_000))})
		equal(t, err, nil)
	}
	equal(t, r.Keeper().Flush(t.Context()), nil)
	equal(t, r.drawn(), 1_250_000)
}

func TestAnOutageBillsARequestThatHadAWaiterAhead(t *testing.T) {
	r, counters := newSwitchedReplica(t, "on_store_error: allow\nplans: {p: {limits: 1/50s, wait: 60s}}"+acmeKey+
		"rules: {name: fee, limits: 9.00/month, charge: 1.00}")
	patient := byAcme("/")
	patient.MayWait = true
	r.expect(patient, 200)
	equal(t, r.Decide(t.Context(), patient).Reason, MustWait)
	counters.off.Store(true)
	equal(t, r.expect(patient, 200).CallID != "", true)
}

func TestAnOutageBillsNoChildForWhatAParentMayPay(t *testing.T) {
	r, counters := newSwitchedReplica(t, "on_store_error: allow\nplans: {p: {limits: 9/h}}"+acmeKey+
		"rules: {name: fee, match: {path: /paid}, limits: {rate: 0.00/month, beyond: credit}, charge: 1.00}")
	r.setAccount("red", keys.AccountEdit{Parent: new(keys.Text("acme"))})
	counters.off.Store(true)
	r.expect(request("GET /paid", "x-api-key:red"), 503)
	r.expect(request("GET /", "x-api-key:red"), 200)
	r.expect(byAcme("/paid"), 200)
}

func TestATicketThatIsSentAgainInAnOutageIsSummedOnce(t *testing.T) {
	r, counters := newSwitchedReplica(t, "plans: {p: {limits: 9/h}}"+acmeKey+
		"rules: {name: work, limits: {rate: 0/month, beyond: overage}, charge: {status: 2xx}}")
	d := r.startWork()
	counters.off.Store(true)
	for range 3 {
		_, err := r.Settle(t.Context(), d.Ticket, Response{Status: 200})
		equal(t, err, context.DeadlineExceeded)
	}
	counters.off.Store(false)
	testenv.Eventually(t, "the settlements have landed", func() bool { return r.Unsettled() == 0 })
	equal(t, r.Keeper().Flush(t.Context()), nil)
	const record = "plangate:{a:acme}:work"
	counts, err := r.Books().Counts(t.Context(), []string{record}, time.Now())
	equal(t, err, nil)
	equal(t, counts[record][0].Overage, 1)
}

func TestNobodyTakesTheUsageOfAReplicaThatIsCutOffOutOfTheStore(t *testing.T) {
	t.Parallel()
	counters, address := newForgetful(), testbooks.SQLite(t)
	unreachable := testbooks.Open(t, address)
	cutOff := newReplica(t, shop, counters, unreachable)
	other := newReplica(t, shop, counters, testbooks.Open(t, address))
	cutOff.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
	cutOff.expect(byAcme("/paid"), 200)
	equal(t, other.Keeper().Sync(t.Context()), nil)
	equal(t, unreachable.Close(), nil)
	cutOff.expect(byAcme("/"), 200, 200, 200, 200)

	other.Keeper().Doubt([]books.Line{{Record: "plangate:{a:acme}", Counters: []books.Counter{{}}}})
	time.Sleep(6 * time.Second)
	cutOff.expect(byAcme("/"), 429)
}

// silentClock is a store that decides, but has not yet told its time again.
type silentClock struct {
	*failingOver
	isSilent, wasAsked atomic.Bool
}

func (s *silentClock) Now(ctx context.Context) (time.Time, error) {
	if s.isSilent.Load() && s.Generation() == 0 {
		s.wasAsked.Store(true)
		return time.Time{}, context.DeadlineExceeded
	}
	return s.failingOver.Now(ctx)
}

func TestTheFirstDecisionAfterAnOutageWaitsForTheRepair(t *testing.T) {
	counters := &silentClock{failingOver: &failingOver{forgetful: newForgetful(), repair: func() {}}}
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
	goBack := counters.snapshot(t)
	r.expect(byAcme("/paid"), 200, 200, 402)
	counters.isSilent.Store(true)
	testenv.Eventually(t, "the outage is known", counters.wasAsked.Load)
	counters.lose = goBack
	equal(t, r.Decide(t.Context(), byAcme("/paid")).Allowed(), false)
}
