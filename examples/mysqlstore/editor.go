package mysqlstore

import (
	"context"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Renew implements store.Editor.
func (s *Store) Renew(ctx context.Context, txn store.Txn) (found bool, err error) {
	err = s.transact(ctx, locksOf(txn.Charges), func(r *records) (err error) {
		found, err = ledger.Renew(r, r.now, txn)
		return err
	})
	return found, err
}

// Refund implements store.Editor.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	return s.transact(ctx, locksOf(refund.Charges), func(r *records) error { return ledger.Refund(r, r.now, refund) })
}

// Amend implements store.Editor.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.transact(ctx, lockOf(id(key.Name)), func(r *records) error { return ledger.Amend(r, r.now, key, change) })
}

// Now implements store.Editor.
func (s *Store) Now(ctx context.Context) (time.Time, error) { return s.now(ctx, s.db) }

// Generation implements store.Editor. It never changes, as one server keeps what it
// commits. A store that can fail over to a lagging replica must count those times.
func (s *Store) Generation() uint64 { return 0 }
