package sqlitestore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/sqlitefile"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/storetest"
)

func open(t *testing.T, path string, clock func() time.Time) *Store {
	t.Helper()
	s, err := Open(path, Options{Clock: clock})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// sweptStore sweeps before each decision, as the sweeper may run at any of those moments.
type sweptStore struct{ *Store }

func (s sweptStore) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	err := s.sweep(ctx)
	if err != nil {
		return store.Outcome{}, err
	}
	return s.Store.Decide(ctx, txn)
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
		return sweptStore{open(t, filepath.Join(t.TempDir(), "odd ?#%name.db"), clock)}
	})
}

func TestASweepSparesLiveRowsAfterTheClockStepsBack(t *testing.T) {
	start := time.Unix(1e9, 0)
	var readingsAhead atomic.Int64
	s := open(t, filepath.Join(t.TempDir(), "a.db"), func() time.Time {
		if readingsAhead.Add(-1) >= 0 {
			return start.Add(store.Day)
		}
		return start
	})
	s.stop()
	s.sweeper.Wait()
	_, err := s.Decide(t.Context(), oneRequest)
	if err != nil {
		t.Fatal(err)
	}
	readingsAhead.Store(1)
	err = s.sweepTable(t.Context(), "records", "expires")
	if err != nil {
		t.Fatal(err)
	}
	left, err := s.column(t.Context(), "SELECT name FROM records")
	if err != nil || len(left) != 1 {
		t.Errorf("the records left are %q: %v", left, err)
	}
}

func TestAPanicLeavesNoTransactionOpen(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "a.db"), nil)
	defer func() {
		cause := recover()
		inUse := s.counters.Stats().InUse
		if cause != "a bug" || inUse != 0 {
			t.Errorf("after the panic %q, %d connections are in use", cause, inUse)
		}
	}()
	_ = s.withRecords(t.Context(), s.counters, func(*records) error { panic("a bug") })
}

func TestOldRowsAreSwept(t *testing.T) {
	var minutes atomic.Int64
	s := open(t, filepath.Join(t.TempDir(), "a.db"), func() time.Time { return time.Unix(1e9+60*minutes.Load(), 0) })
	for _, period := range []time.Duration{time.Minute, time.Minute + time.Second, time.Hour} {
		var txn store.Txn
		for i := range 600 {
			terms := &store.Terms{Limits: []store.Limit{{Count: 1, Period: period}}}
			txn.Charges = append(txn.Charges, store.Charge{Record: store.Key{Name: fmt.Sprint(i, period)}, Terms: terms, Cost: 1, Need: 1})
		}
		_, err := s.Decide(t.Context(), txn)
		if err != nil || s.SetNote(t.Context(), "n", period.String(), "note", period) != nil {
			t.Fatal(err)
		}
	}
	minutes.Store(2)
	err := s.sweep(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	left, err := s.column(t.Context(), "SELECT count(*) FROM records UNION ALL SELECT count(*) FROM notes")
	if err != nil || fmt.Sprint(left) != "[600 1]" {
		t.Errorf("%v, %v", left, err)
	}
}

func TestALaterSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	_, err := open(t, path, nil).db.Exec("PRAGMA user_version = 99")
	if err != nil {
		t.Fatal(err)
	}
	_, err = Open(path, Options{})
	if err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Error(err)
	}
}

var oneRequest = store.Txn{Charges: []store.Charge{{
	Record: store.Key{Name: "n:{a}"}, Terms: &store.Terms{Limits: []store.Limit{{Count: 1, Period: time.Hour}}}, Cost: 1, Need: 1,
}}}

func TestALockedFileIsAnOutageAndChargesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	s, err := Open(path, Options{Timeout: 20 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	var waitsFor int
	err = s.counters.QueryRow("PRAGMA busy_timeout").Scan(&waitsFor)
	if err != nil || waitsFor != 20 {
		t.Errorf("a decision waits %d ms for the file, want 20: %v", waitsFor, err)
	}
	lock, err := open(t, path, nil).db.Begin()
	if err != nil {
		t.Fatal(err)
	}
	time.Sleep(20 * time.Millisecond) // The last commit is then too old to show that the file takes writes.
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			_, err := s.Decide(t.Context(), oneRequest)
			if err == nil || errors.Is(err, breaker.ErrOverloaded) {
				t.Errorf("error %v, want that of an outage", err)
			}
		})
	}
	callers.Wait()
	_ = lock.Rollback()
	testenv.Eventually(t, "the one request that fits is admitted", func() bool {
		outcome, _ := s.Decide(t.Context(), oneRequest)
		return outcome.Verdict == store.Admitted
	})
}

func TestTheBansOfAFirstVersionFileAreListed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	err := os.WriteFile(path, []byte(testenv.ReadFile(t, "e2e/testdata/stored/v1/data.sqlite")), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	s := open(t, path, func() time.Time { return time.Date(2026, 6, 10, 13, 0, 0, 0, time.UTC) })
	banned, err := s.Banned(t.Context(), "fixture:{", "", 9)
	if got := fmt.Sprint(banned); err != nil || got != "[fixture:{ip:192.0.2.1} fixture:{ip:2001:db8::/64}]" {
		t.Errorf("%s, %v", got, err)
	}
}

func TestAFullEventQueueCountsWhatItDrops(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "a.db"), nil)
	_, err := s.db.Exec("INSERT INTO queues VALUES ('n', 'events', ?, 0)", store.MaxBacklog-1)
	for _, account := range []string{"a", "b", "c"} {
		ban := store.Amendment{BanFor: time.Hour, Notify: true}
		err = errors.Join(err, s.Amend(t.Context(), store.KeyOf("n:{a:"+account+"}"), ban))
	}
	backlog, _ := s.Backlog(t.Context(), "n", store.EventQueue)
	if want := (store.Backlog{Waiting: store.MaxBacklog, Dropped: 2}); err != nil || backlog != want {
		t.Errorf("%+v, %v; want %+v", backlog, err, want)
	}
}

func TestTheEventsOfASecondVersionFileStillWait(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	db := sqlitefile.File(path).Durable(time.Second)
	defer db.Close()
	tx, err := db.Begin()
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(createTables(tx), addSetsBansAndOutbox(tx))
	_, inserted := tx.Exec("INSERT INTO outbox VALUES ('n', 'id', ?, 5, 2); PRAGMA user_version = 2", []byte("event"))
	err = errors.Join(err, inserted, tx.Commit())
	if err != nil {
		t.Fatal(err)
	}
	s := open(t, path, nil)
	items, err := s.Take(t.Context(), "n", store.EventQueue, 9, time.Minute)
	backlog, _ := s.Backlog(t.Context(), "n", store.EventQueue)
	if got := fmt.Sprint(items, backlog); err != nil || got != "[{id event 0s 3}] {1 0}" {
		t.Errorf("%s, %v", got, err)
	}
}
