package sqlitestore

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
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

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
		return open(t, filepath.Join(t.TempDir(), "odd ?#%name.db"), clock)
	})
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
		if _, err := s.Decide(t.Context(), txn); err != nil || s.SetNote(t.Context(), "n", period.String(), "note", period) != nil {
			t.Fatal(err)
		}
	}
	minutes.Store(2)
	if err := s.sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	left, err := s.pairs(t.Context(), "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM notes)")
	if err != nil || left[0] != [2]string{"600", "1"} {
		t.Errorf("%v, %v", left, err)
	}
}

func TestALaterSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	if _, err := open(t, path, nil).db.Exec("PRAGMA user_version = 99"); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), "version 99") {
		t.Error(err)
	}
}
