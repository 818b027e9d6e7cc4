package store

import (
	"slices"
	"time"
)

const (
	// MaxLimits is the most limits in one Terms.
	MaxLimits = 32
	// MaxHolds is the most requests that one record keeps in flight. It is the
	// concurrency limit of terms that state none.
	MaxHolds = 100_000
	// FollowedLease is how long a short lease lasts without a Renewal.
	FollowedLease = 3 * time.Second
	// SettleWithin is how long a hold can be settled after its lease has lapsed.
	SettleWithin = time.Hour
	// BanMemory is how long after its end a ban makes the next one longer.
	BanMemory = 24 * time.Hour
	// MaxBanLengths is the most lengths in one Ban.
	MaxBanLengths = 32
)

// Terms are the limits and penalties of one plan or rule. They must not change
// while a call to a store uses them.
type Terms struct {
	// Limits each have a different ID. At most one has a Beyond.
	Limits []Limit
	// Concurrent is the most holds within their lease; 0 means MaxHolds.
	Concurrent int
	// ShadowConcurrent reports that no slot is free, but admits.
	ShadowConcurrent bool
	// Lease is how long a LongLease lasts.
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

// Beyond is that of the one limit which goes beyond its count, or else BeyondRefuse.
func (t *Terms) Beyond() Beyond {
	for i := range t.Limits {
		if t.Limits[i].Beyond != BeyondRefuse {
			return t.Limits[i].Beyond
		}
	}
	return BeyondRefuse
}

// Slots is the most holds within their lease.
func (t *Terms) Slots() int {
	if t.Concurrent == 0 {
		return MaxHolds
	}
	return t.Concurrent
}

// Equal reports whether two terms say the same.
func (t *Terms) Equal(other *Terms) bool {
	return slices.Equal(t.Limits, other.Limits) &&
		t.Concurrent == other.Concurrent && t.ShadowConcurrent == other.ShadowConcurrent && t.Lease == other.Lease &&
		t.Ban.After == other.Ban.After && t.Ban.Within == other.Ban.Within && slices.Equal(t.Ban.For, other.Ban.For) &&
		t.MaxBackoff == other.MaxBackoff
}

// Clone returns a copy that shares no slice with t.
func (t *Terms) Clone() *Terms {
	clone := *t
	clone.Limits = slices.Clone(t.Limits)
	clone.Ban.For = slices.Clone(t.Ban.For)
	return &clone
}
