// Package sqlitestore keeps counters, holds and bans in one SQLite file, for one machine
// with no server. What it has acknowledged survives a killed process.
package sqlitestore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/internal/sqlitefile"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/internal/lapses"
	"github.com/plangate/plangate/store/internal/uses"
	"github.com/plangate/plangate/store/ledger"
)

// DefaultTimeout lets a call wait its turn and then wait for the file, within
// Envoy's timeout in the generated config.
const DefaultTimeout = 750 * time.Millisecond

// patientTimeout is how long a migration or a restore waits for the file.
const patientTimeout = 5 * time.Second

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// Timeout bounds a decision's wait for a file that another process has locked,
	// and also its wait for a turn.
	Timeout time.Duration
	// Clock replaces time.Now.
	Clock func() time.Time
}

// Store is a store.Store in SQLite, with all of the optional parts.
type Store struct {
	clock   func() time.Time
	timeout time.Duration
	// counters commits without waiting for the disk. db waits, and also serves the reads.
	counters, db *sql.DB
	// prepared has the statements of recordQueries, for each of the two.
	prepared map[*sql.DB]map[string]*sql.Stmt

	// SQLite has one writer at a time, and would make the others poll. So this
	// process's writers take turns, by putting a value into turn.
	turn chan struct{}
	// lastCommit is when a turn last ended well, in Unix nanoseconds.
	lastCommit atomic.Int64
	breaker    breaker.Breaker

	lapses  *lapses.Watcher
	uses    uses.Log
	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

// Open opens a file, and makes it if it is absent.
func Open(path string, options Options) (*Store, error) {
	file, err := sqlitefile.Create(path)
	if err != nil {
		return nil, err
	}
	s := &Store{clock: options.Clock, timeout: cmp.Or(options.Timeout, DefaultTimeout), turn: make(chan struct{}, 1)}
	if s.clock == nil {
		s.clock = time.Now
		s.lapses = lapses.NewWatcher(s)
	}
	s.counters = file.Quick(s.timeout)
	s.db = file.Durable(patientTimeout)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	err = s.prepare(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	s.sweeper.Go(func() { panics.Restart(ctx, s.sweepUntil) })
	return s, nil
}

// prepare brings the schema up to date, and compiles the statements of decisions.
func (s *Store) prepare(ctx context.Context) error {
	err := s.transact(ctx, s.db, migrate)
	if err != nil {
		return err
	}
	s.prepared = map[*sql.DB]map[string]*sql.Stmt{s.counters: {}, s.db: {}}
	for db, statements := range s.prepared {
		for _, query := range recordQueries {
			statements[query], err = db.PrepareContext(ctx, query)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Decide implements store.Store.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (outcome store.Outcome, err error) {
	err = s.withRecords(ctx, s.counters, func(r *records) (err error) {
		outcome, err = ledger.Decide(r, r.now, txn)
		if outcome.Verdict == store.Admitted && txn.Item != nil {
			r.putItem(txn.Item.Namespace, txn.Item.Queue, txn.Item.Item)
		}
		return err
	})
	if err == nil && outcome.Verdict == store.Admitted {
		s.lapses.Note(txn)
	}
	s.uses.Note(txn, outcome)
	return outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (found bool, err error) {
	err = s.withRecords(ctx, s.counters, func(r *records) (err error) {
		found, err = ledger.Settle(r, r.now, txn)
		return err
	})
	return found, err
}

// Renew implements store.Editor.
func (s *Store) Renew(ctx context.Context, txn store.Txn) (found bool, err error) {
	err = s.withRecords(ctx, s.counters, func(r *records) (err error) {
		found, err = ledger.Renew(r, r.now, txn)
		return err
	})
	return found, err
}

// Refund implements store.Editor.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	return s.withRecords(ctx, s.counters, func(r *records) error { return ledger.Refund(r, r.now, refund) })
}

// Amend implements store.Editor.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.withRecords(ctx, s.counters, func(r *records) error {
		if change.Pardon {
			// If a ban is left, writing the record lists it again.
			_, r.err = r.tx.Exec("DELETE FROM bans WHERE name = ?", key.Name)
		}
		return ledger.Amend(r, r.now, key, change)
	})
}

// Now implements store.Editor.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }

// Generation implements store.Editor. It never changes, as the file loses nothing while it is open.
func (s *Store) Generation() uint64 { return 0 }

// Close implements store.Store.
func (s *Store) Close() error {
	s.stop()
	s.lapses.Close()
	s.sweeper.Wait()
	return errors.Join(s.counters.Close(), s.db.Close())
}
