package sqlitestore

import (
	"context"
	"database/sql"
	"encoding/json"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

// Entries implements store.Vault.
func (s *Store) Entries(ctx context.Context, namespace string, names ...string) ([]string, error) {
	list, _ := json.Marshal(names) // Strings always marshal.
	pairs, err := s.pairs(ctx, `SELECT '', coalesce(entries.value, '') FROM json_each(?) AS wanted
		LEFT JOIN entries ON namespace = ? AND name = wanted.value ORDER BY wanted.key`, string(list), namespace)
	values := make([]string, len(pairs))
	for i, pair := range pairs {
		values[i] = pair[1]
	}
	return values, err
}

// ListEntries implements store.Vault.
func (s *Store) ListEntries(ctx context.Context, namespace, cursor string, limit int) (entries map[string]string, next string, err error) {
	pairs, err := s.pairs(ctx, "SELECT name, value FROM entries WHERE namespace = ? AND name > ? ORDER BY name LIMIT ?", namespace, cursor, limit)
	entries = make(map[string]string, len(pairs))
	for _, pair := range pairs {
		entries[pair[0]] = pair[1]
	}
	if len(pairs) == limit {
		next = pairs[limit-1][0]
	}
	return entries, next, err
}

// WriteEntries implements store.Vault.
func (s *Store) WriteEntries(ctx context.Context, namespace, event string, writes ...store.Write) error {
	return s.transact(ctx, s.db, func(tx *sql.Tx) error {
		insert, err := tx.Prepare("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)")
		if err != nil {
			return err
		}
		for _, w := range writes {
			var result sql.Result
			if w.Was == "" {
				result, err = insert.Exec(namespace, w.Name, w.Value)
			} else {
				result, err = tx.Exec("UPDATE entries SET value = ? WHERE namespace = ? AND name = ? AND value = ?", w.Value, namespace, w.Name, w.Was)
			}
			if err != nil {
				return err
			}
			if changed, _ := result.RowsAffected(); changed == 0 {
				return store.ErrConflict
			}
		}
		_, err = tx.Exec(`INSERT INTO events SELECT ?1, coalesce(max(position), 0) + 1, ?2 FROM events WHERE namespace = ?1;
			DELETE FROM events WHERE namespace = ?1 AND position <= (SELECT max(position) FROM events WHERE namespace = ?1) - ?3`,
			namespace, event, store.EventLogLength)
		return err
	})
}

// CheckDurable implements store.Vault. SQLite evicts nothing.
func (s *Store) CheckDurable(context.Context) error { return nil }

// Events implements store.Vault.
func (s *Store) Events(ctx context.Context, namespace, after string) (store.Events, error) {
	seen, _ := strconv.ParseInt(after, 10, 64) // "" is before the first.
	pairs, err := s.pairs(ctx, "SELECT position, event FROM events WHERE namespace = ? AND position > ? ORDER BY position", namespace, seen)
	events := store.Events{Position: after, Gap: len(pairs) > 0 && pairs[0][0] != strconv.FormatInt(seen+1, 10)}
	for _, pair := range pairs {
		events.Position = pair[0]
		events.Positions = append(events.Positions, pair[0])
		events.List = append(events.List, pair[1])
	}
	return events, err
}

// Note implements store.Vault.
func (s *Store) Note(ctx context.Context, namespace, name string) (string, error) {
	pairs, err := s.pairs(ctx, "SELECT name, data FROM notes WHERE name = ? AND expires > ?", namespace+":"+name, s.clock().UnixMilli())
	if len(pairs) == 0 {
		return "", err
	}
	return pairs[0][1], err
}

// SetNote implements store.Vault.
func (s *Store) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	return s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", namespace+":"+name, value, s.clock().Add(keep).UnixMilli())
		return err
	})
}
