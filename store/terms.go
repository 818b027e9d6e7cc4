package store

import "time"

const (
	// MaxLimits is the most limits in one Terms.
	MaxLimits = 32
	// MaxHolds is the most requests that one record keeps in flight. It is the
	// concurrency limit of terms that state none.
	MaxHolds = 10_000
	// SettleWithin is how long a hold can be settled, if its lease is shorter.
	SettleWithin = time.Hour
	// BanMemory is how long after its end a ban makes the next one longer.
	BanMemory = 24 * time.Hour
	// MaxBanLengths is the most lengths in one Ban.
	MaxBanLengths = 32
)

// Terms are the limits and penalties of one plan or rule. Stores tell terms
// apart by pointer, so they must not change once used.
type Terms struct {
	// Limits each have a different ID.
	Limits []Limit
	// Concurrent is the most holds within their lease; 0 means MaxHolds.
	Concurrent int
	// ShadowConcurrent reports a full house, but admits.
	ShadowConcurrent bool
	// Lease is how long an unsettled hold takes a concurrency slot.
	Lease time.Duration
	Ban   Ban
	// MaxBackoff turns backoff on, and is the longest wait that it imposes.
	MaxBackoff time.Duration
}

// Ban refuses a caller who offended After times Within a span. The zero value
// bans nobody.
type Ban struct {
	After  int64
	Within time.Duration
	// For has the lengths of the first and later bans; the last one repeats.
	For []time.Duration
}

// Punishes reports whether offences have a consequence.
func (t *Terms) Punishes() bool { return t.Ban.After > 0 || t.MaxBackoff > 0 }

// Slots is the most holds within their lease.
func (t *Terms) Slots() int {
	if t.Concurrent == 0 {
		return MaxHolds
	}
	return t.Concurrent
}
