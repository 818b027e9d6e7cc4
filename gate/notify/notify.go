// Package notify posts the events that a policy's notify asks for, signed as
// Standard Webhooks.
//
// The store records an event in the same atomic step as its cause. It then waits until
// it is delivered: in the books if there are lasting ones, and otherwise in the store.
// So any replica can post it, none can lose it, and no decision waits for a receiver.
// An event can arrive twice, with the same id, if a replica, the store or the books
// fail just as it is moved or delivered.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

const (
	// pollEvery is the pause when no event is due, or the receiver takes none.
	pollEvery = time.Second
	// atOnce is the most posts that a sender has in flight.
	atOnce      = 16
	postTimeout = 10 * time.Second
	// storeTimeout bounds each call to the store or the books.
	storeTimeout = 2 * time.Second
	// lease is how long other replicas leave an event to the one that took it.
	lease = postTimeout + 3*storeTimeout
	// The wait after a failed post doubles from firstWait to maxWait.
	firstWait = 2 * time.Second
	maxWait   = 5 * time.Minute
	// giveUpAfter is the age past which a failed post is not tried again.
	giveUpAfter = 3 * store.Day
)

// Result is how an attempt to post an event ended.
type Result string

// The results.
const (
	Delivered Result = "delivered"
	// Failed is an attempt that will be repeated.
	Failed Result = "failed"
	// Abandoned is the last attempt at an event that has failed for three days.
	Abandoned Result = "abandoned"
)

// Options are the optional parts of a Sender. Its functions must be safe for concurrent use.
type Options struct {
	// Books, if they last, keep the events that wait, which then outlive the store.
	Books *books.Books
	// Transport makes the posts. The default is http.DefaultTransport.
	Transport http.RoundTripper
	// Attempted hears of each post, with the cause of a failure. The default logs failures with log/slog.
	Attempted func(result Result, eventID string, cause error)
	// Counted hears of the backlog about once a second.
	Counted func(store.Backlog)
	// StoreFailed hears of the errors of the store and the books, which lose no event. The default logs them with log/slog.
	StoreFailed func(error)
}

// Sender delivers the events of one store. Any number of senders may share that store.
type Sender struct {
	board   store.Board
	policy  func() *plans.Policy
	client  http.Client
	options Options
}

// New takes a function that returns the policy in force. While that has no notify, events wait.
func New(board store.Board, policy func() *plans.Policy, options Options) *Sender {
	if options.Attempted == nil {
		options.Attempted = logFailedAttempt
	}
	if options.StoreFailed == nil {
		options.StoreFailed = func(err error) { slog.Error("plangate failed", "error", err) }
	}
	client := http.Client{
		Transport: options.Transport,
		// A redirect could turn the post into a GET, whose 200 would lose the event.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Sender{board: board, policy: policy, client: client, options: options}
}

func logFailedAttempt(result Result, eventID string, cause error) {
	if result != Delivered {
		slog.Error("plangate cannot post a notification", "result", result, "id", eventID, "error", cause)
	}
}

// Run delivers events until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	for ctx.Err() == nil {
		hasMore := s.round(ctx)
		if hasMore {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// round posts some events that are due, and reports whether the next round should start at once.
func (s *Sender) round(ctx context.Context) (hasMore bool) {
	policy := s.policy()
	if policy.Notify == nil {
		return false
	}
	waiting := s.gather(ctx, policy.Namespace)
	var events []store.Item
	s.useStore(ctx, func(ctx context.Context) (err error) {
		events, err = waiting.Take(ctx, atOnce, lease)
		return err
	})

	var delivered atomic.Int64
	var posts sync.WaitGroup
	for _, event := range events {
		posts.Go(func() {
			panics.Log(func() {
				result := s.attempt(ctx, policy, waiting, event)
				if result == Delivered {
					delivered.Add(1)
				}
			})
		})
	}
	posts.Wait()

	s.count(ctx, policy.Namespace)
	// A receiver that takes nothing gets a pause. One that refuses only some events does not.
	return len(events) == atOnce && delivered.Load() > 0
}

func (s *Sender) hasBooks() bool { return s.options.Books.CheckLasting() == nil }

// gather moves new events into the queue from which they are delivered, and returns that.
func (s *Sender) gather(ctx context.Context, namespace string) queue {
	inStore := storeQueue{board: s.board, namespace: namespace}
	if !s.hasBooks() {
		return inStore
	}
	inBooks := s.options.Books.Webhooks()
	for hasMore := true; hasMore && ctx.Err() == nil; {
		s.useStore(ctx, func(ctx context.Context) (err error) {
			hasMore, err = inStore.moveTo(ctx, inBooks)
			return err
		})
	}
	return inBooks
}

func (s *Sender) count(ctx context.Context, namespace string) {
	if s.options.Counted == nil {
		return
	}
	s.useStore(ctx, func(ctx context.Context) error {
		backlog, err := s.board.Backlog(ctx, namespace, store.EventQueue)
		if err == nil && s.hasBooks() {
			var inBooks int64
			inBooks, err = s.options.Books.Webhooks().Waiting(ctx)
			backlog.Waiting += inBooks
		}
		if err == nil {
			s.options.Counted(backlog)
		}
		return err
	})
}

// attempt posts an event once, and then deletes or postpones it.
func (s *Sender) attempt(ctx context.Context, policy *plans.Policy, waiting queue, item store.Item) Result {
	cause := errors.New("this version cannot read the event")
	event, unreadable := ledger.DecodeEvent([]byte(item.Text))
	m, known := messageOf(event, policy)
	if known && unreadable == nil {
		cause = s.post(ctx, policy.Notify, item.ID, m)
	}
	result := Delivered
	if cause != nil {
		result = Failed
		// A post that our own exit cut short says nothing of the receiver.
		if time.Since(event.At) > giveUpAfter && ctx.Err() == nil {
			result = Abandoned
		}
	}
	s.useStore(ctx, func(ctx context.Context) error {
		if result == Failed {
			item.Wait = waitAfter(item.Attempts)
			return waiting.Postpone(ctx, item)
		}
		return waiting.Delete(ctx, item.ID)
	})
	s.options.Attempted(result, item.ID, cause)
	return result
}

// waitAfter is the time from a failed attempt to the next.
func waitAfter(attempts int) time.Duration {
	wait := firstWait
	for i := 1; i < attempts && wait < maxWait; i++ {
		wait *= 2
	}
	return min(wait, maxWait)
}

// useStore makes a call that outlives ctx, so that an event which was delivered
// just before the exit is not posted again.
func (s *Sender) useStore(ctx context.Context, call func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := call(ctx)
	if err != nil {
		s.options.StoreFailed(fmt.Errorf("the backlog of notifications: %w", err))
	}
}
