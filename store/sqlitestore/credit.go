package sqlitestore

import (
	"context"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// AddCredit implements store.Creditor. It returns once the deposit is on the disk.
func (s *Store) AddCredit(ctx context.Context, key store.Key, deposit store.Deposit) (balance store.Balance, added bool, err error) {
	err = s.withRecords(ctx, s.db, func(r *records) (err error) {
		balance, added, err = ledger.AddCredit(r, r.now, key, deposit)
		return err
	})
	return balance, added && err == nil, err
}

// Balance implements store.Creditor.
func (s *Store) Balance(ctx context.Context, key store.Key) (store.Balance, error) {
	return ledger.Balance(ctx, s, s.clock(), key)
}

// Deposits implements store.Creditor.
func (s *Store) Deposits(ctx context.Context, key store.Key, after string, limit int) ([]store.Deposit, error) {
	from, to := ledger.DepositRange(after)
	members, err := s.column(ctx, listMembers, key.Name, []byte(from), []byte(to), max(limit, 0))
	return ledger.ParseDeposits(members), err
}
