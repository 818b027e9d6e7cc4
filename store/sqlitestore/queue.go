package sqlitestore

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/plangate/plangate/store"
)

// Triggers keep the table queues counting the rows of the table items.
const (
	putItem    = "INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5, 0) ON CONFLICT DO UPDATE SET text = ?4, due = ?5"
	deleteItem = "DELETE FROM items WHERE namespace = ? AND queue = ? AND id = ?"
	listDue    = "SELECT id, text, attempts + 1 FROM items WHERE namespace = ? AND queue = ? AND due <= ? ORDER BY due, id LIMIT ?"
	leaseItem  = "UPDATE items SET due = ?, attempts = attempts + 1 WHERE namespace = ? AND queue = ? AND id = ?"
)

func (r *records) AddEvent(namespace string, item store.Item) {
	result, err := r.tx.Exec("UPDATE queues SET dropped = dropped + 1 WHERE namespace = ? AND queue = ? AND waiting >= ?",
		namespace, store.EventQueue, store.MaxBacklog)
	if err != nil {
		r.err = errors.Join(r.err, err)
		return
	}
	dropped, _ := result.RowsAffected() // SQLite always knows.
	if dropped > 0 {
		return
	}
	_, err = r.tx.Exec("INSERT INTO items VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING",
		namespace, store.EventQueue, item.ID, []byte(item.Text), r.now.UnixMilli())
	r.err = errors.Join(r.err, err)
}

func (r *records) putItem(namespace, queue string, item store.Item) {
	r.exec(putItem, namespace, queue, item.ID, []byte(item.Text), r.now.Add(item.Wait).UnixMilli())
}

// Put implements store.Board.
func (s *Store) Put(ctx context.Context, namespace, queue string, items []store.Item) error {
	return s.withRecords(ctx, s.counters, func(r *records) error {
		for _, item := range items {
			r.putItem(namespace, queue, item)
		}
		return nil
	})
}

// Take implements store.Board.
func (s *Store) Take(ctx context.Context, namespace, queue string, limit int, lease time.Duration) ([]store.Item, error) {
	var items []store.Item
	err := s.withRecords(ctx, s.counters, func(r *records) error {
		rows, err := r.statement(listDue).Query(namespace, queue, r.now.UnixMilli(), max(limit, 0))
		if err != nil {
			return err
		}
		items, err = collect(rows, func(item *store.Item) error { return rows.Scan(&item.ID, &item.Text, &item.Attempts) })
		for _, item := range items {
			r.exec(leaseItem, r.now.Add(lease).UnixMilli(), namespace, queue, item.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// Delete implements store.Board.
func (s *Store) Delete(ctx context.Context, namespace, queue string, ids []string) error {
	return s.withRecords(ctx, s.counters, func(r *records) error {
		for _, id := range ids {
			r.exec(deleteItem, namespace, queue, id)
		}
		return nil
	})
}

// Backlog implements store.Board.
func (s *Store) Backlog(ctx context.Context, namespace, queue string) (store.Backlog, error) {
	var backlog store.Backlog
	row := s.db.QueryRowContext(ctx, "SELECT waiting, dropped FROM queues WHERE namespace = ? AND queue = ?", namespace, queue)
	err := row.Scan(&backlog.Waiting, &backlog.Dropped)
	if errors.Is(err, sql.ErrNoRows) {
		return store.Backlog{}, nil
	}
	return backlog, err
}
