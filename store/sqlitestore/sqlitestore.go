// Package sqlitestore keeps counters, bans and keys in one SQLite file, for one
// machine with no server. What it has acknowledged survives a killed process;
// keys also survive a loss of power.
package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	_ "modernc.org/sqlite" // The driver.

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// migrations take the schema from each version to the next. The file's
// user_version counts those that it has had.
var migrations = []string{`
	CREATE TABLE records (name TEXT PRIMARY KEY, data BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
	CREATE TABLE notes (name TEXT PRIMARY KEY, data TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
	CREATE TABLE entries (namespace TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (namespace, name)) WITHOUT ROWID;
	CREATE TABLE events (namespace TEXT, position INTEGER, event TEXT NOT NULL, PRIMARY KEY (namespace, position)) WITHOUT ROWID;`,
}

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// Clock replaces time.Now.
	Clock func() time.Time
}

// Store is a store.Store, store.Inspector and store.Vault in SQLite.
type Store struct {
	clock func() time.Time
	// SQLite has one writer at a time. counters commits without waiting for the
	// disk; db waits, and also serves the reads.
	counters, db     *sql.DB
	get, put, remove *sql.Stmt
	// writing queues this process's writers, which SQLite would make poll.
	writing sync.Mutex
	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

// Open opens a file, and makes it if it is absent.
func Open(path string, options Options) (*Store, error) {
	if path == "" {
		return nil, errors.New("write sqlite:PATH, with the path of a file")
	}
	// SQLite would let everyone read the file.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	s := &Store{clock: options.Clock}
	if s.clock == nil {
		s.clock = time.Now
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if err := s.connect(ctx, path); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), s.Close())
	}
	s.sweeper.Go(func() { s.sweepUntil(ctx) })
	return s, nil
}

func (s *Store) connect(ctx context.Context, path string) error {
	path, err := filepath.Abs(path)
	dsn := (&url.URL{Scheme: "file", Path: path}).String() + "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=synchronous"
	// Neither can fail, as the driver is registered.
	s.counters, _ = sql.Open("sqlite", dsn+"(NORMAL)")
	s.db, _ = sql.Open("sqlite", dsn+"(FULL)")
	s.db.SetMaxOpenConns(4)
	s.db.SetMaxIdleConns(4)
	if err == nil {
		err = s.transact(ctx, s.db, migrate)
	}
	for stmt, query := range map[**sql.Stmt]string{
		&s.get:    "SELECT data FROM records WHERE name = ?",
		&s.put:    "INSERT OR REPLACE INTO records VALUES (?, ?, ?)",
		&s.remove: "DELETE FROM records WHERE name = ?",
	} {
		if err == nil {
			*stmt, err = s.counters.PrepareContext(ctx, query)
		}
	}
	return err
}

func migrate(tx *sql.Tx) error {
	var version int
	if err := tx.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > len(migrations) || version < 0 {
		return fmt.Errorf("its schema has version %d, from a later plangate; this one reads up to %d", version, len(migrations))
	}
	for ; version < len(migrations); version++ {
		if _, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d", migrations[version], version+1)); err != nil {
			return err
		}
	}
	return nil
}

// transact commits what change did, unless it fails. Once begun it ignores ctx,
// so that the caller learns what was written.
func (s *Store) transact(ctx context.Context, db *sql.DB, change func(*sql.Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// Decide implements store.Store.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (outcome store.Outcome, err error) {
	err = s.withRecords(ctx, func(r ledger.Records) (err error) {
		outcome, err = ledger.Decide(r, s.clock(), txn)
		return err
	})
	return outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (settled bool, err error) {
	err = s.withRecords(ctx, func(r ledger.Records) (err error) {
		settled, err = ledger.Settle(r, s.clock(), txn)
		return err
	})
	return settled, err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.stop()
	s.sweeper.Wait()
	return errors.Join(s.counters.Close(), s.db.Close())
}

// Refund implements store.Refunder.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	_, err := s.Settle(ctx, store.Txn{Charges: refund.Charges, Refund: true, ChargedAt: refund.ChargedAt})
	return err
}
