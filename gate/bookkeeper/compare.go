package bookkeeper

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/gate/internal/records"
)

// A cursor is one of these, and then the last account or record of its page.
const (
	amongBalances = "balances:"
	amongCounters = "counters:"
)

// listRecords names the store's records that the books know: the balances of up to limit
// accounts, or up to limit records of counters. The first cursor is "", and so is the one after the last.
func (k *Keeper) listRecords(ctx context.Context, cursor string, limit int) (names []string, next string, err error) {
	after, isAmongCounters := strings.CutPrefix(cursor, amongCounters)
	if isAmongCounters {
		names, err = k.books.CountedRecords(ctx, after, limit)
		if len(names) == limit {
			next = amongCounters + names[limit-1]
		}
		return names, next, err
	}

	accounts, err := k.books.FundedAccounts(ctx, strings.TrimPrefix(cursor, amongBalances), limit)
	if err != nil {
		return nil, "", err
	}
	next = amongCounters
	if len(accounts) == limit {
		next = amongBalances + accounts[limit-1]
	}
	balances, err := k.books.Balances(ctx, accounts, k.Now())
	for _, balance := range balances {
		names = append(names, records.Balance(k.books.Namespace(), balance.BalanceID).Name)
	}
	return names, next, err
}

// Comparison is one page of a comparison of the store with the books.
type Comparison struct {
	Differences []Difference
	// Checked counts the records. Busy counts those of them that have more in the store than in
	// the books for a good reason: they have requests in flight, or were used meanwhile.
	Checked, Busy int
	// Next is the cursor of the next page, or "" after the last.
	Next string
}

// Difference is a number on which the store and the books disagree.
type Difference struct {
	Account string
	// Record is the store's name for the counters or the balance, and What the limit or the sum.
	Record, What string
	// Money says that the amounts are millionths.
	Money        bool
	Store, Books int64
}

// Compare compares the balances of up to limit accounts, or as many records of counters, from a
// cursor on. The first cursor is "". What differs is then repaired in the background.
func (k *Keeper) Compare(ctx context.Context, cursor string, limit int) (Comparison, error) {
	if !k.CanRepair() {
		return Comparison{}, fmt.Errorf("the store cannot be read: %w", errors.ErrUnsupported)
	}
	if cursor == "" {
		err := k.Sync(ctx)
		if err != nil {
			return Comparison{}, err
		}
	}
	names, next, err := k.listRecords(ctx, cursor, limit)
	if err != nil {
		return Comparison{}, err
	}
	comparison := Comparison{Checked: len(names), Next: next}
	first, err := k.read(ctx, names)
	if err != nil {
		return comparison, err
	}
	var suspects []pair
	for _, p := range first {
		if p.err != nil {
			return comparison, fmt.Errorf("%s: %w", p.record, p.err)
		}
		if !p.agrees() {
			suspects = append(suspects, p)
		}
	}
	if len(suspects) == 0 {
		return comparison, nil
	}
	return comparison, k.lookAgain(ctx, suspects, &comparison)
}

// lookAgain adds the differences that are still there once all replicas have written what they had.
func (k *Keeper) lookAgain(ctx context.Context, suspects []pair, comparison *Comparison) error {
	err := k.Sync(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(suspects))
	for i, p := range suspects {
		names[i] = p.record
	}
	later, err := k.read(ctx, names)
	if err != nil {
		return err
	}
	for i := range later {
		differences, isBusy := differencesOf(&suspects[i], &later[i])
		comparison.Differences = append(comparison.Differences, differences...)
		if len(differences) > 0 {
			k.watched.doubt(names[i])
		} else if isBusy {
			comparison.Busy++
		}
	}
	return nil
}

// differencesOf compares two looks at one record.
func differencesOf(first, later *pair) (differences []Difference, isBusy bool) {
	if len(first.figures) != len(later.figures) {
		return nil, true
	}
	owner, _ := records.Parse(later.record)
	for i, f := range later.figures {
		// The store was read after the books had the first figure, so it must have that much.
		isShort := f.store < min(first.figures[i].books, f.books)
		isStill := f.store == first.figures[i].store && !later.isInFlight
		switch {
		case f.agrees():
		case isShort || isStill:
			differences = append(differences, Difference{
				Account: owner.Account, Record: later.record, What: f.what, Money: f.isMoney, Store: f.store, Books: f.books,
			})
		default:
			isBusy = true
		}
	}
	return differences, isBusy
}
