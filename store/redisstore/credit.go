package redisstore

import (
	"context"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// AddCredit implements store.Creditor.
func (s *Store) AddCredit(ctx context.Context, key store.Key, deposit store.Deposit) (store.Balance, bool, error) {
	err := deposit.Validate()
	if err != nil {
		return store.Balance{}, false, err
	}
	c := &call{operation: opAddCredit, change: &recordChange{key: key, deposit: deposit}}
	err = s.do(ctx, c)
	return c.balance, c.found, err
}

// Balance implements store.Creditor.
func (s *Store) Balance(ctx context.Context, key store.Key) (store.Balance, error) {
	return ledger.Balance(ctx, s, s.guessNow(), key)
}

// Deposits implements store.Creditor.
func (s *Store) Deposits(ctx context.Context, key store.Key, after string, limit int) ([]store.Deposit, error) {
	from, to := ledger.DepositRange(after)
	members, err := s.members(ctx, key.Name+setSuffix, "["+from, "("+to, limit)
	return ledger.ParseDeposits(members), err
}
