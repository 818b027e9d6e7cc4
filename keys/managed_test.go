package keys

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
)

func legacyKeys(keys ...string) (records []Record) {
	for _, key := range keys {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
		records = append(records, Record{SHA256: sum, Answer: Answer{Plan: "free", Account: "legacy"}})
	}
	return records
}

func TestOnePollBringsEachChangeAndNoRequestReadsAgain(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		ctx := t.Context()
		operator := f.start()
		key, id := operator.create("free", "acme")
		child, _ := operator.create("pro", "team")
		r := f.start()
		r.expect(key, "free")
		r.expect(child, "pro")
		must(r.FindByID(ctx, id))

		step := func(key, want string) {
			t.Helper()
			r.catchUp()
			f.reads.Store(0)
			r.expectGrant(want, key)
			must(r.FindByID(requestContext, id))
			if f.reads.Load() > 0 {
				t.Errorf("%s took %d reads", want, f.reads.Load())
			}
		}
		operator.set("team", AccountEdit{Parent: text("acme")})
		step(child, "pro:900 acme=free:9")
		must(operator.Manager().Edit(ctx, id, Edit{Plan: text("pro")}))
		step(key, "pro:900")
		step(child, "pro:900 acme=pro:900")
		must(operator.Manager().Suspend(ctx, "acme", "unpaid"))
		step(key, "pro:900 unpaid")

		must(operator.Manager().Revoke(ctx, id))
		operator.expect(key, "revoked")
		r.catchUp()
		r.expect(key, "revoked")
	})
}

func TestAReplicaFollowsAndLoadsMoreThanOneReadHolds(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		running := f.start()
		var rows books.Rows
		const count = 2*rowsPerRead + 1
		for i := range count {
			record := legacyKeys(fmt.Sprint("key-", i))[0]
			record.Account = Text(fmt.Sprint("account-", i))
			noError(t, record.normalize())
			rows.Keys = append(rows.Keys, record.Row())
			rows.Accounts = append(rows.Accounts, books.Account{Name: string(record.Account), Plan: "pro"})
		}
		for range 2 {
			noError(t, running.managed.books.AddMissing(t.Context(), rows))
		}
		running.catchUp()
		for _, r := range []replica{running, f.start()} {
			if r.managed.ids.count != count || len(r.managed.accounts) != count {
				t.Errorf("the replica knows %d keys and %d accounts", r.managed.ids.count, len(r.managed.accounts))
			}
			r.expect(fmt.Sprint("key-", count-1), "pro")
		}
	})
}

func TestAReadInFlightCannotUndoARevocation(t *testing.T) {
	f := newFleet(t, testbooks.SQLite(t), "")
	operator := f.start()
	_, id := operator.create("pro", "acme")
	r := f.start()
	read := func() (books.Key, error) {
		rows, err := r.managed.books.Keys(t.Context(), id)
		if !rows[0].Revoked.Valid {
			must(operator.Manager().Revoke(t.Context(), id))
			r.catchUp()
		}
		return rows[0], err
	}
	var kept []books.Key
	must(readAndKeep(r.managed, read, func(row books.Key) { kept = append(kept, row) }))
	if len(kept) != 1 || !kept[0].Revoked.Valid {
		t.Errorf("the replica keeps %+v", kept)
	}
}

func TestAnOlderReadCannotBeSavedOverANewerChange(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		r := f.start()
		key, id := r.create("pro", "acme")
		stale := books.Rows{Keys: must(r.managed.books.Keys(t.Context(), id))}
		must(r.Manager().Revoke(t.Context(), id))
		err := r.managed.books.Save(t.Context(), stale)
		if !errors.Is(err, books.ErrConflict) {
			t.Errorf("saving gives %v", err)
		}
		stale.Keys[0].Changed = 0
		noError(t, r.managed.books.AddMissing(t.Context(), stale))
		f.start().expect(key, "revoked")
	})
}

func TestGuessesCostTheBooksAlmostNothing(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		operator := f.start()
		early, _ := operator.create("pro", "acme")
		r := f.start()
		justMade, _ := operator.create("pro", "acme")
		r.expect(justMade, "pro")

		r.watch()
		f.reads.Store(0)
		began := time.Now()
		for i := range 5000 {
			guess := fmt.Sprint([]string{Prefix, "guess"}[i%2], i)
			r.expect(guess, "unknown")
			must(r.FindByID(requestContext, idOf(guess)))
		}
		seconds := int64(time.Since(began)/time.Second) + 1
		if f.reads.Load() > maxSpareReads+seconds*(spareReadsPerSecond+1) {
			t.Errorf("5,000 guesses cost %d reads in %d s", f.reads.Load(), seconds)
		}
		r.expect(early, "pro")
		duringFlood, _ := operator.create("free", "globex")
		r.catchUp()
		r.expect(duringFlood, "free")
	})
}

// outage starts a fleet, and returns how to take its books down and bring them back.
type outage func(t *testing.T, policy string) (f *fleet, begin, end func())

func sqliteOutage(fault func(context.Context) error) outage {
	return func(t *testing.T, policy string) (*fleet, func(), func()) {
		f := newFleet(t, testbooks.SQLite(t), policy)
		return f, func() { f.beforeStatement.Store(&fault) }, func() { f.beforeStatement.Store(nil) }
	}
}

var outages = map[string]outage{
	"sqlite fails": sqliteOutage(func(context.Context) error { return errors.New("disk I/O error") }),
	"sqlite hangs": sqliteOutage(func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}),
	"postgres stops": func(t *testing.T, policy string) (*fleet, func(), func()) {
		server := testenv.StartPostgres(t)
		return newFleet(t, server.URL, policy), server.Stop, func() { server.Restart(t) }
	},
	"postgres freezes": func(t *testing.T, policy string) (*fleet, func(), func()) {
		server := testenv.StartPostgres(t)
		return newFleet(t, server.URL, policy), func() { server.Freeze(t) }, server.Thaw
	},
}

func TestCustomersAreServedWhileTheBooksAreDown(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, begin, end := outage(t, "keys: {static: {key: static, plan: pro, account: team}}")
			f.source = func(_ context.Context, key string) (*Answer, error) {
				if !strings.HasPrefix(key, "looked-up") {
					return nil, nil
				}
				return &Answer{Plan: "pro", Account: "team"}, nil
			}
			operator := f.start()
			known, _ := operator.create("free", "acme")
			unused, _ := operator.create("free", "acme")
			operator.set("team", AccountEdit{Limits: text("70/month"), Parent: text("acme")})
			r := f.start()
			r.expect(known, "free")
			unheardOf, _ := operator.create("pro", "globex")
			must(operator.Manager().Import(t.Context(), legacyKeys("imported"), false))

			begin()
			r.watch()
			expectServed := func(lookedUp string) {
				t.Helper()
				f.reads.Store(0)
				r.expectGrant("free:9", known)
				r.expectGrant("pro:70 acme=free:9", "static", lookedUp)
				if f.reads.Load() > 0 {
					t.Errorf("the requests sent the books %d statements", f.reads.Load())
				}
			}
			// The replica has yet to notice.
			expectServed("looked-up-1")
			r.expect(unheardOf, "managed keys: ")

			testenv.Eventually(t, "a poll fails", func() bool { return r.managed.polls.failure() != nil })
			r.Directory = r.resolver.For(f.policy)
			for _, key := range []string{unused, unheardOf, "imported", "imported"} {
				r.expect(key, "managed keys: ")
			}
			expectServed("looked-up-2")

			end()
			for _, key := range []string{unused, "imported"} {
				testenv.Eventually(t, "the key works", func() bool { return outcome(r.Directory, key) == "free" })
			}
			r.expect(unheardOf, "pro")
			r.expect(Prefix+"guess", "unknown")
		})
	}
}

func TestAProgramWithoutWatchPollsWhenItMust(t *testing.T) {
	f := newFleet(t, testbooks.SQLite(t), "")
	r := f.start()
	r.create("pro", "acme")
	must(f.start().Manager().Import(t.Context(), legacyKeys("imported"), false))
	r.managed.polls.last.Store(&pollResult{ended: time.Now().Add(-recentFor)})
	var requests sync.WaitGroup
	for i := range 8 {
		requests.Go(func() {
			got := outcome(r.Directory, "imported") + " " + outcome(r.Directory, fmt.Sprint("guess", i))
			if got != "free unknown" {
				t.Error(got)
			}
		})
	}
	requests.Wait()
}

func TestAReplicaFollowsBooksThatWerePutBack(t *testing.T) {
	onBoth(t, "", func(t *testing.T, f *fleet) {
		r := f.start()
		kept, _ := r.create("pro", "acme")
		backedUp := must(r.managed.books.LatestChange(t.Context()))
		lost, _ := r.create("pro", "acme")
		r.set("acme", AccountEdit{Plan: text("free")})
		r.expect(lost, "free")

		db := f.connect().Main
		must(db.Exec(`DELETE FROM keys WHERE changed > $1`, backedUp))
		must(db.Exec(`DELETE FROM accounts WHERE changed > $1`, backedUp))
		must(db.Exec(`UPDATE locks SET number = $1`, backedUp))
		r.catchUp()
		r.expect(kept, "pro")
		r.expect(lost, "unknown")
	})
}

func TestKeysAreIssuedOnlyWhereTheyLast(t *testing.T) {
	for want, b := range map[error]*books.Books{books.ErrNone: nil, books.ErrNotLasting: testbooks.Open(t, "memory")} {
		d := NewResolver(Options{Books: b}).For(parsePolicy(testPlans + "keys: {static: {key: k, plan: pro, account: acme}}"))
		_, _, created := d.Manager().Create(t.Context(), "", Answer{Plan: "pro", Account: "acme"})
		_, suspended := d.Manager().Suspend(t.Context(), "acme", "unpaid")
		if !errors.Is(created, want) || !errors.Is(suspended, want) {
			t.Errorf("got %v and %v, want %v", created, suspended, want)
		}
		listed := must(d.Manager().Accounts(t.Context(), "", "", 5))
		got := fmt.Sprint(outcome(d, "k"), " ", outcome(d, Prefix+"guess"), " ", listed)
		if got != "pro unknown [acme]" {
			t.Error(got)
		}
	}
}

func TestCloseEndsWatch(t *testing.T) {
	f := newFleet(t, testbooks.SQLite(t), "")
	r := f.start()
	ended := make(chan struct{})
	go func() {
		r.resolver.Watch(context.Background(), func(error) {})
		close(ended)
	}()
	_, id := f.start().create("pro", "acme")
	testenv.Eventually(t, "Watch learns of the key", func() bool { return r.managed.hasKey(id) })
	noError(t, r.resolver.Close())
	select {
	case <-ended:
	case <-time.After(testenv.Patience):
		t.Error("Watch still runs")
	}
}
