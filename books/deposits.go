package books

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

// The errors of a deposit.
var (
	ErrDepositDiffers = errors.New("this id was used before, with another amount")
	ErrTooMuchCredit  = errors.New("the balance has had all the credit that it can count")
)

const (
	// MaxDepositID is the most bytes in a deposit's ID.
	MaxDepositID = 200
	// maxAdded keeps a balance exact in the store, where Lua counts in doubles.
	maxAdded = 4_000_000_000_000_000
)

// Deposit adds to a balance, or with a negative Amount corrects it.
type Deposit struct {
	// ID is the seller's reference, such as that of a payment.
	ID     string
	Amount int64
	// At is when the deposit is made, on the store's clock.
	At time.Time
	// Expires, if set, is when the unused part of the deposit lapses. It pays for the
	// requests admitted before then, ahead of any credit that lasts longer.
	Expires time.Time
}

// Validate says why the books would not take the deposit.
func (d Deposit) Validate() error {
	if d.ID == "" || len(d.ID) > MaxDepositID || strings.ContainsRune(d.ID, 0) {
		return fmt.Errorf("an id has from 1 to %d bytes, and no NUL", MaxDepositID)
	}
	if d.Amount == 0 || d.Amount < -store.MaxCount || d.Amount > store.MaxCount {
		return fmt.Errorf("an amount is not 0, and at most %d of the smallest unit either way", int64(store.MaxCount))
	}
	if !d.Expires.IsZero() && d.Amount < 0 {
		return errors.New("a correction cannot lapse")
	}
	if !d.Expires.IsZero() && (d.Expires.Unix() <= 0 || d.Expires.Year() > 9999) {
		return errors.New("credit lapses in a year from 1970 to 9999")
	}
	return nil
}

// Deposit changes a balance, unless a deposit with this ID already has. It reports
// whether it did, and is safe to send again.
func (b *Books) Deposit(ctx context.Context, to BalanceID, deposit Deposit) (isNew bool, err error) {
	err = cmp.Or(b.CheckLasting(), deposit.Validate())
	if err != nil {
		return false, err
	}
	err = b.transact(ctx, usageLock, func(s session) error {
		// Several balances of format 2 may have had this ID. The upgrade told their deposits apart
		// by adding a tab and the rule to the ID, so this range has them too.
		earlier, err := list(s, func(amount *int64) []any { return []any{amount} },
			`SELECT amount FROM deposits WHERE namespace = $1 AND account = $2 AND rule = $3 AND money = $4 AND id >= $5 AND id < $6`,
			to.Account, to.Rule, to.Money, deposit.ID, deposit.ID+"\n")
		isNew = len(earlier) == 0
		switch {
		case err != nil || slices.Contains(earlier, deposit.Amount):
			return err
		case !isNew:
			return ErrDepositDiffers
		}
		return addDeposit(s, to, deposit)
	})
	return isNew && err == nil, err
}

func addDeposit(s session, to BalanceID, deposit Deposit) error {
	all, err := readBalances(s, []string{to.Account})
	if err != nil {
		return err
	}
	balance := all.get(to)
	balance.added += deposit.Amount
	balance.changed = true
	if max(balance.added+balance.returned, -balance.added) > maxAdded {
		return ErrTooMuchCredit
	}

	added := lot{id: deposit.ID, since: deposit.At.UnixMilli()}
	if !deposit.Expires.IsZero() {
		added.expires = deposit.Expires.UnixMilli()
		added.unused = deposit.Amount
		balance.lots = append(balance.lots, added)
		slices.SortStableFunc(balance.lots, func(a, b lot) int { return cmp.Compare(a.expires, b.expires) })
	}
	_, err = s.exec(`INSERT INTO deposits VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		to.Account, to.Rule, to.Money, deposit.ID, deposit.Amount, added.since, added.expires, added.unused)
	if err != nil {
		return err
	}
	balance.payDebt(added.since)
	return all.save(s)
}

// Deposits lists up to limit deposits by ID, from the first whose ID sorts after after.
func (b *Books) Deposits(ctx context.Context, to BalanceID, after string, limit int) ([]Deposit, error) {
	return list(b.session(ctx),
		func(d *Deposit) []any { return []any{&d.ID, &d.Amount, timeColumn{&d.At}, timeColumn{&d.Expires}} },
		`SELECT id, amount, time, expires FROM deposits
		WHERE namespace = $1 AND account = $2 AND rule = $3 AND money = $4 AND id > $5 ORDER BY id LIMIT $6`,
		to.Account, to.Rule, to.Money, after, limit)
}
