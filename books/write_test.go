package books_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

var (
	tenthOfMay = time.Date(2031, time.May, 10, 12, 0, 0, 0, time.UTC)
	acmeWallet = books.BalanceID{Account: "acme", Meter: books.Wallet}
)

const acmeRecord = "plangate:{a:acme}:spend"

// till writes acme's calls under one limit, as a replica would.
type till struct {
	*testing.T
	books *books.Books
	name  string
	limit store.Limit
	now   time.Time
	sent  int64
}

func newTill(t *testing.T, b *books.Books, included int64, beyond store.Beyond) *till {
	limit := store.Limit{Count: included, Period: store.Month, Window: store.Calendar, Beyond: beyond, Money: true}
	return &till{T: t, books: b, name: fmt.Sprint(rand.Uint64()), limit: limit, now: tenthOfMay}
}

func (t *till) call(id string, cost int64) books.Entry {
	line := books.Line{
		Account: "acme", Meter: books.Meter{Rule: "spend", Money: true}, Amount: cost,
		Record: acmeRecord, Counters: []books.Counter{books.NewCounter(t.limit, t.now, 0)},
	}
	return books.Entry{At: t.now.UnixMilli(), HistoryDays: 30, Call: &books.Call{ID: id, Account: "acme", Basis: books.Reported}, Lines: []books.Line{line}}
}

func (t *till) write(entries ...books.Entry) (lost int) {
	t.Helper()
	t.sent++
	lost, err := t.books.Write(t.Context(), books.Batch{Replica: t.name, Number: t.sent, Entries: entries, Now: t.now, Until: t.now})
	if err != nil {
		t.Error(err)
	}
	return lost
}

func (t *till) deposit(id string, amount int64, lasts time.Duration) {
	t.Helper()
	deposit := books.Deposit{ID: id, Amount: amount, At: t.now}
	if lasts > 0 {
		deposit.Expires = t.now.Add(lasts)
	}
	_, err := t.books.Deposit(t.Context(), acmeWallet, deposit)
	if err != nil {
		t.Fatal(err)
	}
}

// expect compares what is used of the limit, and what is left of the wallet.
func (t *till) expect(want string) {
	t.Helper()
	counts, err := t.books.Counts(t.Context(), []string{acmeRecord}, t.now)
	if err != nil {
		t.Fatal(err)
	}
	balances, err := t.books.Balances(t.Context(), []string{"acme"}, t.now)
	if err != nil {
		t.Fatal(err)
	}
	count := counts[acmeRecord][0]
	got := fmt.Sprintf("used %d, credit %d, overage %d", ledger.UsageOf(&count, t.now), count.Credit, count.Overage)
	for _, balance := range balances {
		got += fmt.Sprintf("; left %d, lapsed %d", balance.Left(), balance.Lapsed)
	}
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func (t *till) correct(id string, cost int64) string {
	t.Helper()
	record, err := t.books.Correct(t.Context(), books.Correction{CallID: id, Cost: cost, Reason: "disputed", At: t.now})
	if record == nil {
		return fmt.Sprint(err)
	}
	return fmt.Sprint(record.ID, record.CostTo("acme"))
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsIncludedGoesFirstThenCreditThenOverage(t *testing.T) {
	b := newTill(t, testbooks.New(t), 100, store.BeyondOverage)
	b.write(b.call("a", 70), b.call("b", 50))
	b.expect("used 120, credit 0, overage 20")
	b.deposit("goodwill", 30, 0)
	b.write(b.call("c", 25), b.call("d", 25))
	b.expect("used 170, credit 30, overage 40; left 0, lapsed 0")

	// A call that ends in June is billed in May, when it was admitted.
	late := b.call("late", 5)
	b.now = b.now.AddDate(0, 1, 0)
	b.write(b.call("e", 60), late)
	b.expect("used 60, credit 0, overage 0; left 0, lapsed 0")
	b.now = tenthOfMay
	b.expect("used 175, credit 30, overage 45; left 0, lapsed 0")
}

func TestANewBillingDayKeepsTheUsageThatBeganInItsPeriod(t *testing.T) {
	b := newTill(t, testbooks.New(t), 100, store.BeyondCredit)
	b.write(b.call("a", 90))
	b.now = b.now.Add(store.Day)
	b.limit.Renews.Day = 5
	b.write(b.call("b", 20))
	b.expect("used 110, credit 10, overage 0; left -10, lapsed 0")

	b.now = b.now.Add(2 * store.Day)
	b.limit.Renews.Day = 12
	b.write(b.call("c", 20))
	b.expect("used 20, credit 0, overage 0; left -10, lapsed 0")
}

func TestOverageUsesUpTheCountOfALaterPlanOnCredit(t *testing.T) {
	b := newTill(t, testbooks.New(t), 1, store.BeyondOverage)
	b.write(b.call("a", 3))
	b.limit.Count, b.limit.Beyond = 3, store.BeyondCredit
	b.write(b.call("b", 1))
	b.expect("used 4, credit 1, overage 2; left -1, lapsed 0")
}

func TestUsageWithNoWordFromTheStoreJoinsTheOpenFixedWindow(t *testing.T) {
	b := newTill(t, testbooks.New(t), 3, store.BeyondCredit)
	b.limit.Window, b.limit.Period = store.Fixed, time.Hour
	b.write(b.call("a", 1))
	b.now = b.now.Add(59 * time.Minute)
	b.write(b.call("b", 2))
	b.expect("used 3, credit 0, overage 0")
	b.now = b.now.Add(time.Minute)
	b.write(b.call("c", 3))
	b.expect("used 3, credit 0, overage 0")
}

func TestTheLateEndOfALostCallLeavesAnOperatorsCorrectionAlone(t *testing.T) {
	b := newTill(t, testbooks.New(t), 0, store.BeyondCredit)
	givenUp := b.call("a", 10)
	givenUp.Call.Basis = books.Lost
	b.write(givenUp)
	same(t, b.correct("a", 0), "a-1{-10 0 -10}")
	b.write(b.call("a", 2))
	b.expect("used 0, credit 0, overage 0; left 0, lapsed 0")
}

func TestCreditThatLapsesFirstPaysFirst(t *testing.T) {
	b := newTill(t, testbooks.New(t), 0, store.BeyondCredit)
	b.deposit("paid", 100, 0)
	b.deposit("week", 50, store.Week)
	b.deposit("hour", 20, time.Hour)
	b.write(b.call("a", 15))
	running := b.call("running", 3)
	b.now = b.now.Add(2 * time.Hour)
	b.expect("used 15, credit 15, overage 0; left 150, lapsed 5")
	b.write(running, b.call("b", 10))
	b.expect("used 28, credit 28, overage 0; left 140, lapsed 2")

	// A correction takes lasting credit first, and no debt comes back when the rest lapses.
	b.deposit("chargeback", -110, 0)
	b.expect("used 28, credit 28, overage 0; left 30, lapsed 2")
	b.now = b.now.Add(store.Week)
	b.expect("used 28, credit 28, overage 0; left 0, lapsed 32")

	b.write(b.call("c", 4))
	b.deposit("trial", 10, time.Hour)
	b.now = b.now.Add(time.Hour)
	b.expect("used 32, credit 32, overage 0; left 0, lapsed 38")
}

func TestACorrectionGivesBackWhatTheCallWasBilled(t *testing.T) {
	b := newTill(t, testbooks.New(t), 10, store.BeyondOverage)
	b.deposit("paid", 20, 0)
	b.write(b.call("a", 60))
	same(t, b.correct("a", 25), "a-1{-35 -30 -5}")
	same(t, b.correct("a", 25), "<nil>")
	b.expect("used 25, credit 15, overage 0; left 5, lapsed 0")
	same(t, b.correct("a", 0), "a-2{-25 0 -15}")
	b.expect("used 0, credit 0, overage 0; left 20, lapsed 0")
	same(t, b.correct("a", 35), "a-3{35 5 20}")
	same(t, b.correct("a-1", 1), books.ErrIsCorrection.Error())
	same(t, b.correct("b", 1), books.ErrNoCall.Error())
}

func TestACorrectionKeepsTheProportionsOfParentsAndRules(t *testing.T) {
	b := newTill(t, testbooks.New(t), 0, store.BeyondOverage)
	entry := b.call("a", 10)
	fee, ofParent := entry.Lines[0], entry.Lines[0]
	fee.Rule, fee.Counters, fee.Amount = "fee", nil, 20
	ofParent.Account, ofParent.Counters, ofParent.Amount = "holding", nil, 60
	entry.Lines = append(entry.Lines, fee, ofParent)
	b.write(entry)
	record, err := b.books.Correct(t.Context(), books.Correction{CallID: "a", Cost: 10, At: b.now})
	if err != nil {
		t.Fatal(err)
	}
	same(t, fmt.Sprint(record.CostTo("acme").Total, record.CostTo("holding").Total), "-20 -40")
}

func TestACallAndABatchCountOnce(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		b := newTill(t, testbooks.Open(t, address), 0, store.BeyondCredit)
		sum := b.call("", 1000)
		sum.Call = nil
		b.write(sum, b.call("a", 1), b.call("a", 2))
		b.sent--
		b.write(sum)
		b.write(b.call("a", 4))
		b.expect("used 1001, credit 1001, overage 0; left -1001, lapsed 0")

		givenUp := b.call("b", 10)
		givenUp.Call.Basis = books.Lost
		same(t, fmt.Sprint(b.write(givenUp, givenUp), b.write(givenUp)), "1 0")
		b.write(b.call("b", 30))
		b.write(b.call("b", 30), givenUp)
		b.expect("used 1031, credit 1031, overage 0; left -1031, lapsed 0")
	})
}

func TestReplicasShareOneAllowanceAndCountEachDepositOnce(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		var replicas sync.WaitGroup
		var last *till
		for replica := range 3 {
			b := newTill(t, testbooks.Open(t, address), 100, store.BeyondCredit)
			last = b
			replicas.Go(func() {
				for i := range 20 {
					b.write(b.call(fmt.Sprint("own", replica, "-", i), 5), b.call(fmt.Sprint("shared", i), 1))
					_, err := b.books.Deposit(t.Context(), acmeWallet, books.Deposit{ID: fmt.Sprint(i), Amount: 50, At: b.now})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		replicas.Wait()
		last.expect("used 320, credit 220, overage 0; left 780, lapsed 0")

		_, err := last.books.Deposit(t.Context(), acmeWallet, books.Deposit{ID: "1", Amount: 51, At: last.now})
		if !errors.Is(err, books.ErrDepositDiffers) {
			t.Errorf("an id with another amount gave %v", err)
		}
	})
}

func TestNoTextOfAClientsStopsABatch(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		b := newTill(t, testbooks.Open(t, address), 0, store.BeyondCredit)
		for i, text := range []string{"a\x00b", "\xff\xfe", "'); DROP TABLE calls; --", "%s $1", strings.Repeat("é", 9000) + "x", "x" + strings.Repeat("é", 9000)} {
			entry := b.call(fmt.Sprint(i), 1)
			kept := books.Text(text)
			entry.User, entry.Call.Path, entry.Call.Model, entry.Lines[0].Model = kept, kept, kept, kept
			err := entry.Validate()
			if err != nil {
				t.Errorf("%.20q: %v", text, err)
			}
			b.write(entry)
			entry.User = text
			if kept != text && entry.Validate() == nil {
				t.Errorf("%.20q is valid", text)
			}
		}
		b.expect("used 6, credit 6, overage 0; left -6, lapsed 0")
	})
}

// Behind a connection pooler, users have the driver prepare no statement. It then knows no argument's type.
func TestTheBooksWorkWithoutPreparedStatements(t *testing.T) {
	for _, mode := range []string{"exec", "simple_protocol"} {
		b := testbooks.Open(t, testenv.StartPostgres(t).URL+"?default_query_exec_mode="+mode)
		till := newTill(t, b, 0, store.BeyondCredit)
		till.deposit("paid", 100, 0)
		till.write(till.call("a", 30), till.call(`"b", \{c}`, 4))
		till.write(till.call(`"b", \{c}`, 4))
		till.expect("used 34, credit 34, overage 0; left 66, lapsed 0")
	}
}
