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
	"github.com/plangate/plangate/store/ledger"
)

// DefaultMaxBytes holds about 350,000 anonymous callers with two limits each.
const DefaultMaxBytes = 80 << 20

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// MaxBytes bounds the records of each store.Class but the pinned, which are
	// never evicted. Past it, the least recently used are evicted, and their
	// callers start afresh.
	MaxBytes int
	// Clock replaces time.Now.
	Clock func() time.Time
}

// Store is a store.Store in memory.
type Store struct {
	clock  func() time.Time
	shards shards
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{clock: options.Clock}
	if s.clock == nil {
		s.clock = time.Now
	}
	s.shards.seed = maphash.MakeSeed()
	for i := range s.shards.all {
		s.shards.all[i].init(cmp.Or(options.MaxBytes, DefaultMaxBytes) / len(s.shards.all))
	}
	return s
}

// Decide implements store.Store.
func (s *Store) Decide(_ context.Context, txn store.Txn) (store.Outcome, error) {
	locked, now := s.lock(txn)
	defer s.unlock(locked)
	return ledger.Decide(&s.shards, now, txn)
}

// Settle implements store.Store.
func (s *Store) Settle(_ context.Context, txn store.Txn) (bool, error) {
	locked, now := s.lock(txn)
	defer s.unlock(locked)
	return ledger.Settle(&s.shards, now, txn)
}

// Close implements store.Store. There is nothing to release.
func (s *Store) Close() error { return nil }

// lock takes the transaction's shards in order, so that two cannot deadlock. It
// reads the clock afterwards, so that time never runs backwards for a record.
func (s *Store) lock(txn store.Txn) (locked uint64, now time.Time) {
	for i := range txn.Charges {
		charge := &txn.Charges[i]
		locked |= 1 << s.shards.index(charge.Record)
		if charge.Offender.Name != "" {
			locked |= 1 << s.shards.index(charge.Offender)
		}
	}
	for rest := locked; rest != 0; rest &= rest - 1 {
		s.shards.all[bits.TrailingZeros64(rest)].mu.Lock()
	}
	now = s.clock()
	for rest := locked; rest != 0; rest &= rest - 1 {
		s.shards.all[bits.TrailingZeros64(rest)].sweep(now)
	}
	return locked, now
}

func (s *Store) unlock(locked uint64) {
	for ; locked != 0; locked &= locked - 1 {
		s.shards.all[bits.TrailingZeros64(locked)].mu.Unlock()
	}
}

// shards is the store's ledger.Records. There are 64, so that a uint64 is a set of them.
type shards struct {
	seed maphash.Seed
	all  [64]shard
}

func (s *shards) index(key store.Key) uint64 {
	return maphash.String(s.seed, key.Name) % uint64(len(s.all))
}

func (s *shards) Get(key store.Key) []byte { return s.all[s.index(key)].get(key) }

func (s *shards) Put(key store.Key, data []byte, expires time.Time) {
	s.all[s.index(key)].put(key, data, expires.UnixMilli())
}

// Refund implements store.Refunder.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	_, err := s.Settle(ctx, store.Txn{Charges: refund.Charges, Refund: true, ChargedAt: refund.ChargedAt})
	return err
}
