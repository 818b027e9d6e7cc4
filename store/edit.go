package store

import (
	"context"
	"time"
)

// Editor is a store whose records can be changed outside a decision. Following a
// response, refunds, operators' commands and repairs from the books need one.
type Editor interface {
	// Renew takes a Renewal, and reports whether it found any hold of txn.Ticket.
	Renew(ctx context.Context, txn Txn) (bool, error)
	// Refund gives back charges that are final.
	Refund(ctx context.Context, refund Refund) error
	// Amend changes one record atomically.
	Amend(ctx context.Context, key Key, change Amendment) error
	// Now is the store's clock.
	Now(ctx context.Context) (time.Time, error)
	// Generation is a cheap local read. It changes when the store may have lost data:
	// before a decision reaches a server that has restarted or been replaced, and within
	// a second of one being emptied. It does not change on the first connection.
	Generation() uint64
}

// Amendment is an operator's change to a record, or a repair from the books.
type Amendment struct {
	// Reset clears the counters and frees the slots. Requests in flight can still be
	// settled, and one that is renewed takes its slot again.
	Reset bool
	// Pardon clears bans, offences and backoff.
	Pardon bool
	// BanFor, if set, bans the record's owner under any terms. An operator's ban that
	// lasts longer stays as it is, unless Pardon is set too.
	BanFor time.Duration
	// Notify records an Event of that ban.
	Notify bool

	// Counts repairs a record of counters. It has at most MaxLimits, each with another
	// limit ID. Leases that are due end first, and their reserves go back to these limits
	// alone. A repair records no event, and draws on no balance.
	Counts []Count
	// Funds repairs a balance, and makes it if it does not exist.
	Funds *Funds
}

// Count is what the books have of one limit.
//
// A counter that has less in use, reserves included, than the Slots come to now is
// replaced by them, plus the reserves in flight. One that has more is replaced only if
// its usage is still Seen, and its record has no hold within its lease. Any other is
// left alone, so a Count with only a Limit changes nothing.
type Count struct {
	Limit Limit
	// Slots come oldest first.
	Slots []Slot
	// Credit and Overage are the parts of the present period's usage that are beyond the limit's count.
	Credit, Overage int64
	// Seen is usage that was read earlier, or 0.
	Seen int64
}

// Slot counts as if Amount had been charged at a time. A negative amount counts as a refund.
type Slot struct {
	At     time.Time
	Amount int64
}

// Funds is what the books have of one balance.
type Funds struct {
	// Added is set if the balance still has SeenAdded, or does not exist. When it rises,
	// CreditExhausted can come again.
	Added, SeenAdded int64
	// A balance that has used less than Used gets that, plus the reserves in flight. One
	// that has used more gets it only if it still has SeenUsed, and no reserves.
	Used, SeenUsed int64
}

// Balance is what one account has of one kind of credit. Its record never expires.
type Balance struct {
	// Added is the sum of all deposits, less corrections and what has lapsed. It may be negative.
	Added int64
	// Used is what requests have drawn, with the reserves in flight.
	Used int64
}

// Left is negative where a settlement or a correction took more than there was.
func (b Balance) Left() int64 { return b.Added - b.Used }
