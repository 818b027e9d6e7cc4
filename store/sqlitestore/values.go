package sqlitestore

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/uses"
)

// The table uses lists each account's records of the class store.ByAccount by their last use.
const (
	putUse = "INSERT OR REPLACE INTO uses SELECT name, ?2, ?3 FROM records WHERE name = ?1"
	// listExtra finds those that come after an account's latest ones.
	listExtra = "SELECT name FROM uses WHERE account = ? ORDER BY at DESC LIMIT -1 OFFSET ?"
)

func addUses(tx *sql.Tx) error {
	_, err := tx.Exec(`
		CREATE TABLE uses (name TEXT PRIMARY KEY, account TEXT NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;
		CREATE INDEX uses_by_account ON uses (account, at);
		CREATE TRIGGER used_record_deleted AFTER DELETE ON records BEGIN
			DELETE FROM uses WHERE name = old.name;
		END;`)
	return err
}

// boundValues writes down the latest uses, and drops what any account then has too many of.
func (s *Store) boundValues(ctx context.Context) error {
	for account, used := range s.uses.Take() {
		err := s.inPages(ctx, slices.Collect(maps.Keys(used)), func(r *records, name string) {
			r.exec(putUse, name, account, used[name].UnixMilli())
		})
		if err != nil {
			return err
		}
		extra, err := s.column(ctx, listExtra, account, store.MaxAccountValues)
		if err != nil {
			return err
		}
		err = s.inPages(ctx, extra, func(r *records, name string) {
			if uses.MayDrop(r.Get(store.Key{Name: name}), r.now) {
				r.exec(deleteRecord, name)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// inPages changes some records in short transactions, so that none keeps decisions waiting.
func (s *Store) inPages(ctx context.Context, names []string, change func(r *records, name string)) error {
	for page := range slices.Chunk(names, pageSize) {
		err := s.withRecords(ctx, s.counters, func(r *records) error {
			for _, name := range page {
				change(r, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
