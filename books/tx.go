package books

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
)

// session runs statements, in a transaction or each by itself. In every statement
// $1 is the namespace, so the arguments that a caller gives start at $2.
type session struct {
	ctx context.Context
	// conn is a *sql.DB or a *sql.Tx.
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	kind      Kind
	namespace string
}

// session returns one that runs each statement by itself.
func (b *Books) session(ctx context.Context) session {
	return session{ctx: ctx, conn: b.database.Main, kind: b.database.Kind, namespace: b.namespace}
}

// transact makes all of a change or none. Changes under one lock run one after another,
// on all replicas. After an error from the commit, the change may have been made.
//
// The change must use only the session that it is given: books in memory have one connection.
func (b *Books) transact(ctx context.Context, lock string, change func(session) error) error {
	return b.transactOn(ctx, b.database.Main, lock, change)
}

func (b *Books) transactOn(ctx context.Context, db *sql.DB, lock string, change func(session) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return failure(err)
	}
	defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
	s := b.session(ctx)
	s.conn = tx
	if s.kind == PostgreSQL {
		// A replica that freezes or vanishes must not keep the lock from the others.
		_, err = tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '3s'`)
		if err != nil {
			return failure(err)
		}
	}
	_, err = s.advance(lock, 0)
	if err != nil {
		return err
	}
	err = change(s)
	if err != nil {
		return err
	}
	return failure(tx.Commit())
}

// snapshot reads the books as they stood at one moment. It holds up no writer.
func (b *Books) snapshot(ctx context.Context, read func(session) error) error {
	tx, err := b.database.Main.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return failure(err)
	}
	defer func() { _ = tx.Rollback() }() // It has changed nothing.
	s := b.session(ctx)
	s.conn = tx
	return read(s)
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the books: %w", err)
}

// advance adds to the number that a lock keeps, and returns the sum. As it also takes
// the lock, numbers that are drawn this way are committed in their order.
func (s session) advance(lock string, by int64) (int64, error) {
	return scalar[int64](s, `
		INSERT INTO locks VALUES ($1, $2, $3)
		ON CONFLICT (namespace, name) DO UPDATE SET number = locks.number + $3
		RETURNING number`, lock, by)
}

// exec returns the number of rows that a statement changed.
func (s session) exec(statement string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(s.ctx, statement, slices.Insert(args, 0, any(s.namespace))...)
	if err != nil {
		return 0, failure(err)
	}
	return result.RowsAffected()
}

// list returns the rows of a query. columns points to where each column of a row goes.
func list[Row any](s session, columns func(*Row) []any, query string, args ...any) ([]Row, error) {
	rows, err := s.conn.QueryContext(s.ctx, query, slices.Insert(args, 0, any(s.namespace))...)
	if err != nil {
		return nil, failure(err)
	}
	defer rows.Close()
	var all []Row
	for rows.Next() {
		var row Row
		err = rows.Scan(columns(&row)...)
		if err != nil {
			return nil, failure(err)
		}
		all = append(all, row)
	}
	return all, failure(rows.Err())
}

// scalar returns the first value of a query with one column, or zero if it has no row.
func scalar[Value any](s session, query string, args ...any) (first Value, err error) {
	values, err := list(s, func(value *Value) []any { return []any{value} }, query, args...)
	if len(values) > 0 {
		first = values[0]
	}
	return first, err
}
