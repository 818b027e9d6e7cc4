package mysqlstore

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/storetest"
)

// The suite skips the tests of any part that a store lacks.
var _ interface {
	store.Editor
	store.Lister
	store.Board
} = (*Store)(nil)

func TestOnMariaDB(t *testing.T) {
	db := testenv.StartMariaDB(t)
	db.DB.SetMaxOpenConns(16)
	db.DB.SetMaxIdleConns(16)
	open := func(t *testing.T, clock func() time.Time) *Store {
		s, err := New(t.Context(), db.DB, clock)
		if err != nil {
			t.Fatal(err)
		}
		for _, table := range []string{"records", "notes", "logs", "items"} {
			db.Exec(t, "DELETE FROM plangate_"+table)
		}
		return s
	}
	storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store { return open(t, clock) })

	t.Run("the server's clock, and sweeping", func(t *testing.T) {
		s, began := open(t, nil), time.Now().Truncate(time.Millisecond)
		for _, period := range []time.Duration{time.Minute, store.Day} {
			terms := &store.Terms{Limits: []store.Limit{{Count: 1, Period: period}}}
			outcome, err := s.Decide(t.Context(), store.Txn{Charges: []store.Charge{{Record: store.Key{Name: period.String()}, Terms: terms, Cost: 1, Need: 1}}})
			if err != nil || outcome.Now.Before(began) || outcome.Now.After(time.Now()) {
				t.Fatal(outcome, err)
			}
		}
		s.clock = func() time.Time { return began.Add(time.Hour) }
		err := s.Sweep(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		var left int
		err = db.DB.QueryRow("SELECT count(*) FROM plangate_records").Scan(&left)
		if err != nil || left != 1 {
			t.Errorf("%d records are left, want 1: %v", left, err)
		}
	})
}
