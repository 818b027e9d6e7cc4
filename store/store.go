// Package store defines where plangate counts. A Store makes the whole
// decision for one request atomically, on its own clock, so replicas that share
// one never admit more than a limit allows.
//
// The implementations are in memstore and redisstore. To write another, build
// on ledger and run storetest.
package store

import (
	"context"
	"time"
)

// Store keeps counters, holds and penalties. It is safe for concurrent use.
type Store interface {
	// Decide makes all of the charges or none. After an error they may have
	// been made, so the caller must not send them again.
	Decide(ctx context.Context, txn Txn) (Outcome, error)

	// Settle ends the holds of txn.Ticket and replaces what each reserved with
	// its charge's Cost. It reports whether it found any: settling a ticket
	// twice changes nothing.
	Settle(ctx context.Context, txn Txn) (bool, error)

	Close() error
}

// MaxCharges is the most charges in one Txn.
const MaxCharges = 1000

// Txn is everything that one request asks of a store.
type Txn struct {
	// Charges each name a different Record, unless they have no Hold, no Offender
	// and no limit ID in common.
	Charges []Charge
	// Ticket names the holds of this request. It must be random.
	Ticket uint64
	// Peek gives the outcome and changes nothing.
	Peek bool
	// Refund makes Settle give back each charge's Cost, with no hold. With
	// ChargedAt, the Now of a decision, it gives back only what still counts of
	// that decision's charge; without, whatever is used.
	Refund    bool
	ChargedAt time.Time
}

// Charge is what a request owes under one plan or rule.
type Charge struct {
	// Record has the counters and holds.
	Record Key
	Terms  *Terms
	// Cost is added to each limit, and Need is the room that each must have.
	// They differ where a request reserves nothing, yet must not pass a spent
	// limit. A Need of 0 always fits.
	Cost, Need int64
	// Hold keeps the request in flight until it is settled: it takes a
	// concurrency slot, and its Cost is a reserve that Settle may replace.
	Hold bool
	// Offender is the record with the caller's bans and backoff under these
	// terms, and any ban by an operator. It may equal Record, or be zero.
	Offender Key
	// Own says that only the offender spends Record, which makes a refusal by a
	// spent limit an offence.
	Own bool
	// Alternative charges refuse only when none of them has room. Those that
	// have none are not made.
	Alternative bool
}

// Key names a record.
type Key struct {
	// Name has the record's owner between "{" and "}", as a Redis hash tag.
	Name string
	// Class is the same in every use of a name.
	Class Class
}

// Class says who can make more records like one. A store that evicts keeps the
// classes apart, so that a flood of one costs the others nothing.
type Class uint8

// The classes.
const (
	// ByAnyone is a record of an address, or of a value that a client picks.
	ByAnyone Class = iota
	// ByAccount is an account's record of a value that it picks.
	ByAccount
	// Pinned is a record of which the accounts and rules bound the number.
	Pinned
)

// Verdict is a store's answer to a Txn.
type Verdict uint8

// The verdicts. The zero value refuses.
const (
	Limited Verdict = iota
	Admitted
	Banned
)

// Outcome is a verdict and the state that it left behind.
type Outcome struct {
	Verdict Verdict
	// Now is the store's clock, to the millisecond.
	Now time.Time
	// Standings has one item for each charge, in order.
	Standings []Standing
}

// Standing is the state of one charge's terms.
type Standing struct {
	// Limits has one item for each limit, in order.
	Limits []Usage
	// Ban and Backoff are what is left of those penalties, including one that
	// this request started.
	Ban, Backoff time.Duration
	// NoFreeSlot says that no concurrency slot was free.
	NoFreeSlot bool
	// Offence says that the caller's own spent limit refused the request.
	Offence bool
}

// Never is the Wait of a need that exceeds its limit's capacity.
const Never = 200 * Year

// Usage is the state of one limit.
type Usage struct {
	// Used includes this request if it was charged. It can exceed the capacity,
	// after a settlement or when a limit was lowered.
	Used int64
	// Reset is the time until more remains than now; 0 if nothing is used.
	Reset time.Duration
	// Wait is the time until the request's need fits; 0 if it did. A shadow
	// limit that had no room is not charged, as if it had refused.
	Wait time.Duration
	// Spent says that the need would fit an unused limit, but not this one,
	// even if every reserve in flight were refunded.
	Spent bool
}

// NewStandings returns zeroed standings in the shape of the charges.
func NewStandings(charges []Charge) []Standing {
	total := 0
	for i := range charges {
		total += len(charges[i].Terms.Limits)
	}
	usage := make([]Usage, total)
	standings := make([]Standing, len(charges))
	for i := range charges {
		n := len(charges[i].Terms.Limits)
		standings[i].Limits, usage = usage[:n:n], usage[n:]
	}
	return standings
}
