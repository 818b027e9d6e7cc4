package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// Triggers keep the table backlogs counting the rows of the table outbox.

func (r *records) AddEvent(event store.Event) {
	namespace := store.Namespace(event.Record)
	result, err := r.tx.Exec("UPDATE backlogs SET dropped = dropped + 1 WHERE namespace = ? AND waiting >= ?", namespace, store.MaxBacklog)
	if err != nil {
		r.err = errors.Join(r.err, err)
		return
	}
	dropped, _ := result.RowsAffected() // SQLite always knows.
	if dropped > 0 {
		return
	}
	_, err = r.tx.Exec("INSERT INTO outbox VALUES (?, ?, ?, ?, 0) ON CONFLICT DO NOTHING",
		namespace, event.ID, ledger.EncodeEvent(event), event.At.UnixMilli())
	r.err = errors.Join(r.err, err)
}

// dueEvent is a row of the table outbox.
type dueEvent struct {
	id       string
	data     []byte
	attempts int
}

// TakeEvents implements store.Outbox.
func (s *Store) TakeEvents(ctx context.Context, namespace string, limit int, lease time.Duration) ([]store.Event, error) {
	var events []store.Event
	err := s.withRecords(ctx, s.counters, func(r *records) error {
		due, err := r.dueEvents(namespace, limit)
		if err != nil {
			return err
		}
		for _, row := range due {
			_, err = r.tx.Exec("UPDATE outbox SET due = ?, attempts = attempts + 1 WHERE namespace = ? AND id = ?",
				r.now.Add(lease).UnixMilli(), namespace, row.id)
			if err != nil {
				return err
			}
			event, unreadable := ledger.DecodeEvent(row.data)
			if unreadable == nil {
				event.Attempts = row.attempts + 1
				events = append(events, event)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

func (r *records) dueEvents(namespace string, limit int) ([]dueEvent, error) {
	rows, err := r.tx.Query("SELECT id, event, attempts FROM outbox WHERE namespace = ? AND due <= ? ORDER BY due, id LIMIT ?",
		namespace, r.now.UnixMilli(), max(limit, 0))
	if err != nil {
		return nil, err
	}
	return collect(rows, func(row *dueEvent) error { return rows.Scan(&row.id, &row.data, &row.attempts) })
}

// PostponeEvent implements store.Outbox.
func (s *Store) PostponeEvent(ctx context.Context, namespace, id string, wait time.Duration) error {
	return s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE outbox SET due = ? WHERE namespace = ? AND id = ?", s.clock().Add(wait).UnixMilli(), namespace, id)
		return err
	})
}

// DeleteEvent implements store.Outbox.
func (s *Store) DeleteEvent(ctx context.Context, namespace, id string) error {
	return s.transact(ctx, s.counters, func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM outbox WHERE namespace = ? AND id = ?", namespace, id)
		return err
	})
}

// Backlog implements store.Outbox.
func (s *Store) Backlog(ctx context.Context, namespace string) (store.Backlog, error) {
	var backlog store.Backlog
	row := s.db.QueryRowContext(ctx, "SELECT waiting, dropped FROM backlogs WHERE namespace = ?", namespace)
	err := row.Scan(&backlog.Waiting, &backlog.Dropped)
	if errors.Is(err, sql.ErrNoRows) {
		return store.Backlog{}, nil
	}
	return backlog, err
}
