package store

import "time"

// Notify asks for events about a record: its bans, the end of its credit, and
// these shares of its limits.
type Notify struct {
	// At has at most MaxShares percentages from 1 to MaxShare, in rising order. They
	// apply to enforced limits of NotifyFrom or longer, and count no reserve in flight.
	At []int `json:"at,omitempty"`
}

// The bounds of a Notify.
const (
	MaxShares  = 10
	MaxShare   = 1000
	NotifyFrom = time.Hour
)

// EventKind is what happened to a record.
type EventKind uint8

// The kinds of event. Their numbers are part of the stored format.
const (
	// ShareReached comes once a period for each limit and share.
	ShareReached EventKind = iota + 1
	// CreditExhausted comes when a balance is used up, or proves too small for a request
	// with at most half of it left since the last deposit. It comes again only
	// after a deposit, or once nine tenths of what was then left have gone too.
	CreditExhausted
	// BanStarted is for a ban that was earned, or given by an operator.
	BanStarted
)

// Event is recorded in the same atomic step as the change that it tells of.
type Event struct {
	// ID is the same in every delivery of the event.
	ID   string
	Kind EventKind
	At   time.Time
	// Record is the name of the counter's record, or for a ban the offender's.
	Record string
	// Label is the charge's.
	Label string
	// Limit is the limit's Name. It is empty for a ban.
	Limit string
	// Share is the percentage that was reached, and Capacity the limit's.
	Share    int
	Capacity int64
	// Amount is what is used of the limit, or for CreditExhausted what is left of the balance.
	Amount int64
	// Until is when the share can be reported again, or when the ban ends.
	Until time.Time
}

// EventQueue is the queue of a Board in which events arrive, within about a second of
// their cause. ledger.DecodeEvent reads their Text.
const EventQueue = "events"

// MaxBacklog is the most events that wait in one namespace. Further ones are
// dropped, and counted.
const MaxBacklog = 100_000
