// Package store defines where plangate counts. A Store makes the whole
// decision for one request atomically, on its own clock, so replicas that share
// one never admit more than a limit allows.
//
// The implementations are in memstore, redisstore and sqlitestore. To write
// another, build on package ledger and run package storetest.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Store keeps counters, holds and penalties. It is safe for concurrent use.
//
// A store may also be a Refunder, Renewer, Inspector, Lister, Creditor, Outbox,
// Archiver or Vault. As finds out, also through wrappers.
type Store interface {
	// Decide makes all of the charges or none. After an error they may have
	// been made, so the caller must not send them again.
	Decide(ctx context.Context, txn Txn) (Outcome, error)

	// Settle ends the holds of txn.Ticket, and replaces what each reserved with
	// its charge's Cost. It reports whether it found any. Settling a ticket twice
	// changes nothing, so after an error it is safe to send again.
	Settle(ctx context.Context, txn Txn) (bool, error)

	Close() error
}

// Wrapper is a Store that passes calls on to another.
type Wrapper interface {
	Unwrap() Store
}

// As returns the outermost store that is a T: s itself, or one that s wraps.
func As[T any](s Store) (T, bool) {
	for {
		if found, ok := s.(T); ok {
			return found, true
		}
		wrapper, ok := s.(Wrapper)
		if !ok {
			var none T
			return none, false
		}
		s = wrapper.Unwrap()
	}
}

// Refunder is a store that can give back charges which hold nothing.
type Refunder interface {
	// Refund takes each charge's Cost off its limits, down to 0. After an error
	// it may have done so, so the caller must not send it again.
	Refund(ctx context.Context, refund Refund) error
}

// Refund lists the charges to give back.
type Refund struct {
	Charges []Charge
	// ChargedAt is the Now of the decision that made the charges. With it, only
	// what still counts of that decision comes back. Without it, the oldest usage does.
	ChargedAt time.Time
}

// Send makes the refund in s. It fails with errors.ErrUnsupported if s is no Refunder.
func (r Refund) Send(ctx context.Context, s Store) error {
	refunder, ok := As[Refunder](s)
	if !ok {
		return fmt.Errorf("the store makes no refunds: %w", errors.ErrUnsupported)
	}
	return refunder.Refund(ctx, r)
}

// Renewer is a store that gives followed holds a short lease. Any other store
// ignores Charge.Followed and Charge.RefundUnclaimed.
type Renewer interface {
	// Renew claims the followed holds of txn.Ticket, and lets their leases run
	// for FollowedLease from now. It takes the charges as Settle does, and ignores
	// their Cost. A hold whose lease had ended takes its slot again, even if none
	// is free, and a reserve that was refunded as unclaimed is charged again.
	//
	// It reports whether it found any hold, and is safe to send again.
	Renew(ctx context.Context, txn Txn) (bool, error)
}
