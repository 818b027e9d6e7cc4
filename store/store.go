// Package store defines where plangate counts. A Store makes the whole
// decision for one request atomically, on its own clock, so replicas that share
// one never admit more than a limit allows.
//
// The implementations are in memstore, redisstore and sqlitestore. To write
// another, build on package ledger and run package storetest.
package store

import "context"

// Store keeps counters, holds and penalties. It is safe for concurrent use.
//
// A store may also be an Editor, a Lister and a Board, and with all three it serves
// the whole product. As finds them, also through wrappers.
type Store interface {
	// Decide makes all of the charges or none. After an error they may have
	// been made, so the caller must not send them again. It also takes a Peek and Offences.
	Decide(ctx context.Context, txn Txn) (Outcome, error)

	// Settle takes a Settlement: it ends the holds of txn.Ticket, and replaces what
	// each reserved with its charge's Cost. It reports whether it found any. Settling
	// a ticket twice changes nothing, so after an error it is safe to send again.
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
