package store

import (
	"context"
	"time"
)

// Inspector is a store whose records an operator can list and change.
type Inspector interface {
	// Each visits the records whose names start with prefix and have infix after
	// it, in no order, and stops at visit's first error. It may visit one twice.
	// Package ledger reads the data.
	Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error
	// Amend changes one record atomically.
	Amend(ctx context.Context, key Key, change Amendment) error
	// Now is the store's clock.
	Now(ctx context.Context) (time.Time, error)
}

// Amendment is an operator's change to a record. Requests in flight keep their slots.
type Amendment struct {
	// Reset clears the counters.
	Reset bool
	// Pardon clears bans, offences and backoff.
	Pardon bool
	// BanFor, if set, bans the record's owner under any terms.
	BanFor time.Duration
}
