package store

import "time"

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
	// SlotsInUse counts the holds within their lease, with this request's if it
	// took one. It is set where the charge holds, or its terms have Concurrent.
	SlotsInUse int
	// Credit is the balance that is left. It is set on a peek, for a charge that is
	// paid elsewhere, and once the count of a limit with BeyondCredit is used. A reserve
	// or a settlement can make it negative.
	Credit int64
	// BalanceUnknown is set where Credit is, if the store does not have the charge's
	// balance. It counts as 0 until Funds make it, but lacking it is no offence, and no event.
	BalanceUnknown bool
	// NoFreeSlot says that no concurrency slot was free.
	NoFreeSlot bool
	// Offence says that the request was refused by the caller's own limit, which
	// is spent or has a capacity of 0. Only a spent one starts a backoff.
	Offence bool
}

// Never is the Wait of a need that would not fit even an unused limit.
const Never = 200 * Year

// Usage is the state of one limit.
type Usage struct {
	// Used includes this request if it was charged. It can exceed the capacity,
	// after a settlement or when a limit was lowered.
	Used int64
	// Beyond is the part of Used that was drawn from credit or counted as overage.
	Beyond int64
	// Prepaid is the part of Beyond that credit paid, for a limit with BeyondOverage.
	Prepaid int64
	// Reset is the time until more remains than now; 0 if nothing is used.
	Reset time.Duration
	// Wait is the time until the request's need fits; 0 if it did. A shadow
	// limit that had no room is not charged, as if it had refused.
	Wait time.Duration
	// Spent says that the need would fit an unused limit, but not this one, even
	// if every reserve that is within its lease were refunded.
	Spent bool
}

// Remaining is what is left of the limit's own capacity, without credit or overage.
func (u Usage) Remaining(limit *Limit) int64 { return max(limit.Capacity()-(u.Used-u.Beyond), 0) }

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
		standings[i].Limits = usage[:n:n]
		usage = usage[n:]
	}
	return standings
}
