package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

// A decision that fails must cost no money, yet Redis may have run it. Two things see to that:
//
//   - The script makes no decision after its caller has stopped waiting.
//   - A batch with a billed decision leaves a receipt, which says what it admitted. If
//     the reply is lost, each such decision is cancelled. The script does that only if
//     the receipt shows it, and strikes it off, so it can be sent until it lands.

// cancelPause is the wait before cancellations that have failed go again.
const cancelPause = 50 * time.Millisecond

// receiptBook names the receipts of one batch at a time. Each replaces the one before,
// so receipts take little room. After a lost reply the book is not used again.
type receiptBook struct {
	id string
	// number counts its batches.
	number int64
	isLost bool
}

// receipt says where a decision stands in the receipt of its batch.
type receipt struct {
	key    string
	number int64
	place  int
}

// lostBatch has the calls that take back a batch whose reply was lost.
type lostBatch struct {
	calls []*call
	// deadline is the time until which Redis may still run the batch.
	deadline time.Time
}

// receipts has a store's free books, and the batches to cancel. It has a goroutine
// only while there are any.
type receipts struct {
	mu   sync.Mutex
	free []*receiptBook
	// lost includes the batch that is being cancelled, at its front.
	lost   []lostBatch
	closed bool
}

func (c *call) isBilled() bool { return c.operation == opDecide && c.txn.Billed }

// take returns a book for a batch, or nil if it needs none.
func (r *receipts) take(batch []*call) *receiptBook {
	if !slices.ContainsFunc(batch, (*call).isBilled) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.free) == 0 {
		return &receiptBook{id: rand.Text()[:16], number: 1}
	}
	book := r.free[len(r.free)-1]
	r.free = r.free[:len(r.free)-1]
	book.number++
	return book
}

func (r *receipts) putBack(book *receiptBook) {
	if book == nil || book.isLost {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.free = append(r.free, book)
}

// receiptKey is outside the names of records. In a cluster it shares the slot of one.
func (s *Store) receiptKey(book *receiptBook, record string) string {
	key := store.Namespace(record) + ":receipt:" + book.id
	if s.cluster != nil {
		key += ":{" + store.Owner(record) + "}"
	}
	return key
}

// mayHaveRun is false where Redis has answered with an error, or could not be dialled.
func mayHaveRun(err error) bool {
	_, wasAnswered := errors.AsType[redis.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	return !wasAnswered && (!isNetwork || network.Op != "dial")
}

// cancelLater queues the cancellation of each billed decision of a batch whose reply was lost.
func (s *Store) cancelLater(r *request, batch []*call) {
	r.book.isLost = true
	lost := lostBatch{deadline: r.deadline}
	for place, c := range batch {
		if !c.isBilled() {
			continue
		}
		// The caller may change its charges once it has the error.
		txn := store.Txn{Ticket: c.txn.Ticket, Charges: slices.Clone(c.txn.Charges)}
		for i := range txn.Charges {
			txn.Charges[i].Terms = txn.Charges[i].Terms.Clone()
			txn.Charges[i].Notify = nil
		}
		where := &receipt{key: r.receiptKey, number: r.book.number, place: place}
		lost.calls = append(lost.calls, &call{operation: opCancel, txn: txn, receipt: where})
	}
	s.keepSending(lost)
}

// keepSending queues calls that are safe to send again, until they land.
func (s *Store) keepSending(lost lostBatch) {
	s.receipts.mu.Lock()
	defer s.receipts.mu.Unlock()
	s.receipts.lost = append(s.receipts.lost, lost)
	if len(s.receipts.lost) == 1 {
		go panics.Log(s.cancelLost)
	}
}

// cancelLost returns once no batch is left to cancel.
func (s *Store) cancelLost() {
	for lost, found := s.receipts.first(); found; lost, found = s.receipts.first() {
		began := time.Now()
		_ = s.send(lost.calls, s.exchange) // Each call keeps its error.
		failed := slices.IndexFunc(lost.calls, func(c *call) bool { return c.err != nil })
		isDone := failed < 0 && began.After(lost.deadline)
		if failed >= 0 && time.Since(lost.deadline) > store.SettleWithin {
			const format = "gave up taking back %d requests that Redis may have charged without answering: %w"
			s.index.report(context.Background(), fmt.Errorf(format, len(lost.calls), lost.calls[failed].err))
			isDone = true
		}
		if !isDone {
			time.Sleep(cancelPause)
		}
		if !s.receipts.next(isDone) {
			return
		}
	}
}

func (r *receipts) first() (lostBatch, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return lostBatch{}, false
	}
	return r.lost[0], true
}

// next drops the first batch, or moves it to the back, so that one shard that is down
// holds up no other. It reports whether any is left.
func (r *receipts) next(isDone bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !isDone {
		r.lost = append(r.lost, r.lost[0])
	}
	r.lost = r.lost[1:]
	return len(r.lost) > 0
}

func (r *receipts) waiting() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.lost)
}

// close gives the cancellations that wait a short time to land.
func (r *receipts) close(patience time.Duration) {
	until := time.Now().Add(patience)
	for r.waiting() > 0 && time.Now().Before(until) {
		time.Sleep(cancelPause)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
