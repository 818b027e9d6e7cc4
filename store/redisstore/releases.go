package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

// A decision that fails must hold nothing, yet Redis may have run it. Two things see to that:
//
//   - The script makes no decision after its caller has stopped waiting.
//   - If a reply is lost, the decision's holds are settled at no cost, and its item is
//     deleted. That is safe to send again, so it is sent until it lands.

// releasePause is the wait before settlements that have failed go again.
const releasePause = 50 * time.Millisecond

// lostBatch has the settlements that release the holds of a batch whose reply was lost.
type lostBatch struct {
	calls []*call
	// items has the IDs of the items to delete.
	items map[*queue][]string
	// deadline is the time until which Redis may still run the batch.
	deadline time.Time
}

// releases has the batches to release. It has a goroutine only while there are any.
type releases struct {
	mu sync.Mutex
	// lost includes the batch that is being released, at its front.
	lost   []lostBatch
	closed bool
}

// mayHaveRun is false where Redis has answered with an error, or could not be dialled.
func mayHaveRun(err error) bool {
	_, wasAnswered := errors.AsType[redis.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	return !wasAnswered && (!isNetwork || network.Op != "dial")
}

// releaseLater queues what undoes the holds and items of the decisions in a batch whose reply was lost.
func (s *Store) releaseLater(batch []*call, deadline time.Time) {
	lost := lostBatch{items: map[*queue][]string{}, deadline: deadline}
	for _, c := range batch {
		if c.operation != opDecide {
			continue
		}
		for _, item := range c.items {
			lost.items[c.queue] = append(lost.items[c.queue], item.ID)
		}
		var held []store.Charge
		for _, charge := range c.txn.Charges {
			if charge.Holds() {
				// The caller may change its terms once it has the error.
				held = append(held, store.Charge{Record: charge.Record, Terms: charge.Terms.Clone(), Credit: charge.Credit})
			}
		}
		if len(held) > 0 {
			lost.calls = append(lost.calls, &call{operation: opSettle, txn: store.Txn{Ticket: c.txn.Ticket, Charges: held}})
		}
	}
	if len(lost.calls) > 0 || len(lost.items) > 0 {
		s.keepSending(lost)
	}
}

// keepSending queues calls that are safe to send again, until they land.
func (s *Store) keepSending(lost lostBatch) {
	s.releases.mu.Lock()
	defer s.releases.mu.Unlock()
	s.releases.lost = append(s.releases.lost, lost)
	if len(s.releases.lost) == 1 {
		go panics.Log(s.releaseLost)
	}
}

// releaseLost returns once no batch is left to release.
func (s *Store) releaseLost() {
	for lost, found := s.releases.first(); found; lost, found = s.releases.first() {
		began := time.Now()
		err := s.release(lost)
		isDone := err == nil && began.After(lost.deadline)
		if err != nil && time.Since(lost.deadline) > store.SettleWithin {
			s.index.report(context.Background(), fmt.Errorf("gave up releasing requests that Redis may have admitted without answering: %w", err))
			isDone = true
		}
		if !isDone {
			time.Sleep(releasePause)
		}
		if !s.releases.next(isDone) {
			return
		}
	}
}

func (s *Store) release(lost lostBatch) error {
	_ = s.send(lost.calls, s.exchange) // Each call keeps its error.
	for _, c := range lost.calls {
		if c.err != nil {
			return c.err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.options.Timeout)
	defer cancel()
	for q, ids := range lost.items {
		err := s.deleteItems(ctx, q, ids)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *releases) first() (lostBatch, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return lostBatch{}, false
	}
	return r.lost[0], true
}

// next drops the first batch, or moves it to the back, so that one shard that is down
// holds up no other. It reports whether any is left.
func (r *releases) next(isDone bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isDone {
		r.lost = append(r.lost, r.lost[0])
	}
	r.lost = r.lost[1:]
	return len(r.lost) > 0
}

func (r *releases) waiting() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lost)
}

// close gives the settlements that wait a short time to land.
func (r *releases) close(patience time.Duration) {
	until := time.Now().Add(patience)
	for r.waiting() > 0 && time.Now().Before(until) {
		time.Sleep(releasePause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
