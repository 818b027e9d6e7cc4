package memstore

import (
	"fmt"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, clock func() time.Time) store.Store { return New(Options{Clock: clock}) })
}

var oneADay = &store.Terms{Limits: []store.Limit{{Count: 1, Period: store.Day}}}

func admits(t *testing.T, s *Store, name string, class store.Class) bool {
	t.Helper()
	charge := store.Charge{Record: store.Key{Name: name, Class: class}, Terms: oneADay, Cost: 1, Need: 1}
	outcome, err := s.Decide(t.Context(), store.Txn{Charges: []store.Charge{charge}})
	if err != nil {
		t.Fatal(err)
	}
	return outcome.Verdict == store.Admitted
}

func (s *Store) count() (records int) {
	for i := range s.records.shards {
		records += len(s.records.shards[i].items)
	}
	return records
}

func TestFloodEvictsOnlyIdleAnonymousRecords(t *testing.T) {
	const maxBytes = 256 << 10
	s := New(Options{MaxBytes: maxBytes})
	admits(t, s, "account", store.Pinned)
	admits(t, s, "account's project", store.ByAccount)
	admits(t, s, "idle", store.ByAnyone)
	admits(t, s, "busy", store.ByAnyone)
	for i := range 20_000 {
		admits(t, s, fmt.Sprint("flood ", i), store.ByAnyone)
		if i%20 == 0 && admits(t, s, "busy", store.ByAnyone) {
			t.Fatal("a caller who kept being refused was evicted")
		}
	}
	if admits(t, s, "account", store.Pinned) || admits(t, s, "account's project", store.ByAccount) {
		t.Error("the flood evicted an account's counter")
	}
	if !admits(t, s, "idle", store.ByAnyone) || s.count() > maxBytes/itemOverhead {
		t.Errorf("the store is not bounded: %d records", s.count())
	}
}

func TestExpiredRecordsAreSwept(t *testing.T) {
	now := time.Now()
	s := New(Options{Clock: func() time.Time { return now }})
	for i := range 5000 {
		admits(t, s, fmt.Sprint("old ", i), store.Pinned)
	}
	now = now.Add(store.Day)
	for i := range 2000 {
		admits(t, s, fmt.Sprint("new ", i), store.Pinned)
	}
	if s.count() != 2000 {
		t.Errorf("%d records, want 2000", s.count())
	}
}

func TestOneAccountsValuesAreBounded(t *testing.T) {
	var s *Store
	open := func(_ *testing.T, clock func() time.Time) store.Store {
		s = New(Options{Clock: clock})
		return s
	}
	storetest.CheckValuesAreBounded(t, open, func() {}, func() int { return s.count() })
}

func TestNotesAreBounded(t *testing.T) {
	const maxBytes = 256 << 10
	s := New(Options{MaxBytes: maxBytes})
	for i := range 5000 {
		err := s.SetNote(t.Context(), "n", fmt.Sprint(i), "answer", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
	}
	latest, _ := s.Note(t.Context(), "n", "4999")
	if kept := len(s.records.board.notes); latest != "answer" || kept < 100 || kept > maxBytes/notesShare/itemOverhead {
		t.Errorf("%d notes are kept, and the latest is %q", kept, latest)
	}
}
