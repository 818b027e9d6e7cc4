package breaker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/plangate/plangate/store"
)

// ErrQueueFull says that a decision was not sent.
var ErrQueueFull = errors.New("too many calls are waiting for the store; nothing was charged")

// Queue is a store.Store that bounds the decisions waiting on another. It turns
// no settlement away, as that would leave a slot held.
type Queue struct {
	store.Store
	size    int64
	waiting atomic.Int64
}

// NewQueue returns a queue of some size in front of inner.
func NewQueue(inner store.Store, size int) *Queue { return &Queue{Store: inner, size: int64(size)} }

// Decide implements store.Store.
func (q *Queue) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	if q.waiting.Add(1) > q.size {
		q.waiting.Add(-1)
		return store.Outcome{}, ErrQueueFull
	}
	defer q.waiting.Add(-1)
	return q.Store.Decide(ctx, txn)
}
