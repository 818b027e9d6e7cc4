package mysqlstore

import (
	"context"
	"database/sql"
	"errors"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Names implements store.Lister.
func (s *Store) Names(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	return s.names(ctx, prefix, after, -1, limit)
}

// Banned implements store.Lister.
func (s *Store) Banned(ctx context.Context, prefix, after string, limit int) ([]string, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	return s.names(ctx, prefix, after, now.UnixMilli(), limit)
}

func (s *Store) names(ctx context.Context, prefix, after string, bannedPast int64, limit int) ([]string, error) {
	const query = "SELECT name FROM plangate_names WHERE name >= ? AND name < ? AND banned_until > ? ORDER BY name LIMIT ?"
	return column(s.db.QueryContext(ctx, query, []byte(max(prefix, after+"\x00")), []byte(prefix+"\xff"), bannedPast, limit))
}

// Read implements store.Lister.
func (s *Store) Read(ctx context.Context, names []string) ([][]byte, error) {
	found := make([][]byte, len(names))
	for i, name := range names {
		err := s.db.QueryRowContext(ctx, "SELECT data FROM plangate_records WHERE id = ?", id(name)).Scan(&found[i])
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
	}
	return found, nil
}

// ScanRecords implements store.Lister. A cursor is the last name of the page before.
func (s *Store) ScanRecords(ctx context.Context, prefix, cursor string, limit int) ([]store.Record, string, error) {
	names, err := s.Names(ctx, prefix, cursor, limit)
	if err != nil || len(names) == 0 {
		return nil, "", err
	}
	page, err := store.ReadRecords(ctx, s, names)
	return page, names[len(names)-1], err
}

// LoadRecords implements store.Lister.
func (s *Store) LoadRecords(ctx context.Context, loaded []store.Record) error {
	var locks []any
	for _, record := range loaded {
		locks = append(locks, lockOf(id(record.Name))...)
	}
	return s.transact(ctx, locks, func(r *records) error { return ledger.Load(r, r.now, loaded) })
}
