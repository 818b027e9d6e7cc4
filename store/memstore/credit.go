package memstore

import (
	"context"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// AddCredit implements store.Creditor. Like all else here, the credit ends with the process.
func (s *Store) AddCredit(_ context.Context, key store.Key, deposit store.Deposit) (store.Balance, bool, error) {
	locked := s.records.shardOf(key.Name)
	now := s.lock(locked)
	defer s.unlock(locked)
	return ledger.AddCredit(&s.records, now, key, deposit)
}

// Balance implements store.Creditor.
func (s *Store) Balance(ctx context.Context, key store.Key) (store.Balance, error) {
	return ledger.Balance(ctx, s, s.clock(), key)
}

// Deposits implements store.Creditor.
func (s *Store) Deposits(_ context.Context, key store.Key, after string, limit int) ([]store.Deposit, error) {
	locked := s.records.shardOf(key.Name)
	s.lock(locked)
	defer s.unlock(locked)
	from, to := ledger.DepositRange(after)
	return ledger.ParseDeposits(s.records.Members(key, from, to, limit)), nil
}
