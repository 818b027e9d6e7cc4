package gate

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

func newReplica(t *testing.T, policy string, counters store.Store, b *books.Books) *rig {
	t.Helper()
	g := New(parse(t, policy), counters, Options{Books: b, Failed: func(err error) { t.Log(err) }})
	t.Cleanup(func() { _ = g.Close() })
	return &rig{Gate: g, t: t}
}

// forgetful is a store that can go back to what it had earlier.
type forgetful struct {
	*memstore.Store
	generation atomic.Uint64
}

func newForgetful() *forgetful { return &forgetful{Store: memstore.New(memstore.Options{})} }

func (s *forgetful) Generation() uint64 { return s.generation.Load() }

// snapshot returns a function that takes the store's records back to now. It leaves the generation alone.
func (s *forgetful) snapshot(t *testing.T) (goBack func()) {
	list := func() (all []store.Record) {
		for record, err := range store.Scan(t.Context(), s, "plangate:{") {
			equal(t, err, nil)
			all = append(all, record)
		}
		return all
	}
	earlier := list()
	return func() {
		for _, record := range list() {
			equal(t, s.Amend(t.Context(), store.KeyOf(record.Name), store.Amendment{Reset: true, Pardon: true}), nil)
		}
		equal(t, s.LoadRecords(t.Context(), earlier), nil)
	}
}

const shop = `
plans: {p: {limits: [{rate: 5/month, window: calendar}, 6/day]}}
keys: {static: {key: k, plan: p, account: acme}}
prices: {model: m, input: 1, output: 1}
rules:
  - {name: fee, match: {path: /paid}, limits: {rate: 0.00/month, beyond: credit}, charge: 1.00}
  - {name: work, match: {path: /work}, limits: {rate: 0.00/month, beyond: credit}, charge: {llm: cost, reserve: 1.00}}`

var acmeWallet = books.BalanceID{Account: "acme", Meter: books.Wallet}

func byAcme(path string) *Request { return request("GET "+path, "x-api-key:k") }

func (r *rig) startWork() *Decision {
	r.t.Helper()
	d, err := r.DecideRule(r.t.Context(), RuleRequest{Rule: "work", Identity: "acme"})
	if err != nil || !d.Allowed() {
		r.t.Fatal(d, err)
	}
	return d
}

func (r *rig) deposit(deposit books.Deposit) {
	r.t.Helper()
	deposit.At = r.Keeper().Now()
	_, err := r.Books().Deposit(r.t.Context(), acmeWallet, deposit)
	equal(r.t, err, nil)
	_, err = r.Keeper().Refresh(r.t.Context(), acmeWallet)
	equal(r.t, err, nil)
}

// drawn is what the books have taken from acme's wallet.
func (r *rig) drawn() int64 {
	balances, err := r.Books().Balances(r.t.Context(), []string{"acme"}, time.Now())
	equal(r.t, err, nil)
	if len(balances) == 0 {
		return 0
	}
	return balances[0].Drawn
}

func (r *rig) differences() string {
	var all []string
	for cursor, isDone := "", false; !isDone; {
		page, err := r.Keeper().Compare(r.t.Context(), cursor, 1)
		equal(r.t, err, nil)
		for _, d := range page.Differences {
			all = append(all, fmt.Sprintf("%s: %d, not %d", d.What, d.Store, d.Books))
		}
		cursor, isDone = page.Next, page.Next == ""
	}
	return strings.Join(all, "; ")
}

func TestAStoreThatGoesBackGivesNothingTwice(t *testing.T) {
	counters, address := newForgetful(), testbooks.SQLite(t)
	first := newReplica(t, shop, counters, testbooks.Open(t, address))
	second := newReplica(t, shop, counters, testbooks.Open(t, address))
	first.deposit(books.Deposit{ID: "paid", Amount: 3_000_000})
	goBack := counters.snapshot(t)
	first.expect(byAcme("/paid"), 200, 200, 200, 402)
	equal(t, first.Keeper().Sync(t.Context()), nil)

	goBack()
	counters.generation.Add(1)
	testenv.Eventually(t, "the balance is known", func() bool {
		d := second.Decide(t.Context(), byAcme("/paid"))
		equal(t, d.Allowed(), false)
		return d.Status == 402
	})
	second.expect(byAcme("/"), 200, 200, 429)
	equal(t, first.differences(), "")
}

func TestAnEmptyStoreTellsNobodyThatTheirCreditIsGone(t *testing.T) {
	address := testbooks.SQLite(t)
	before := newReplica(t, shop, newForgetful(), testbooks.Open(t, address))
	before.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
	before.expect(byAcme("/paid"), 200)
	equal(t, before.Close(), nil)

	after := newReplica(t, shop, newForgetful(), testbooks.Open(t, address))
	after.expect(byAcme("/paid"), 200, 402)

	closed := testbooks.Open(t, address)
	equal(t, closed.Close(), nil)
	newReplica(t, shop, newForgetful(), closed).expect(byAcme("/paid"), 503)
}

func TestAStoreThatGoesBackWhileTheBooksAreDownGivesNoCredit(t *testing.T) {
	counters, b := newForgetful(), testbooks.New(t)
	r := newReplica(t, shop, counters, b)
	r.deposit(books.Deposit{ID: "paid", Amount: 1_000_000})
	goBack := counters.snapshot(t)
	r.expect(byAcme("/paid"), 200, 402)
	equal(t, b.Close(), nil)
	goBack()
	counters.generation.Add(1)
	r.expect(byAcme("/paid"), 503)
	r.expect(byAcme("/"), 200)
}

// failingOver loses data just before a decision, and is repaired just after it.
type failingOver struct {
	*forgetful
	lose, repair func()
}

func (s *failingOver) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	lose := s.lose
	if lose == nil {
		return s.forgetful.Decide(ctx, txn)
	}
	s.lose = nil
	lose()
	s.generation.Add(1)
	defer s.repair()
	return s.forgetful.Decide(ctx, txn)
}

func TestADecisionOnAStaleBalanceIsTakenBackWithoutUndoingTheRepair(t *testing.T) {
	counters := &failingOver{forgetful: newForgetful()}
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
	goBack := counters.snapshot(t)
	r.expect(byAcme("/paid"), 200, 200, 402)
	counters.lose = goBack
	counters.repair = func() {
		testenv.Eventually(t, "the store is repaired", func() bool {
			_, err := r.Keeper().Prepare(t.Context(), r.chargesFor(byAcme("/paid")))
			return err == nil
		})
	}
	equal(t, r.Decide(t.Context(), byAcme("/paid")).Allowed(), false)
}

func TestADecisionThatIsTakenBackTellsNobodyThatTheirLastCreditIsGone(t *testing.T) {
	counters := &failingOver{forgetful: newForgetful(), repair: func() {}}
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.deposit(books.Deposit{ID: "paid", Amount: 1_000_000})
	counters.lose = func() {}
	testenv.Eventually(t, "the call is served", func() bool {
		d := r.Decide(t.Context(), byAcme("/paid"))
		equal(t, d.Status == 402, false)
		time.Sleep(100 * time.Millisecond)
		return d.Allowed()
	})
}

func TestADecisionThatIsMadeAgainCountsOnce(t *testing.T) {
	counters := &failingOver{forgetful: newForgetful(), lose: func() {}, repair: func() {}}
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.expect(byAcme("/"), 200, 200, 200, 200, 200, 429)
}

func (r *rig) chargesFor(request *Request) []store.Charge {
	a := assessment{policy: r.current.Load(), request: request}
	equal(r.t, r.assess(r.t.Context(), &a, r.budgetOf), nil)
	return a.bill.Charges
}

func TestAComparisonNamesADifferenceWhichIsThenRepaired(t *testing.T) {
	counters := newForgetful()
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.expect(byAcme("/"), 200, 200)
	equal(t, r.differences(), "")

	// Only the store hears of this request.
	bookless := &rig{Gate: New(parse(t, shop), counters, Options{}), t: t}
	bookless.expect(byAcme("/"), 200)
	equal(t, r.differences(), "5 per month: 3, not 2")
	testenv.Eventually(t, "the store is lowered", func() bool { return r.differences() == "" })
}

func TestACallThatNobodySettlesIsRecordedOnceAndMayStillEnd(t *testing.T) {
	var lost atomic.Int64
	g := New(parse(t, "lease: 1s"+shop), newForgetful(), Options{
		Books: testbooks.New(t), Bookkeeping: bookkeeper.Hooks{Lost: func(calls int) { lost.Add(int64(calls)) }},
	})
	defer g.Close()
	r := &rig{Gate: g, t: t}
	r.deposit(books.Deposit{ID: "paid", Amount: 5_000_000})
	d := r.startWork()
	equal(t, d.CallID != "" && header(d, "x-plangate-call") == d.CallID, true)
	testenv.Eventually(t, "the stated reserve is charged", func() bool { return r.drawn() == 1_000_000 && lost.Load() == 1 })

	for range 2 {
		_, err := r.Settle(t.Context(), d.Ticket, Response{Status: 200, Amount: new(int64(1_500_000))})
		equal(t, err, nil)
	}
	equal(t, r.differences(), "")
	equal(t, r.drawn(), 1_500_000)
}

func TestALapsedReserveIsNotRepairedAwayBeforeItsCallIsRecorded(t *testing.T) {
	for name, limit := range map[string]string{
		"a balance": "{rate: 0.00/month, beyond: credit}",
		"a counter": "{rate: 2.00/month, window: calendar}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			policy := "lease: 1s" + strings.Replace(shop, "{rate: 0.00/month, beyond: credit}, charge: {llm", limit+", charge: {llm", 1)
			var lost atomic.Int64
			g := New(parse(t, policy), newForgetful(), Options{
				Books: testbooks.New(t), Bookkeeping: bookkeeper.Hooks{Lost: func(calls int) { lost.Add(int64(calls)) }},
			})
			defer g.Close()
			r := &rig{Gate: g, t: t}
			r.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
			_, err := r.Settle(t.Context(), r.startWork().Ticket, Response{Status: 200, Amount: new(int64(1_000_000))})
			equal(t, err, nil)
			equal(t, r.Keeper().Flush(t.Context()), nil)

			// This call takes the rest, and is never settled. The rebuild puts its records in doubt.
			r.startWork()
			r.Keeper().RebuildSoon()
			testenv.Eventually(t, "the call is recorded", func() bool {
				d, err := r.DecideRule(t.Context(), RuleRequest{Rule: "work", Identity: "acme"})
				if err != nil || d.Allowed() {
					t.Fatal("a third call was not refused:", err)
				}
				return lost.Load() == 1
			})
		})
	}
}

// watched is a store that tells when it has made a decision.
type watched struct {
	*forgetful
	decided func()
}

func (s *watched) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	defer s.decided()
	return s.forgetful.Decide(ctx, txn)
}

func TestACallIsInTheStoreFromItsDecisionUntilItIsTakenBack(t *testing.T) {
	counters := &watched{forgetful: newForgetful()}
	queuedCalls := func() int64 {
		backlog, err := counters.Backlog(t.Context(), "plangate", "calls")
		equal(t, err, nil)
		return backlog.Waiting
	}
	ctx, hangUp := context.WithCancel(t.Context())
	var queuedAtDecision atomic.Int64
	counters.decided = func() {}
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.expect(byAcme("/paid"), 402)
	equal(t, queuedCalls(), 0)

	r.deposit(books.Deposit{ID: "paid", Amount: 1_000_000})
	counters.decided = func() {
		queuedAtDecision.Store(queuedCalls())
		hangUp()
	}
	equal(t, r.Decide(ctx, byAcme("/paid")).Status, 503)
	equal(t, queuedAtDecision.Load(), 1)
	testenv.Eventually(t, "the call is gone", func() bool { return queuedCalls() == 0 })
	equal(t, r.differences(), "")
	equal(t, r.drawn(), 0)
}

func TestCreditLeavesTheStoreWhenItLapses(t *testing.T) {
	r := newReplica(t, shop, newForgetful(), testbooks.New(t))
	r.deposit(books.Deposit{ID: "trial", Amount: 9_000_000, Expires: time.Now().Add(2 * time.Second)})
	peek := byAcme("/paid")
	peek.Peek = true
	testenv.Eventually(t, "the credit is gone", func() bool { return r.Decide(t.Context(), peek).Status == 402 })
}

func TestAReplicaThatStopsWhileTheBooksAreDownLeavesItsUsageToAnother(t *testing.T) {
	counters, address := newForgetful(), testbooks.SQLite(t)
	cutOff := testbooks.Open(t, address)
	stopping := newReplica(t, shop, counters, cutOff)
	stopping.deposit(books.Deposit{ID: "paid", Amount: 9_000_000})
	stopping.expect(byAcme("/paid"), 200)
	equal(t, cutOff.Close(), nil)
	stopping.expect(byAcme("/paid"), 200, 200)
	equal(t, stopping.Close(), nil)

	next := newReplica(t, shop, counters, testbooks.Open(t, address))
	testenv.Eventually(t, "the books have every call", func() bool { return next.drawn() == 3_000_000 })
	counts, err := next.Books().Counts(t.Context(), []string{"plangate:{a:acme}"}, time.Now())
	equal(t, err, nil)
	for _, count := range counts["plangate:{a:acme}"] {
		equal(t, sumOf(count.Slots), 3)
	}
	equal(t, len(counts["plangate:{a:acme}"]), 2)
}

func sumOf(slots []store.Slot) (sum int64) {
	for _, slot := range slots {
		sum += slot.Amount
	}
	return sum
}

func TestOnlyWhatCostsMoneyIsRefusedWhenTooMuchWaits(t *testing.T) {
	b := testbooks.New(t)
	r := newReplica(t, shop, newForgetful(), b)
	r.deposit(books.Deposit{ID: "paid", Amount: 9_000_000})
	r.expect(byAcme("/paid"), 200)
	equal(t, b.Close(), nil)
	flood := func(meter books.Meter) {
		for i := range bookkeeper.MaxWaiting {
			r.Keeper().Add(books.Entry{At: 1, Lines: []books.Line{{Account: fmt.Sprint(i), Meter: meter, Amount: 1}}}, true)
		}
	}
	flood(books.Meter{})
	r.expect(byAcme("/paid"), 200)
	flood(books.Wallet)
	r.expect(byAcme("/paid"), 503)
	r.expect(byAcme("/"), 200)
}

func TestTheStoreGivesBackCreditThatTheBooksDidNotDraw(t *testing.T) {
	t.Parallel()
	counters := newForgetful()
	r := newReplica(t, shop, counters, testbooks.New(t))
	r.deposit(books.Deposit{ID: "paid", Amount: 2_000_000})
	r.expect(byAcme("/paid"), 200)
	wallet := r.current.Load().names.Credit("acme", books.Wallet)
	equal(t, counters.Amend(t.Context(), wallet, store.Amendment{Funds: &store.Funds{Added: 2_000_000, Used: 2_000_000}}), nil)
	r.expect(byAcme("/paid"), 402)
	testenv.Eventually(t, "the credit is back", func() bool { return r.Decide(t.Context(), byAcme("/paid")).Allowed() })
}

func TestASmallerBucketIsNotChargedWhatALargerOneHadRefilled(t *testing.T) {
	const policy = "plans: {p: {limits: {rate: %d/day, window: bucket}}}" + acmeKey
	r := newReplica(t, fmt.Sprintf(policy, 40_000_000), newForgetful(), testbooks.New(t))
	for range 20 {
		r.expect(byAcme("/"), 200)
	}
	testenv.Eventually(t, "the bucket is full", func() bool { return r.usedBy("acme") == "p/day=0" })
	r.SetPolicy(parse(t, fmt.Sprintf(policy, 10)))
	r.expect(byAcme("/"), 200)
	equal(t, r.differences(), "")
}

func TestTheBooksCountNoValueThatAClientMakesUp(t *testing.T) {
	r := newReplica(t, "plans: {p: {limits: 9/h}}"+acmeKey+`rules: {name: r, by: [caller, "header:x-user"], limits: 5/day}`, newForgetful(), testbooks.New(t))
	r.expect(request("GET /", "x-api-key:k", "x-user:1"), 200)
	equal(t, r.Keeper().Waiting(), 0)
}

func TestAFixedPriceStaysCountedWhileItsCallRuns(t *testing.T) {
	r := newReplica(t, "plans: {p: {limits: 9/h}}"+acmeKey+`rules:
  - {name: fee, limits: 2.00/month, charge: 1.00}
  - {name: rows, limits: 100/h, charge: {response_header: x-rows}}`, newForgetful(), testbooks.New(t))
	_, err := r.Settle(t.Context(), r.expect(byAcme("/"), 200).Ticket, Response{Status: 500})
	equal(t, err, nil)
	r.expect(byAcme("/"), 200, 429)
	equal(t, r.differences(), "")
}
