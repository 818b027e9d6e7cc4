package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

// Note implements store.Board.
func (s *Store) Note(ctx context.Context, namespace, name string) (string, error) {
	found, err := s.column(ctx, "SELECT data FROM notes WHERE name = ? AND expires > ?", namespace+":"+name, s.clock().UnixMilli())
	if len(found) == 0 {
		return "", err
	}
	return found[0], err
}

// SetNote implements store.Board.
func (s *Store) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	return s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", namespace+":"+name, value, s.clock().Add(keep).UnixMilli())
		return err
	})
}

// logEntry is a row of the table logs.
type logEntry struct {
	position int64
	text     string
}

// Exchange implements store.Board. A cursor is the position of the newest entry that was read.
func (s *Store) Exchange(ctx context.Context, namespace, log, cursor, entry string) (entries []string, next string, err error) {
	name := namespace + ":" + log
	seen, err := s.appendToLog(ctx, name, entry)
	if err != nil {
		return nil, "", err
	}
	if cursor != "" {
		newest := seen
		seen, err = strconv.ParseInt(cursor, 10, 64)
		if err != nil || seen > newest {
			return nil, "", store.ErrLogGap
		}
	}
	rows, err := s.db.QueryContext(ctx, "SELECT position, entry FROM logs WHERE name = ? AND position > ? ORDER BY position", name, seen)
	if err != nil {
		return nil, "", err
	}
	later, err := collect(rows, func(row *logEntry) error { return rows.Scan(&row.position, &row.text) })
	if err != nil {
		return nil, "", err
	}
	for _, row := range later {
		seen++
		if row.position != seen {
			return nil, "", store.ErrLogGap
		}
		entries = append(entries, row.text)
	}
	return entries, strconv.FormatInt(seen, 10), nil
}

// appendToLog adds an entry, unless that is "". It returns the position that was the newest before.
func (s *Store) appendToLog(ctx context.Context, name, entry string) (before int64, err error) {
	const newest = "SELECT coalesce(max(position), 0) FROM logs WHERE name = ?"
	if entry == "" {
		err = s.db.QueryRowContext(ctx, newest, name).Scan(&before)
		return before, err
	}
	err = s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		err := tx.QueryRow(newest, name).Scan(&before)
		if err != nil {
			return err
		}
		_, added := tx.Exec("INSERT INTO logs VALUES (?, ?, ?)", name, before+1, entry)
		_, trimmed := tx.Exec("DELETE FROM logs WHERE name = ? AND position <= ?", name, before+1-store.LogLength)
		return errors.Join(added, trimmed)
	})
	return before, err
}
