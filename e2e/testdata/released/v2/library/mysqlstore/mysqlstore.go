// Package mysqlstore is an example of a custom store. It locks and keeps bytes in
// MySQL or MariaDB, and leaves the arithmetic to package ledger.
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

// Store implements store.Store.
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
	for _, statement := range []string{
		"CREATE TABLE IF NOT EXISTS plangate_records (id BINARY(32) PRIMARY KEY, data LONGBLOB NOT NULL, expires BIGINT NOT NULL) ENGINE InnoDB",
		"CREATE TABLE IF NOT EXISTS plangate_locks (id INT PRIMARY KEY) ENGINE InnoDB",
		"INSERT IGNORE INTO plangate_locks VALUES " + strings.Join(locks, ","),
	} {
		_, err := db.ExecContext(ctx, statement)
		if err != nil {
			return nil, err
		}
	}
	return &Store{db, clock}, nil
}

// Decide implements store.Store.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (outcome store.Outcome, err error) {
	err = s.transact(ctx, locksOf(txn.Charges), func(r *records, now time.Time) (err error) {
		outcome, err = ledger.Decide(r, now, txn)
		return err
	})
	return outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (settled bool, err error) {
	err = s.transact(ctx, locksOf(txn.Charges), func(r *records, now time.Time) (err error) {
		settled, err = ledger.Settle(r, now, txn)
		return err
	})
	return settled, err
}

// Refund implements store.Refunder.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	return s.transact(ctx, locksOf(refund.Charges), func(r *records, now time.Time) error {
		return ledger.Refund(r, now, refund)
	})
}

// Sweep deletes the records that have expired. Call it now and then.
func (s *Store) Sweep(ctx context.Context) error {
	for lock := range 256 {
		err := s.transact(ctx, []any{lock}, func(r *records, now time.Time) error {
			last := append([]byte{byte(lock)}, strings.Repeat("\xff", sha256.Size-1)...)
			_, err := r.tx.Exec("DELETE FROM plangate_records WHERE id BETWEEN ? AND ? AND expires <= ?", []byte{byte(lock)}, last, now.UnixMilli())
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close implements store.Store.
func (s *Store) Close() error { return nil }

func id(key store.Key) []byte {
	sum := sha256.Sum256([]byte(key.Name))
	return sum[:]
}

func locksOf(charges []store.Charge) (locks []any) {
	for _, charge := range charges {
		for _, key := range charge.Keys() {
			if key.Name != "" {
				locks = append(locks, id(key)[0])
			}
		}
	}
	return locks
}

// transact takes its locks in order, so that two transactions cannot deadlock,
// and reads the clock only then, so that no record sees time run backwards.
func (s *Store) transact(ctx context.Context, locks []any, use func(*records, time.Time) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // This does nothing after Commit.
	_, err = tx.ExecContext(ctx, "SELECT id FROM plangate_locks WHERE id IN (-1"+strings.Repeat(",?", len(locks))+") ORDER BY id FOR UPDATE", locks...)
	if err != nil {
		return err
	}
	now, err := s.now(tx)
	if err != nil {
		return err
	}
	r := &records{tx: tx}
	err = use(r, now)
	if err != nil || r.err != nil {
		return errors.Join(err, r.err)
	}
	return tx.Commit()
}

func (s *Store) now(tx *sql.Tx) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	var micros int64
	err := tx.QueryRow("SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))").Scan(&micros)
	return time.UnixMicro(micros), err
}

// records is a transaction's ledger.Records. Its first error undoes it all.
type records struct {
	tx  *sql.Tx
	err error
}

func (r *records) Get(key store.Key) (data []byte) {
	if r.err != nil {
		return nil
	}
	err := r.tx.QueryRow("SELECT data FROM plangate_records WHERE id = ?", id(key)).Scan(&data)
	if !errors.Is(err, sql.ErrNoRows) {
		r.err = err
	}
	return data
}

func (r *records) Put(key store.Key, data []byte, expires time.Time) {
	switch {
	case r.err != nil:
	case data == nil:
		_, r.err = r.tx.Exec("DELETE FROM plangate_records WHERE id = ?", id(key))
	default:
		_, r.err = r.tx.Exec("INSERT INTO plangate_records VALUES (?, ?, ?) ON DUPLICATE KEY UPDATE data = VALUES(data), expires = VALUES(expires)",
			id(key), data, expires.UnixMilli())
	}
}
