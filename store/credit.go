package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Creditor is a store that keeps balances of credit. A balance is a record that
// never expires, and is as durable as the store.
type Creditor interface {
	// AddCredit changes a balance, unless a deposit with this ID already has. It
	// reports whether it did, and is safe to send again. It fails with
	// ErrDepositDiffers, ErrTooMuchCredit or ErrTooManyLots and changes nothing.
	AddCredit(ctx context.Context, key Key, deposit Deposit) (balance Balance, added bool, err error)
	// Balance reads a balance. One that does not exist is zero.
	Balance(ctx context.Context, key Key) (Balance, error)
	// Deposits lists up to limit deposits by ID, from the first whose ID sorts after after.
	Deposits(ctx context.Context, key Key, after string, limit int) ([]Deposit, error)
}

// The errors of a Creditor.
var (
	ErrDepositDiffers = errors.New("this id was used before, with another amount")
	ErrTooMuchCredit  = errors.New("the balance has had all the credit that it can count")
	ErrTooManyLots    = fmt.Errorf("a balance takes %d deposits that lapse, with those that lapsed in about the last month", MaxLots)
)

// MaxDepositID is the most bytes in a deposit's ID.
const MaxDepositID = 200

// MaxLots is the most deposits that lapse which a balance keeps apart.
const MaxLots = 64

// Deposit adds to a balance, or with a negative Amount corrects it.
type Deposit struct {
	// ID is the seller's reference, such as that of a payment.
	ID     string
	Amount int64
	// Expires, if set, is when the unused part of the deposit lapses. It pays for the
	// requests admitted before then, ahead of any credit that lasts longer.
	Expires time.Time
	// At is when the store took the deposit. AddCredit ignores it.
	At time.Time
}

// Validate says why a store would not take the deposit.
func (d Deposit) Validate() error {
	if d.ID == "" || len(d.ID) > MaxDepositID || strings.ContainsRune(d.ID, 0) {
		return fmt.Errorf("an id has from 1 to %d bytes, and no NUL", MaxDepositID)
	}
	if d.Amount == 0 || d.Amount < -MaxCount || d.Amount > MaxCount {
		return fmt.Errorf("an amount is not 0, and at most %d of the smallest unit either way", int64(MaxCount))
	}
	if !d.Expires.IsZero() && d.Amount < 0 {
		return errors.New("a correction cannot lapse")
	}
	if !d.Expires.IsZero() && (d.Expires.Unix() <= 0 || d.Expires.Year() > 9999) {
		return errors.New("credit lapses in a year from 1970 to 9999")
	}
	return nil
}

// Balance is what one account has of one kind of credit.
type Balance struct {
	// Added is the sum of all deposits.
	Added int64
	// Used is what requests have drawn, with the reserves in flight.
	Used int64
	// Lapsed is what expired unused.
	Lapsed int64
}

// Left is negative where a settlement or a correction took more than there was.
func (b Balance) Left() int64 { return b.Added - b.Used - b.Lapsed }
