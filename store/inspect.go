package store

import (
	"context"
	"time"
)

// Inspector is a store whose records an operator can list and change.
type Inspector interface {
	// Each visits the records whose names start with prefix and have infix after
	// it, in no order, and stops at visit's first error. It may visit one twice.
	// Package ledger reads the data. It may scan the whole store; a Lister does not.
	Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error
	// Amend changes one record atomically.
	Amend(ctx context.Context, key Key, change Amendment) error
	// Now is the store's clock.
	Now(ctx context.Context) (time.Time, error)
}

// Amendment is an operator's change to a record.
type Amendment struct {
	// Reset clears the counters and frees the slots. Requests in flight can still be
	// settled, and one that is renewed takes its slot again.
	Reset bool
	// Pardon clears bans, offences and backoff.
	Pardon bool
	// BanFor, if set, bans the record's owner under any terms. An operator's ban that
	// lasts longer stays as it is, unless Pardon is set too.
	BanFor time.Duration
	// Notify records an Event of that ban in the Outbox.
	Notify bool
}
