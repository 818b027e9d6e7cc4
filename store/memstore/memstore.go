// Package memstore counts in the memory of one process. It suits a single
// replica: its counts are shared with no other, and end with the process.
package memstore

import (
	"cmp"
	"context"
	"hash/maphash"
	"math/bits"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/lapses"
	"github.com/plangate/plangate/store/ledger"
)

// DefaultMaxBytes holds about 350,000 anonymous callers with two limits each.
const DefaultMaxBytes = 80 << 20

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// MaxBytes bounds the records of the class store.ByAnyone. Past it, the least
	// recently used are evicted, and their callers start afresh. Those with an earned
	// ban in force have as much again, and each account has an eighth of it for its
	// records of the class store.ByAccount. Pinned records and those with an
	// operator's ban are never evicted. Notes have another eighth.
	MaxBytes int
	// Clock replaces time.Now.
	Clock func() time.Time
}

// Store is a store.Store in memory, with all of the optional parts.
type Store struct {
	clock   func() time.Time
	records records
	lapses  *lapses.Watcher
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{clock: options.Clock}
	if s.clock == nil {
		s.clock = time.Now
		s.lapses = lapses.NewWatcher(s)
	}
	maxBytes := cmp.Or(options.MaxBytes, DefaultMaxBytes)
	s.records.board.init(s.clock, maxBytes/notesShare)
	s.records.seed = maphash.MakeSeed()
	for i := range s.records.shards {
		s.records.shards[i].init(maxBytes, &s.records.index)
	}
	return s
}

// Decide implements store.Store.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	locked := s.records.shardsOf(txn.Charges)
	now := s.lock(locked)
	defer s.unlock(locked)
	outcome, err := ledger.Decide(&s.records, now, txn)
	if outcome.Verdict == store.Admitted {
		s.lapses.Note(txn)
	}
	if outcome.Verdict == store.Admitted && txn.Item != nil {
		err = s.Put(ctx, txn.Item.Namespace, txn.Item.Queue, []store.Item{txn.Item.Item})
	}
	return outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(_ context.Context, txn store.Txn) (bool, error) {
	locked := s.records.shardsOf(txn.Charges)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.Settle(&s.records, now, txn)
}

// Renew implements store.Editor.
func (s *Store) Renew(_ context.Context, txn store.Txn) (bool, error) {
	locked := s.records.shardsOf(txn.Charges)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.Renew(&s.records, now, txn)
}

// Refund implements store.Editor.
func (s *Store) Refund(_ context.Context, refund store.Refund) error {
	locked := s.records.shardsOf(refund.Charges)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.Refund(&s.records, now, refund)
}

// Amend implements store.Editor.
func (s *Store) Amend(_ context.Context, key store.Key, change store.Amendment) error {
	locked := s.records.shardOf(key.Name)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.Amend(&s.records, now, key, change)
}

// Now implements store.Editor.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }

// Generation implements store.Editor. It never changes, as the data lasts as long as the Store.
func (s *Store) Generation() uint64 { return 0 }

// Close implements store.Store.
func (s *Store) Close() error {
	s.lapses.Close()
	return nil
}

// lock takes some shards in order, so that two calls cannot deadlock. It reads the
// clock afterwards, so that time never runs backwards for a record.
func (s *Store) lock(set shardSet) (now time.Time) {
	for rest := set; rest != 0; rest = rest.withoutFirst() {
		s.records.shards[rest.first()].mu.Lock()
	}
	now = s.clock()
	for rest := set; rest != 0; rest = rest.withoutFirst() {
		s.records.shards[rest.first()].advance(now)
	}
	return now
}

func (s *Store) unlock(set shardSet) {
	for rest := set; rest != 0; rest = rest.withoutFirst() {
		s.records.shards[rest.first()].mu.Unlock()
	}
}

// shardSet has a bit for each shard.
type shardSet uint64

func (s shardSet) first() int { return bits.TrailingZeros64(uint64(s)) }

func (s shardSet) withoutFirst() shardSet { return s & (s - 1) }
