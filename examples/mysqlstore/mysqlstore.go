// Package mysqlstore is an example of a custom store. It locks and keeps bytes in
// MySQL or MariaDB, and leaves the arithmetic to package ledger. This file and records.go
// make it a store.Store. Each other file adds one of the optional interfaces.
package mysqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// goesWithRecord deletes a row when its record is.
const goesWithRecord = "FOREIGN KEY (id) REFERENCES plangate_records (id) ON DELETE CASCADE"

var tables = []string{
	"locks (id INT PRIMARY KEY)",
	"records (id BINARY(32) PRIMARY KEY, data LONGBLOB NOT NULL, expires BIGINT NOT NULL)",
	"members (id BINARY(32), member VARBINARY(1024), PRIMARY KEY (id, member), " + goesWithRecord + ")",
	"names (id BINARY(32) PRIMARY KEY, name VARBINARY(2048) NOT NULL, banned_until BIGINT NOT NULL, INDEX (name), " + goesWithRecord + ")",
	"notes (id BINARY(32) PRIMARY KEY, value LONGBLOB NOT NULL, expires BIGINT NOT NULL)",
	"logs (log BINARY(32), position BIGINT, entry LONGBLOB NOT NULL, PRIMARY KEY (log, position))",
	"items (queue BINARY(32), id VARBINARY(255), text LONGBLOB NOT NULL, due BIGINT NOT NULL, attempts INT NOT NULL, PRIMARY KEY (queue, id), INDEX (queue, due))",
	"dropped (queue BINARY(32) PRIMARY KEY, number BIGINT NOT NULL)",
}

// Store is a store.Store with all of the optional parts.
type Store struct {
	db    *sql.DB
	clock func() time.Time
}

// New makes the tables if they are missing. The database stays the caller's to
// close. A nil clock stands for the server's, on which all replicas agree.
func New(ctx context.Context, db *sql.DB, clock func() time.Time) (*Store, error) {
	// A row that does not exist yet cannot be locked, so a record is guarded by
	// one of 256 fixed rows: that of the first byte of its id.
	locks := make([]string, 256)
	for i := range locks {
		locks[i] = fmt.Sprintf("(%d)", i)
	}
	var statements []string
	for _, table := range tables {
		statements = append(statements, "CREATE TABLE IF NOT EXISTS plangate_"+table+" ENGINE InnoDB")
	}
	statements = append(statements, "INSERT IGNORE INTO plangate_locks VALUES "+strings.Join(locks, ","))
	for _, statement := range statements {
		_, err := db.ExecContext(ctx, statement)
		if err != nil {
			return nil, err
		}
	}
	return &Store{db, clock}, nil
}

// Decide implements store.Store.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (outcome store.Outcome, err error) {
	err = s.transact(ctx, locksOf(txn.Charges), func(r *records) (err error) {
		outcome, err = ledger.Decide(r, r.now, txn)
		if outcome.Verdict == store.Admitted && txn.Item != nil {
			r.putItem(placeID(txn.Item.Namespace, txn.Item.Queue), txn.Item.Item)
		}
		return err
	})
	return outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (settled bool, err error) {
	err = s.transact(ctx, locksOf(txn.Charges), func(r *records) (err error) {
		settled, err = ledger.Settle(r, r.now, txn)
		return err
	})
	return settled, err
}

// Sweep deletes the records and notes that have expired. Call it now and then.
func (s *Store) Sweep(ctx context.Context) error {
	for lock := range 256 {
		err := s.transact(ctx, []any{lock}, func(r *records) error {
			first := []byte{byte(lock)}
			last := append([]byte{byte(lock)}, strings.Repeat("\xff", sha256.Size-1)...)
			for _, table := range []string{"plangate_records", "plangate_notes"} {
				r.exec("DELETE FROM "+table+" WHERE id BETWEEN ? AND ? AND expires <= ?", first, last, r.now.UnixMilli())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close implements store.Store.
func (s *Store) Close() error { return nil }

func id(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

func lockOf(id []byte) []any { return []any{id[0]} }

func locksOf(charges []store.Charge) (locks []any) {
	for _, charge := range charges {
		for _, key := range charge.Keys() {
			if key.Name != "" {
				locks = append(locks, lockOf(id(key.Name))...)
			}
		}
	}
	return locks
}

// transact takes its locks in order, so that two transactions cannot deadlock,
// and reads the clock only then, so that no record sees time run backwards.
func (s *Store) transact(ctx context.Context, locks []any, use func(*records) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // This does nothing after Commit.
	_, err = tx.ExecContext(ctx, "SELECT id FROM plangate_locks WHERE id IN (-1"+strings.Repeat(",?", len(locks))+") ORDER BY id FOR UPDATE", locks...)
	if err != nil {
		return err
	}
	now, err := s.now(ctx, tx)
	if err != nil {
		return err
	}
	r := &records{tx: tx, now: now}
	err = use(r)
	if err != nil || r.err != nil {
		return errors.Join(err, r.err)
	}
	return tx.Commit()
}

// connection is a *sql.DB or a *sql.Tx.
type connection interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (s *Store) now(ctx context.Context, conn connection) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	var micros int64
	err := conn.QueryRowContext(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))").Scan(&micros)
	return time.UnixMicro(micros), err
}
