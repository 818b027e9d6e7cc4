package settle

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

const (
	// maxRetries bounds the memory of an outage. A settlement takes some hundred bytes.
	maxRetries = 100_000
	// retriesAtOnce are sent together. If none of them lands, retryPause follows.
	retriesAtOnce = 64
	retryPause    = 250 * time.Millisecond
	// retriesOnClose is how long closing waits for the queue to empty.
	retriesOnClose = 2 * time.Second
)

// retry is a settlement that has failed. It is safe to send again, as a store
// settles a ticket at most once.
type retry struct {
	store      store.Store
	settlement store.Settlement
	// whenFound, if set, is called if the store finds the holds.
	whenFound func()
	// until is when the store may have forgotten the holds.
	until time.Time
}

func (r retry) send(ctx context.Context) error {
	found, err := r.settlement.Send(ctx, r.store)
	if found && r.whenFound != nil {
		r.whenFound()
	}
	return err
}

// retryQueue sends failed settlements again until they land. It has a goroutine
// only while it is not empty. The zero value is ready for use.
type retryQueue struct {
	mu sync.Mutex
	// waiting includes the settlements that are being sent, at its front.
	waiting []retry
	// stop ends the goroutine, which then closes stopped. Both are nil while none runs.
	stop    context.CancelFunc
	stopped chan struct{}
	closed  bool
}

// add queues a settlement. failed hears of any that is given up.
func (q *retryQueue) add(r retry, failed func(error)) {
	r.until = time.Now().Add(store.SettleWithin)
	q.mu.Lock()
	accepted := !q.closed && len(q.waiting) < maxRetries
	if accepted {
		q.waiting = append(q.waiting, r)
	}
	if accepted && q.stop == nil {
		ctx, stop := context.WithCancel(context.Background())
		q.stop = stop
		q.stopped = make(chan struct{})
		go q.run(ctx, q.stopped, failed)
	}
	q.mu.Unlock()
	if !accepted {
		failed(errGivenUp(1))
	}
}

func errGivenUp(count int) error {
	return fmt.Errorf("gave up settling %d requests: in the store a default reserve comes back, and any other stays counted", count)
}

func (q *retryQueue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func (q *retryQueue) run(ctx context.Context, stopped chan<- struct{}, failed func(error)) {
	defer close(stopped)
	for pause := true; ; {
		if pause {
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		}
		batch := q.front()
		if len(batch) == 0 {
			return
		}
		left := sendAgain(ctx, batch)
		pause = len(left) == len(batch)

		unsettled := len(left)
		left = slices.DeleteFunc(left, func(r retry) bool { return ctx.Err() != nil || time.Now().After(r.until) })
		if len(left) < unsettled {
			failed(errGivenUp(unsettled - len(left)))
		}
		q.replaceFront(len(batch), left)
	}
}

// front returns the next settlements to send. If there are none, the goroutine must end.
func (q *retryQueue) front() []retry {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.stop()
		q.stop, q.stopped = nil, nil
		q.waiting = nil
	}
	return slices.Clone(q.waiting[:min(len(q.waiting), retriesAtOnce)])
}

// replaceFront puts what failed again at the back, so that one node of a cluster
// that is down does not hold up the others.
func (q *retryQueue) replaceFront(sent int, left []retry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting[sent:], left...)
}

// sendAgain returns the settlements that still fail.
func sendAgain(ctx context.Context, batch []retry) []retry {
	if ctx.Err() != nil {
		return batch
	}
	errs := make([]error, len(batch))
	var all sync.WaitGroup
	for i, r := range batch {
		all.Go(func() { panics.Log(func() { errs[i] = r.send(ctx) }) })
	}
	all.Wait()
	var left []retry
	for i, err := range errs {
		if err != nil {
			left = append(left, batch[i])
		}
	}
	return left
}

// close takes no more settlements, and gives those that wait a short time to land.
func (q *retryQueue) close() {
	q.mu.Lock()
	q.closed = true
	stop, stopped := q.stop, q.stopped
	q.mu.Unlock()
	if stop != nil {
		defer time.AfterFunc(retriesOnClose, stop).Stop()
		<-stopped
	}
}
