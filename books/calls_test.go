package books_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/store"
)

// reporter writes entries, for the tests of reports.
type reporter struct {
	*books.Books
	t       *testing.T
	batches int64
}

var (
	reportedNoon  = time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC)
	reportedMeter = books.Meter{Rule: "spend", Money: true}
)

func onBothReporters(t *testing.T, test func(r *reporter)) {
	testbooks.OnBoth(t, func(t *testing.T, address string) { test(&reporter{Books: testbooks.Open(t, address), t: t}) })
}

func (r *reporter) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *reporter) expect(what string, got, want any) {
	r.t.Helper()
	if !reflect.DeepEqual(got, want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *reporter) write(entries ...books.Entry) {
	r.t.Helper()
	r.batches++
	_, err := r.Write(r.t.Context(), books.Batch{Replica: "r", Number: r.batches, Entries: entries, Now: reportedNoon, Until: reportedNoon})
	r.check(err)
}

// reportedCall is some days after reportedNoon. The accounts after the first are parents.
func reportedCall(id string, days int, amount int64, accounts ...string) books.Entry {
	entry := books.Entry{
		At: reportedNoon.AddDate(0, 0, days).UnixMilli(), KeyID: "key-" + id[:1], HistoryDays: 90,
		Call: &books.Call{ID: id, Account: accounts[0], Basis: books.Reported},
	}
	for _, account := range accounts {
		entry.Lines = append(entry.Lines, books.Line{Account: account, Meter: reportedMeter, Amount: amount})
	}
	return entry
}

// idsOf walks an account's calls, two at a time.
func (r *reporter) idsOf(account string, filter books.CallFilter) string {
	var ids []string
	for before := (books.Position{}); ; {
		records, err := r.CallsOf(r.t.Context(), account, filter, before, 2)
		r.check(err)
		if len(records) == 0 {
			return strings.Join(ids, " ")
		}
		for _, record := range records {
			ids = append(ids, record.ID)
			before = record.Position()
		}
	}
}

// follow reads the feed to its end, two at a time.
func (r *reporter) follow(after int64, filter books.CallFilter) (string, int64) {
	var ids []string
	for {
		feed, err := r.CallsAfter(r.t.Context(), after, filter, 2)
		r.check(err)
		for _, record := range feed.Records {
			ids = append(ids, record.ID)
		}
		after = feed.Last
		if !feed.More {
			return strings.Join(ids, " "), after
		}
	}
}

func TestCallsAreListedByAccountKeyDateAndID(t *testing.T) {
	onBothReporters(t, func(r *reporter) {
		r.write(reportedCall("a1", 0, 5, "team", "org"), reportedCall("b2", 0, 5, "org"), reportedCall("a3", 0, 5, "team", "org"),
			reportedCall("b4", -1, 5, "team", "org"), reportedCall("a5", 1, 5, "org"), reportedCall("a6", 0, 5, "other"))
		r.expect("a team's", r.idsOf("team", books.CallFilter{WithChildren: true}), "a3 a1 b4")
		r.expect("a parent's own", r.idsOf("org", books.CallFilter{}), "a5 b2")
		r.expect("a parent's", r.idsOf("org", books.CallFilter{WithChildren: true}), "a5 a3 b2 a1 b4")
		r.expect("a key's", r.idsOf("org", books.CallFilter{WithChildren: true, KeyID: "key-b"}), "b2 b4")
		oneDay := books.CallFilter{WithChildren: true, From: reportedNoon, Until: reportedNoon.Add(store.Day)}
		r.expect("a day's", r.idsOf("org", oneDay), "a3 b2 a1")

		added, err := r.Correct(r.t.Context(), books.Correction{CallID: "a1", Cost: 2, At: reportedNoon})
		r.check(err)
		records, err := r.Call(r.t.Context(), "a1")
		r.check(err)
		r.expect("a call and its correction", []string{records[0].ID, records[1].ID}, []string{"a1", added.ID})
		_, err = r.Call(r.t.Context(), "a1\x00\xff")
		r.expect("an unknown id", errors.Is(err, books.ErrNoCall), true)
	})
}

func TestTheFeedGivesEveryRecordOnce(t *testing.T) {
	onBothReporters(t, func(r *reporter) {
		ids, cursor := r.follow(0, books.CallFilter{})
		r.expect("empty books", ids, "")
		r.write(reportedCall("a1", 0, 5, "x"), reportedCall("b2", 0, 5, "y"), reportedCall("a3", 0, 5, "x"))
		ids, cursor = r.follow(cursor, books.CallFilter{})
		r.expect("the first", ids, "a1 b2 a3")
		r.write(reportedCall("b4", -3, 5, "x"), reportedCall("a3", 0, 5, "x"))
		ids, cursor = r.follow(cursor, books.CallFilter{})
		r.expect("an older call that ended later", ids, "b4")
		ids, last := r.follow(0, books.CallFilter{KeyID: "key-a"})
		r.expect("a key's", fmt.Sprint(ids, last), fmt.Sprint("a1 a3", cursor))

		r.check(r.Sweep(r.t.Context(), reportedNoon.AddDate(1, 0, 0)))
		r.write(reportedCall("a5", 365, 5, "x"))
		ids, cursor = r.follow(cursor, books.CallFilter{})
		r.expect("after all earlier ones have gone", ids, "a5")
		_, err := r.CallsAfter(r.t.Context(), cursor+1, books.CallFilter{}, 2)
		r.expect("a cursor of other books", errors.Is(err, books.ErrCursorAhead), true)
	})
}

func TestPagesOfUsageAddUpToWhatWasWritten(t *testing.T) {
	onBothReporters(t, func(r *reporter) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(prefix string, count int) string { return fmt.Sprint(prefix, random.IntN(count)) }
		var entries []books.Entry
		for i := range 2500 {
			entry := reportedCall(fmt.Sprint(random.IntN(3), "-", i), random.IntN(6), 1+random.Int64N(9), pick("account", 2))
			entry.User = pick("user", 40)
			entry.Lines[0].Model = pick("model", 2)
			entry.Lines[0].Plan = pick("plan", 2)
			entries = append(entries, entry)
		}
		r.write(entries...)

		for _, query := range []books.UsageQuery{
			{Limit: 5},
			{Limit: 50, By: books.Grouping{Model: true, User: true}},
			{Limit: 7, By: books.Grouping{Plan: true}, Account: "account1", From: "2028-01-11"},
			{Limit: 300, By: books.Grouping{Model: true, Key: true, User: true, Plan: true}, To: "2028-01-14"},
			{Limit: 3, KeyID: "key-1"},
		} {
			r.expect(fmt.Sprintf("%+v", query), r.sumPages(query), sumEntries(entries, &query))
		}
		r.expect("the plan's", len(r.sumPages(books.UsageQuery{Limit: 5, OnlyPlan: true})), 0)
	})
}

func (r *reporter) sumPages(query books.UsageQuery) map[books.UsageGroup]int64 {
	sums := map[books.UsageGroup]int64{}
	for {
		rows, more, err := r.Usage(r.t.Context(), query)
		r.check(err)
		for _, row := range rows {
			r.expect("what an earlier page had of a row", sums[row.UsageGroup], int64(0))
			sums[row.UsageGroup] = row.Amount
			query.After = row.UsageGroup
		}
		if !more {
			return sums
		}
	}
}

func sumEntries(entries []books.Entry, query *books.UsageQuery) map[books.UsageGroup]int64 {
	only := func(isWanted bool, text string) string {
		if isWanted {
			return text
		}
		return ""
	}
	fits := func(wanted, text string) bool { return wanted == "" || wanted == text }
	sums := map[books.UsageGroup]int64{}
	for _, e := range entries {
		line := e.Lines[0]
		if !fits(query.Account, line.Account) || !fits(query.KeyID, e.KeyID) || e.Day() < query.From || query.To != "" && e.Day() > query.To {
			continue
		}
		sums[books.UsageGroup{
			Account: line.Account, Day: e.Day(), Meter: line.Meter, Model: only(query.By.Model, line.Model),
			KeyID: only(query.By.Key, e.KeyID), User: only(query.By.User, e.User), Plan: only(query.By.Plan, line.Plan),
		}] += line.Amount
	}
	return sums
}

func TestAccountsAreRankedByTheirLast30DaysWithOrWithoutASweep(t *testing.T) {
	onBothReporters(t, func(r *reporter) {
		brief := reportedCall("a5", 0, 50, "brief")
		brief.HistoryDays = 2
		r.write(reportedCall("a1", -29, 100, "fading"), reportedCall("a2", 0, 1, "fading"), reportedCall("a3", -1, 10, "steady"), brief)
		expectTop := func(days int, want string) {
			r.t.Helper()
			now := reportedNoon.AddDate(0, 0, days)
			for _, when := range []string{"before a sweep", "after a sweep"} {
				top, err := r.TopAccounts(r.t.Context(), reportedMeter, now, 10)
				r.check(err)
				r.expect(when, fmt.Sprint(top), want)
				for _, usage := range top {
					used, err := r.RecentUsage(r.t.Context(), usage.Account, reportedMeter, now)
					r.check(err)
					r.expect(usage.Account, used, usage.Amount)
				}
				r.check(r.Sweep(r.t.Context(), now))
			}
		}
		expectTop(0, "[{fading 101} {brief 50} {steady 10}]")
		expectTop(1, "[{brief 50} {steady 10} {fading 1}]")
		r.write(reportedCall("a6", 3, 20, "fading"), reportedCall("a7", -40, 500, "steady"))
		expectTop(3, "[{fading 21} {steady 10}]")
		expectTop(30, "[{fading 20}]")
		expectTop(33, "[]")
	})
}

func TestASweepTakesOnlyWhatHasHadItsTime(t *testing.T) {
	onBothReporters(t, func(r *reporter) {
		ctx := r.t.Context()
		var entries []books.Entry
		for i := range 1100 {
			entries = append(entries, reportedCall(fmt.Sprint("a", i), -91, 1, fmt.Sprint("old", i), "org"))
		}
		counted := func(id string, days int) books.Entry {
			entry := reportedCall(id, days, 1, "team", "org")
			entry.Lines[0].Record = id
			entry.Lines[0].Counters = []books.Counter{books.NewCounter(store.Limit{Count: 9, Period: store.Day}, time.UnixMilli(entry.At), 0)}
			return entry
		}
		r.write(append(entries, counted("b1", -90), counted("b2", 0))...)
		for record, hours := range map[string]time.Duration{"ended": -1, "in force": 2, "lifted": 2} {
			r.check(r.AddBan(ctx, books.Ban{Record: record, Until: reportedNoon.Add(hours * time.Hour)}))
		}
		r.check(r.AddBan(ctx, books.Ban{Record: "in force", Until: reportedNoon.Add(time.Hour)}))
		r.check(r.LiftBan(ctx, "lifted"))
		r.check(r.Sweep(ctx, reportedNoon))

		ids, _ := r.follow(0, books.CallFilter{})
		r.expect("calls", ids, "b1 b2")
		r.expect("a parent's calls", r.idsOf("org", books.CallFilter{WithChildren: true}), "b2 b1")
		r.expect("rows of usage", len(r.sumPages(books.UsageQuery{Limit: 100})), 4)
		records, err := r.CountedRecords(ctx, "", 10)
		r.check(err)
		r.expect("counts", records, []string{"b2"})
		bans, err := r.BansInForce(ctx, "", 10)
		r.check(err)
		until := reportedNoon.Add(2 * time.Hour)
		r.expect("bans", bans, []books.Ban{{Record: "in force", Until: until}, {Record: "lifted", Until: until, Lifted: true}})

		shorter := books.Ban{Record: "lifted", Until: reportedNoon.Add(time.Hour)}
		r.check(r.AddBan(ctx, shorter))
		bans, err = r.BansInForce(ctx, "in force", 10)
		r.check(err)
		r.expect("a ban after a lifted one", bans, []books.Ban{shorter})
	})
}

func TestCallersCannotFillBooksInMemory(t *testing.T) {
	books.BoundMemory(t, 3, 2)
	r := &reporter{Books: testbooks.Open(t, "memory"), t: t}
	byUser := func(n int) books.Entry {
		entry := reportedCall(fmt.Sprint("a", n), 0, 1, "team")
		entry.User = fmt.Sprint("user", n)
		return entry
	}
	for n := 0; n < 6; n += 2 {
		r.write(byUser(n), byUser(n+1))
	}
	r.expect("calls", r.idsOf("team", books.CallFilter{}), "a5 a4 a3")
	sums := map[string]int64{}
	for group, amount := range r.sumPages(books.UsageQuery{Limit: 9, By: books.Grouping{User: true}}) {
		sums[group.User] = amount
	}
	r.expect("usage", sums, map[string]int64{"user0": 1, "user1": 1, "": 4})
}
