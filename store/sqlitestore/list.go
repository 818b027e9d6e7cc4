package sqlitestore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// pageSize is how many rows one statement lists or sweeps, so that none keeps
// decisions waiting.
const pageSize = 1000

// nameRange gives the bounds, from <= name < to, of the names that start with
// prefix and sort after after.
func nameRange(prefix, after string) (from, to string) {
	return max(prefix, after+"\x00"), prefix + "\xff"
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

// ScanRecords implements store.Lister. A cursor is the last name of the page before.
func (s *Store) ScanRecords(ctx context.Context, prefix, cursor string, limit int) ([]store.Record, string, error) {
	from, to := nameRange(prefix, cursor)
	rows, err := s.db.QueryContext(ctx, "SELECT name, data FROM records WHERE name >= ? AND name < ? ORDER BY name LIMIT ?", from, to, limit)
	if err != nil {
		return nil, "", err
	}
	page, err := collect(rows, func(record *store.Record) error { return rows.Scan(&record.Name, &record.Data) })
	if len(page) == 0 || len(page) < limit {
		return page, "", err
	}
	return page, page[len(page)-1].Name, nil
}

// LoadRecords implements store.Lister. It returns once they are on the disk.
func (s *Store) LoadRecords(ctx context.Context, loaded []store.Record) error {
	return s.withRecords(ctx, s.db, func(r *records) error { return ledger.Load(r, r.now, loaded) })
}
