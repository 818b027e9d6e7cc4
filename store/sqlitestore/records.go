package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// pageSize is how many rows one statement lists or sweeps, so that none keeps
// decisions waiting.
const pageSize = 1000

// records is a transaction's ledger.Records. Its first error undoes it all.
type records struct {
	*Store
	tx  *sql.Tx
	err error
}

func (s *Store) withRecords(ctx context.Context, use func(ledger.Records) error) error {
	return s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		r := &records{Store: s, tx: tx}
		err := use(r)
		return errors.Join(err, r.err)
	})
}

func (r *records) Get(key store.Key) (data []byte) {
	if err := r.tx.Stmt(r.get).QueryRow(key.Name).Scan(&data); !errors.Is(err, sql.ErrNoRows) {
		r.err = errors.Join(r.err, err)
	}
	return data
}

func (r *records) Put(key store.Key, data []byte, expires time.Time) {
	var err error
	if data == nil {
		_, err = r.tx.Stmt(r.remove).Exec(key.Name)
	} else {
		_, err = r.tx.Stmt(r.put).Exec(key.Name, data, expires.UnixMilli())
	}
	r.err = errors.Join(r.err, err)
}

// Amend implements store.Inspector.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.withRecords(ctx, func(r ledger.Records) error { return ledger.Amend(r, s.clock(), key, change) })
}

// Now implements store.Inspector.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }

// Each implements store.Inspector.
func (s *Store) Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	for after := ""; ; {
		page, err := s.pairs(ctx, `SELECT name, data FROM records WHERE name >= ?1 AND name < ?1 || char(0x10FFFF) AND name > ?2
			AND instr(substr(name, length(?1) + 1), ?3) > 0 ORDER BY name LIMIT ?4`, prefix, after, infix, pageSize)
		for i := 0; i < len(page) && err == nil; i++ {
			after, err = page[i][0], visit(page[i][0], []byte(page[i][1]))
		}
		if err != nil || len(page) < pageSize {
			return err
		}
	}
}

// pairs runs a query that has two columns.
func (s *Store) pairs(ctx context.Context, query string, args ...any) (pairs [][2]string, err error) {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var pair [2]string
		if err := rows.Scan(&pair[0], &pair[1]); err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, rows.Err()
}

func (s *Store) sweepUntil(ctx context.Context) {
	for {
		// A sweep that fails is tried again, and expired rows count for nothing meanwhile.
		_ = s.sweep(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
		}
	}
}

// sweep deletes expired rows. It walks the tables, as an index on the expiry
// would slow every decision.
func (s *Store) sweep(ctx context.Context) error {
	for _, table := range []string{"records", "notes"} {
		for after, now := "", s.clock().UnixMilli(); ; {
			page, err := s.pairs(ctx, "SELECT name, '' FROM "+table+" WHERE name > ? AND expires <= ? ORDER BY name LIMIT ?", after, now, pageSize)
			if err != nil {
				return err
			}
			if len(page) == 0 {
				break
			}
			after = page[len(page)-1][0]
			err = s.transact(ctx, s.counters, func(tx *sql.Tx) error {
				_, err := tx.Exec("DELETE FROM "+table+" WHERE name BETWEEN ? AND ? AND expires <= ?", page[0][0], after, now)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
