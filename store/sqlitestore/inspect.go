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

// Amend implements store.Inspector.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.withRecords(ctx, s.counters, func(r *records) error {
		// If a ban is left, writing the record lists it again.
		_, err := r.tx.Exec("DELETE FROM bans WHERE name = ?", key.Name)
		if err != nil {
			return err
		}
		return ledger.Amend(r, r.now, key, change)
	})
}

// Now implements store.Inspector.
func (s *Store) Now(context.Context) (time.Time, error) { return s.clock(), nil }

// nameRange gives the bounds, from <= name < to, of the names that start with
// prefix and sort after after.
func nameRange(prefix, after string) (from, to string) {
	return max(prefix, after+"\x00"), prefix + "\xff"
}

// Each implements store.Inspector.
func (s *Store) Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	const query = `SELECT name, data FROM records WHERE name >= ? AND name < ?
		AND instr(substr(name, length(?) + 1), ?) > 0 ORDER BY name LIMIT ?`
	after := ""
	for {
		from, to := nameRange(prefix, after)
		page, err := s.pairs(ctx, query, from, to, prefix, infix, pageSize)
		if err != nil {
			return err
		}
		for _, record := range page {
			after = record[0]
			err = visit(record[0], []byte(record[1]))
			if err != nil {
				return err
			}
		}
		if len(page) < pageSize {
			return nil
		}
	}
}

// Names implements store.Lister.
func (s *Store) Names(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	from, to := nameRange(prefix, after)
	return s.column(ctx, "SELECT name FROM records WHERE name >= ? AND name < ? ORDER BY name LIMIT ?", from, to, max(limit, 0))
}

// Banned implements store.Lister.
func (s *Store) Banned(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	from, to := nameRange(prefix, after)
	return s.column(ctx, "SELECT name FROM bans WHERE name >= ? AND name < ? AND until > ? ORDER BY name LIMIT ?",
		from, to, s.clock().UnixMilli(), max(limit, 0))
}

// Read implements store.Lister.
func (s *Store) Read(ctx context.Context, names []string) ([][]byte, error) {
	get := s.prepared[s.db][getRecord]
	records := make([][]byte, len(names))
	for i, name := range names {
		err := get.QueryRowContext(ctx, name).Scan(&records[i])
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
	}
	return records, nil
}
