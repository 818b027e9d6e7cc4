package sqlitestore

import (
	"cmp"
	"context"
	"database/sql"

	"github.com/plangate/plangate/store"
)

// afterEveryID sorts after all ASCII text.
const afterEveryID = "\u00ff"

// AppendLine implements store.Journal.
func (s *Store) AppendLine(ctx context.Context, namespace string, line store.Line) error {
	return s.transact(ctx, s.db, func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT OR IGNORE INTO journal VALUES (?, ?, ?, ?)", namespace, line.ID, line.Subject, line.Text)
		return err
	})
}

// Lines implements store.Journal.
func (s *Store) Lines(ctx context.Context, namespace, subject, before string, limit int) ([]store.Line, error) {
	query := "SELECT id, subject, text FROM journal WHERE namespace = ?1 AND id < ?2 AND ?3 = '' ORDER BY id DESC LIMIT ?4"
	if subject != "" {
		query = `SELECT id, subject, text FROM journal INDEXED BY journal_by_subject
			WHERE namespace = ?1 AND id < ?2 AND subject = ?3 ORDER BY id DESC LIMIT ?4`
	}
	rows, err := s.db.QueryContext(ctx, query, namespace, cmp.Or(before, afterEveryID), subject, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var lines []store.Line
	for rows.Next() {
		var line store.Line
		err = rows.Scan(&line.ID, &line.Subject, &line.Text)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, rows.Err()
}

// DropLines implements store.Journal.
func (s *Store) DropLines(ctx context.Context, namespace, before string) error {
	return s.transact(ctx, s.db, func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM journal WHERE namespace = ? AND id < ?", namespace, before)
		return err
	})
}
