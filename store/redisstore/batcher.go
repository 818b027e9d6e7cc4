package redisstore

import (
	"errors"
	"sync"
	"time"
)

const (
	// maxBatch and maxBatchCharges bound how long one script blocks Redis, and
	// keep its keys below the 8,000 values that Lua can unpack.
	maxBatch        = 128
	maxBatchCharges = 1000
	// maxSenders is the most batches in flight.
	maxSenders = 4
	// minSplit calls or fewer always go together.
	minSplit = 32
)

var errQueueTimeout = errors.New("timed out behind earlier calls; nothing was charged")

// batcher sends whatever is waiting as one batch. It never waits on a timer: a
// lone call goes at once, and calls gather only while a batch is in flight.
type batcher struct {
	// send fills in the result of every call.
	send    func(batch []*call)
	timeout time.Duration

	mu      sync.Mutex
	waiting []*call
	senders int
}

// do returns once the call has its result.
func (b *batcher) do(c *call) {
	b.mu.Lock()
	if b.senders == 0 {
		// Sending from this goroutine saves a lone call two handovers.
		b.senders++
		b.mu.Unlock()
		b.send([]*call{c})
		if batch := b.take(1); batch != nil {
			go b.drain(batch)
		}
		return
	}
	c.queued = time.Now()
	c.done.Add(1)
	b.waiting = append(b.waiting, c)
	if len(b.waiting) >= maxBatch && b.senders < maxSenders {
		b.senders++
		go b.drain(b.takeLocked(maxBatch))
	}
	b.mu.Unlock()
	c.done.Wait()
}

// drain sends batches until none is waiting.
func (b *batcher) drain(batch []*call) {
	for ; batch != nil; batch = b.take(len(batch)) {
		b.send(batch)
		for _, c := range batch {
			c.done.Done()
		}
	}
}

// take returns the next batch, or retires its sender and returns nil. It leaves half
// of the calls, those just answered included, for this process to work on while
// Redis works. That splits a burst; a steady load has as many waiting as answered.
func (b *batcher) take(answered int) []*call {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) > 0 && time.Since(b.waiting[0].queued) > b.timeout {
		b.waiting[0].err = errQueueTimeout
		b.waiting[0].done.Done()
		b.waiting = b.waiting[1:]
	}
	if len(b.waiting) == 0 {
		b.senders--
		return nil
	}
	return b.takeLocked(max(minSplit, (answered+len(b.waiting)+1)/2))
}

func (b *batcher) takeLocked(most int) []*call {
	n, charges := 0, 0
	for ; n < min(len(b.waiting), most, maxBatch) && charges < maxBatchCharges; n++ {
		charges += len(b.waiting[n].txn.Charges)
	}
	batch := b.waiting[:n:n]
	b.waiting = b.waiting[n:]
	return batch
}
