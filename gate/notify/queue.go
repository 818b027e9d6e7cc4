package notify

import (
	"context"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// movedAtOnce is the most events that one transaction takes into the books.
const movedAtOnce = 500

// queue is where events wait until they are delivered: books.Webhooks, or a storeQueue.
type queue interface {
	Take(ctx context.Context, limit int, lease time.Duration) ([]store.Item, error)
	Postpone(ctx context.Context, item store.Item) error
	Delete(ctx context.Context, id string) error
}

// storeQueue is a namespace's store.EventQueue.
type storeQueue struct {
	board     store.Board
	namespace string
}

func (q storeQueue) Take(ctx context.Context, limit int, lease time.Duration) ([]store.Item, error) {
	return q.board.Take(ctx, q.namespace, store.EventQueue, limit, lease)
}

func (q storeQueue) Postpone(ctx context.Context, item store.Item) error {
	return q.board.Put(ctx, q.namespace, store.EventQueue, []store.Item{item})
}

func (q storeQueue) Delete(ctx context.Context, id string) error {
	return q.board.Delete(ctx, q.namespace, store.EventQueue, []string{id})
}

// moveTo moves some events into the books, and reports whether more may be left. While the
// books have store.MaxBacklog it moves none, and the store's own bound applies.
func (q storeQueue) moveTo(ctx context.Context, webhooks books.Webhooks) (hasMore bool, err error) {
	waiting, err := webhooks.Waiting(ctx)
	if err != nil || waiting >= store.MaxBacklog {
		return false, err
	}
	items, err := q.Take(ctx, movedAtOnce, 2*storeTimeout)
	if err != nil || len(items) == 0 {
		return false, err
	}
	err = webhooks.Add(ctx, items)
	if err != nil {
		return false, err
	}
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.ID
	}
	err = q.board.Delete(ctx, q.namespace, store.EventQueue, ids)
	return err == nil && len(items) == movedAtOnce, err
}
