package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store/breaker"
)

var errStalled = errors.New("the SQLite file is locked, or its disk does not answer; nothing was written")

// transact commits what change did, unless it fails. Once begun it ignores ctx,
// so that the caller learns what was written.
func (s *Store) transact(ctx context.Context, db *sql.DB, change func(*sql.Tx) error) error {
	isTrial, err := s.breaker.Allow()
	if err != nil {
		return err
	}
	if isTrial {
		defer s.breaker.EndTrial()
	}
	err = s.takeTurn(ctx, db)
	if err != nil {
		return err
	}
	defer func() { <-s.turn }()

	// This waits for any other process that has locked the file.
	tx, err := db.Begin()
	s.breaker.Report(err)
	if err != nil {
		return err
	}
	// This frees the file after a failure or a panic, and does nothing after a commit.
	defer func() { _ = tx.Rollback() }()
	err = change(tx)
	if err != nil {
		return err
	}
	err = tx.Commit()
	if err == nil {
		s.lastCommit.Store(time.Now().UnixNano())
	}
	return err
}

// takeTurn waits until this process has no other writer.
func (s *Store) takeTurn(ctx context.Context, db *sql.DB) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	default:
	}
	patience := s.timeout
	if db == s.db {
		patience = max(patience, patientTimeout)
	}
	select {
	case s.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
	}
	sinceCommit := time.Since(time.Unix(0, s.lastCommit.Load()))
	if sinceCommit < patience/2 {
		// The file takes writes, but there are more than it can take.
		return breaker.ErrOverloaded
	}
	s.breaker.Report(errStalled)
	return errStalled
}

// column runs a query that has one column.
func (s *Store) column(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return collect(rows, func(value *string) error { return rows.Scan(value) })
}

// collect reads each row with scan, and closes the rows.
func collect[T any](rows *sql.Rows, scan func(*T) error) ([]T, error) {
	defer rows.Close()
	var items []T
	for rows.Next() {
		var item T
		err := scan(&item)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}
