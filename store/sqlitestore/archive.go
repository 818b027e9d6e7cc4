package sqlitestore

import (
	"context"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// ScanRecords implements store.Archiver. A cursor is the last name of the page before.
func (s *Store) ScanRecords(ctx context.Context, namespace, cursor string, limit int) ([]store.Record, string, error) {
	from, to := nameRange(namespace+":{", cursor)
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

// Incarnation implements store.Archiver. Cursors here are names, which keep their meaning.
func (s *Store) Incarnation(context.Context) string { return "" }

// LoadRecords implements store.Archiver. It returns once they are on the disk.
func (s *Store) LoadRecords(ctx context.Context, loaded, members []store.Record) error {
	return s.withRecords(ctx, s.db, func(r *records) error { return ledger.Load(r, r.now, loaded, members) })
}
