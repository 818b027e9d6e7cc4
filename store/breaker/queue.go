package breaker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

// ErrOverloaded says that the store works, but had no room for a decision. It
// must be answered with a refusal, whatever is done in an outage: clients can
// cause it, and would otherwise get past their limits by flooding.
var ErrOverloaded = errors.New("too many calls are waiting for the store; nothing was charged")

// errSilent is a full queue in an outage.
var errSilent = errors.New("the store has stopped answering, and its queue is full; nothing was charged")

// silentAfter is how long a store with a full queue must answer nothing to count as down.
const silentAfter = 500 * time.Millisecond

// Queue is a store.Store that bounds the decisions waiting on another. It turns
// no settlement away, as that would leave a slot held.
type Queue struct {
	store.Store
	size    int64
	waiting atomic.Int64

	started time.Time
	// lastAlive is when the store last answered, or was last handed a decision
	// with none pending. It is a time.Duration since started.
	lastAlive atomic.Int64
}

// NewQueue returns a queue of some size in front of inner.
func NewQueue(inner store.Store, size int) *Queue {
	return &Queue{Store: inner, size: int64(size), started: time.Now()}
}

// Unwrap implements store.Wrapper.
func (q *Queue) Unwrap() store.Store { return q.Store }

// Decide implements store.Store.
func (q *Queue) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	waiting := q.waiting.Add(1)
	defer q.waiting.Add(-1)
	if waiting > q.size {
		return store.Outcome{}, q.whyFull()
	}
	if waiting == 1 {
		// A store that nobody has asked is idle, not silent.
		q.noteAlive()
	}
	outcome, err := q.Store.Decide(ctx, txn)
	if err == nil {
		q.noteAlive()
	}
	return outcome, err
}

func (q *Queue) noteAlive() { q.lastAlive.Store(int64(time.Since(q.started))) }

func (q *Queue) whyFull() error {
	silence := time.Since(q.started) - time.Duration(q.lastAlive.Load())
	if silence < silentAfter {
		return ErrOverloaded
	}
	return errSilent
}
