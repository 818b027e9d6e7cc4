package mysqlstore

import (
	"context"
	"strconv"
	"time"

	"github.com/plangate/plangate/store"
)

const countItems = "SELECT count(*) FROM plangate_items WHERE queue = ?"

// placeID stands for a note, a log or a queue.
func placeID(namespace, name string) []byte { return id(namespace + "\x00" + name) }

// Note implements store.Board.
func (s *Store) Note(ctx context.Context, namespace, name string) (value string, err error) {
	err = s.transact(ctx, nil, func(r *records) error {
		r.scan(&value, "SELECT value FROM plangate_notes WHERE id = ? AND expires > ?", placeID(namespace, name), r.now.UnixMilli())
		return nil
	})
	return value, err
}

// SetNote implements store.Board.
func (s *Store) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	note := placeID(namespace, name)
	return s.transact(ctx, lockOf(note), func(r *records) error {
		r.exec("REPLACE INTO plangate_notes VALUES (?, ?, ?)", note, []byte(value), r.now.Add(keep).UnixMilli())
		return nil
	})
}

// Exchange implements store.Board. A cursor is the position of the newest entry that was read.
func (s *Store) Exchange(ctx context.Context, namespace, name, cursor, entry string) (entries []string, next string, err error) {
	log := placeID(namespace, name)
	var seen, newest int
	err = s.transact(ctx, lockOf(log), func(r *records) (err error) {
		r.scan(&newest, "SELECT coalesce(max(position), 0) FROM plangate_logs WHERE log = ?", log)
		seen = newest
		if cursor != "" {
			seen, _ = strconv.Atoi(cursor) // It is one of our own.
		}
		if entry != "" {
			newest++
			r.exec("INSERT INTO plangate_logs VALUES (?, ?, ?)", log, newest, []byte(entry))
			r.exec("DELETE FROM plangate_logs WHERE log = ? AND position <= ?", log, newest-store.LogLength)
		}
		entries, err = column(r.tx.Query("SELECT entry FROM plangate_logs WHERE log = ? AND position > ? ORDER BY position", log, seen))
		return err
	})
	if err == nil && seen+len(entries) != newest {
		return nil, "", store.ErrLogGap
	}
	return entries, strconv.Itoa(newest), err
}

// Put implements store.Board.
func (s *Store) Put(ctx context.Context, namespace, name string, items []store.Item) error {
	queue := placeID(namespace, name)
	return s.transact(ctx, lockOf(queue), func(r *records) error {
		for _, item := range items {
			r.putItem(queue, item)
		}
		return nil
	})
}

func (r *records) putItem(queue []byte, item store.Item) {
	r.exec("INSERT INTO plangate_items VALUES (?, ?, ?, ?, 0) ON DUPLICATE KEY UPDATE text = VALUES(text), due = VALUES(due)",
		queue, item.ID, []byte(item.Text), r.now.Add(item.Wait).UnixMilli())
}

// Take implements store.Board.
func (s *Store) Take(ctx context.Context, namespace, name string, limit int, lease time.Duration) (items []store.Item, err error) {
	queue := placeID(namespace, name)
	err = s.transact(ctx, lockOf(queue), func(r *records) error {
		rows, err := r.tx.Query("SELECT id, text, attempts + 1 FROM plangate_items WHERE queue = ? AND due <= ? ORDER BY due LIMIT ?",
			queue, r.now.UnixMilli(), limit)
		if err != nil {
			return err
		}
		items, err = collect(rows, func(item *store.Item) error { return rows.Scan(&item.ID, &item.Text, &item.Attempts) })
		for _, item := range items {
			r.exec("UPDATE plangate_items SET due = ?, attempts = ? WHERE queue = ? AND id = ?", r.now.Add(lease).UnixMilli(), item.Attempts, queue, item.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// Delete implements store.Board.
func (s *Store) Delete(ctx context.Context, namespace, name string, ids []string) error {
	queue := placeID(namespace, name)
	return s.transact(ctx, lockOf(queue), func(r *records) error {
		for _, item := range ids {
			r.exec("DELETE FROM plangate_items WHERE queue = ? AND id = ?", queue, item)
		}
		return nil
	})
}

// Backlog implements store.Board.
func (s *Store) Backlog(ctx context.Context, namespace, name string) (backlog store.Backlog, err error) {
	queue := placeID(namespace, name)
	err = s.transact(ctx, nil, func(r *records) error {
		r.scan(&backlog.Waiting, countItems, queue)
		r.scan(&backlog.Dropped, "SELECT number FROM plangate_dropped WHERE queue = ?", queue)
		return nil
	})
	return backlog, err
}
