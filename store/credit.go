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
	// ErrDepositDiffers or ErrTooMuchCredit and changes nothing.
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
)

// MaxDepositID is the most bytes in a deposit's ID.
const MaxDepositID = 200

// Deposit adds to a balance, or with a negative Amount corrects it.
type Deposit struct {
	// ID is the seller's reference, such as that of a payment.
	ID     string
	Amount int64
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
	return nil
}

// Balance is the credit of one account under one plan or rule.
type Balance struct {
	// Added is the sum of all deposits.
	Added int64
	// Used is what requests have drawn, with the reserves in flight.
	Used int64
}

// Left is negative where a settlement or a correction took more than there was.
func (b Balance) Left() int64 { return b.Added - b.Used }
