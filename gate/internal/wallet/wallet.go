// Package wallet carries into an account's wallet the balances that stored formats
// 1 and 2 kept for each money rule.
//
// Those stay as they are, with the ids of their deposits. What is left of them becomes
// a deposit to the wallet. If they change afterwards, as when a request that an earlier
// release admitted is settled, the difference becomes a further one. These deposits
// have numbers for ids, so each counts once, however many replicas make it.
package wallet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

// Store is one that can have balances to carry.
type Store interface {
	store.Lister
	store.Creditor
}

const (
	carriedID = "plangate-carried-"
	// pageSize is the most names or deposits that one call to the store lists.
	pageSize = 1000
)

// IsCarried reports whether an id is that of a deposit which Carry makes.
func IsCarried(id string) bool { return strings.HasPrefix(id, carriedID) }

// Earlier is an account's balances by rule.
type Earlier struct {
	Records []store.Key
	// Sum is the sum of their balances, and Carried what the wallet has of that.
	Sum     store.Balance
	Carried int64
}

// With adds the history of the earlier balances to the wallet's. What is left stays the same.
func (e Earlier) With(wallet store.Balance) store.Balance {
	wallet.Added += e.Sum.Added - e.Carried
	wallet.Used += e.Sum.Added - e.Carried
	return wallet
}

// Carry brings a wallet up to date with the account's earlier balances. It is safe to call at any time.
func Carry(ctx context.Context, s Store, wallet store.Key) (Earlier, error) {
	var earlier Earlier
	names, err := s.Names(ctx, records.RuleCreditPrefix(wallet), "", pageSize)
	if err != nil {
		return earlier, err
	}
	for _, name := range names {
		if strings.HasSuffix(name, records.Money) {
			earlier.Records = append(earlier.Records, store.Key{Name: name, Class: wallet.Class})
		}
	}
	for done := len(earlier.Records) == 0; !done && err == nil; {
		done, err = earlier.carryOnce(ctx, s, wallet)
	}
	return earlier, err
}

// carryOnce makes the next deposit, if one is due. It reports whether that was all.
func (e *Earlier) carryOnce(ctx context.Context, s Store, wallet store.Key) (done bool, err error) {
	restored, err := depositsWith(ctx, s, wallet, keys.RestoredDepositID)
	if err != nil || len(restored) > 0 {
		// A wallet that was lost comes back with all that had been carried into it.
		return true, err
	}
	// These are read first: if the balances are then out of date, the next id is taken.
	carried, err := depositsWith(ctx, s, wallet, carriedID)
	if err != nil {
		return false, err
	}
	e.Carried = 0
	for _, deposit := range carried {
		e.Carried += deposit.Amount
	}
	e.Sum = store.Balance{}
	for _, record := range e.Records {
		balance, err := s.Balance(ctx, record)
		if err != nil {
			return false, err
		}
		e.Sum.Added += balance.Added
		e.Sum.Used += balance.Used
	}

	due := e.Sum.Left() - e.Carried
	if due == 0 {
		return true, nil
	}
	next := store.Deposit{ID: fmt.Sprint(carriedID, len(carried)+1), Amount: min(max(due, -store.MaxCount), store.MaxCount)}
	_, _, err = s.AddCredit(ctx, wallet, next)
	if errors.Is(err, store.ErrDepositDiffers) {
		return false, nil
	}
	e.Carried += next.Amount
	return next.Amount == due, err
}

// depositsWith lists the deposits whose ids go on after a prefix.
func depositsWith(ctx context.Context, s Store, key store.Key, prefix string) ([]store.Deposit, error) {
	var all []store.Deposit
	for after, size := prefix, 2; ; size = pageSize {
		page, err := s.Deposits(ctx, key, after, size)
		page = slices.DeleteFunc(page, func(deposit store.Deposit) bool { return !strings.HasPrefix(deposit.ID, prefix) })
		all = append(all, page...)
		if err != nil || len(page) < size {
			return all, err
		}
		after = page[size-1].ID
	}
}

// Repeats reports whether an earlier balance has had a deposit. It fails with
// store.ErrDepositDiffers if they have its id only with other amounts.
func (e Earlier) Repeats(ctx context.Context, s Store, deposit store.Deposit) (bool, error) {
	var differs error
	for _, record := range e.Records {
		all, err := depositsWith(ctx, s, record, "")
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(all, func(other store.Deposit) bool { return other.ID == deposit.ID })
		if i >= 0 && all[i].Amount == deposit.Amount {
			return true, nil
		}
		if i >= 0 {
			differs = store.ErrDepositDiffers
		}
	}
	return false, differs
}
