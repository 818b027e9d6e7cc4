package upgrade

import (
	"context"
	"database/sql"
	"time"

	"github.com/plangate/plangate/internal/sqlitefile"
	"github.com/plangate/plangate/store/sqlitestore"
)

// lockTimeout is how long the mark waits for another writer of the file.
const lockTimeout = 5 * time.Second

// FromSQLite returns a namespace of the SQLite store that is open at a path.
func FromSQLite(s *sqlitestore.Store, path, namespace string) (*Source, error) {
	file, err := sqlitefile.Create(path)
	if err != nil {
		return nil, err
	}
	return &Source{namespace: namespace, store: s, rest: inSQLite{db: file.Durable(lockTimeout), namespace: namespace}}, nil
}

// inSQLite keeps the mark in the table entries, under the name "books". No key has such an ID.
type inSQLite struct {
	db        *sql.DB
	namespace string
}

func (s inSQLite) mark(ctx context.Context, id string) (string, error) {
	if id != "" {
		_, err := s.db.ExecContext(ctx, `INSERT INTO entries VALUES (?, 'books', ?) ON CONFLICT DO NOTHING`, s.namespace, id)
		if err != nil {
			return "", err
		}
	}
	_, ids, err := s.pairs(ctx, `SELECT name, value FROM entries WHERE namespace = ? AND name = 'books'`, s.namespace)
	return last(ids), err
}

func (s inSQLite) hasEntries(ctx context.Context) (has bool, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM entries WHERE namespace = ? AND name <> 'books')`, s.namespace).Scan(&has)
	return has, err
}

func (s inSQLite) entries(ctx context.Context, after string) (namesAndTexts []string, next string, err error) {
	names, texts, err := s.pairs(ctx, `SELECT name, value FROM entries WHERE namespace = ? AND name > ? AND name <> 'books' ORDER BY name LIMIT ?`,
		s.namespace, after, pageSize)
	for i, name := range names {
		namesAndTexts = append(namesAndTexts, name, texts[i])
	}
	return namesAndTexts, last(names), err
}

func (s inSQLite) auditLines(ctx context.Context, after string) (texts []string, next string, err error) {
	ids, texts, err := s.pairs(ctx, `SELECT id, text FROM journal WHERE namespace = ? AND id > ? ORDER BY id LIMIT ?`, s.namespace, after, pageSize)
	return texts, last(ids), err
}

func (s inSQLite) members(ctx context.Context, record, after, before string) ([]string, error) {
	_, members, err := s.pairs(ctx, `SELECT name, member FROM members WHERE name = ? AND member > ? AND member < ? ORDER BY member LIMIT ?`,
		record, []byte(after), []byte(before), pageSize)
	return members, err
}

func (s inSQLite) close() error { return s.db.Close() }

// pairs returns the two columns of a query.
func (s inSQLite) pairs(ctx context.Context, query string, args ...any) (firsts, seconds []string, err error) {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var first, second string
		err = rows.Scan(&first, &second)
		if err != nil {
			return nil, nil, err
		}
		firsts = append(firsts, first)
		seconds = append(seconds, second)
	}
	return firsts, seconds, rows.Err()
}

func last(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[len(texts)-1]
}
