package books

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/plangate/plangate/store"
)

// Webhooks is the queue of notifications that wait to be posted. Its methods work
// as those of a store.Board do, but on the replicas' clocks.
type Webhooks struct{ books *Books }

const webhooksLock = "webhooks"

// Webhooks returns the queue.
func (b *Books) Webhooks() Webhooks { return Webhooks{books: b} }

// Add takes in items from the store's queue. It leaves alone those that it has already.
func (w Webhooks) Add(ctx context.Context, items []store.Item) error {
	rows := make([][]any, len(items))
	for i, item := range items {
		rows[i] = []any{item.ID, base64.StdEncoding.EncodeToString([]byte(item.Text)), time.Now().UnixMilli(), 0}
	}
	return w.books.transact(ctx, webhooksLock, func(s session) error {
		return s.insert(`INSERT INTO webhooks %s ON CONFLICT DO NOTHING`, rows)
	})
}

// Take returns up to limit items that are due, and makes them due again after the lease.
func (w Webhooks) Take(ctx context.Context, limit int, lease time.Duration) ([]store.Item, error) {
	const due = `SELECT id FROM webhooks WHERE namespace = $1 AND due <= $2 ORDER BY due LIMIT $3`
	now := time.Now()
	// Usually none is due, and then nothing has to be written.
	first, err := scalar[string](w.books.session(ctx), due, now.UnixMilli(), 1)
	if first == "" {
		return nil, err
	}
	var items []store.Item
	err = w.books.transact(ctx, webhooksLock, func(s session) (err error) {
		items, err = list(s, func(item *store.Item) []any { return []any{&item.ID, &item.Text, &item.Attempts} }, `
			UPDATE webhooks SET due = $4, attempts = attempts + 1
			WHERE namespace = $1 AND id IN (`+due+`)
			RETURNING id, event, attempts`, now.UnixMilli(), limit, now.Add(lease).UnixMilli())
		return err
	})
	if err != nil {
		return nil, err
	}
	for i := range items {
		// A damaged event reads as one that is cut short, and its sender reports that.
		text, _ := base64.StdEncoding.DecodeString(items[i].Text)
		items[i].Text = string(text)
	}
	return items, nil
}

// Postpone makes an item due after its Wait, in place of its lease.
func (w Webhooks) Postpone(ctx context.Context, item store.Item) error {
	due := time.Now().Add(item.Wait).UnixMilli()
	_, err := w.books.session(ctx).exec(`UPDATE webhooks SET due = $3 WHERE namespace = $1 AND id = $2`, item.ID, due)
	return err
}

// Delete forgets an item that was delivered or given up.
func (w Webhooks) Delete(ctx context.Context, id string) error {
	_, err := w.books.session(ctx).exec(`DELETE FROM webhooks WHERE namespace = $1 AND id = $2`, id)
	return err
}

// Waiting counts the items.
func (w Webhooks) Waiting(ctx context.Context) (int64, error) {
	return scalar[int64](w.books.session(ctx), `SELECT count(*) FROM webhooks WHERE namespace = $1`)
}
