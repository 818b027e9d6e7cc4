package redisstore

import (
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/bypass"
)

const (
	// maxBatch and maxBatchCharges bound how long one script blocks Redis, and keep
	// its keys below the 8,000 values that Lua can unpack. An item counts as a charge.
	maxBatch        = 128
	maxBatchCharges = 1000
	// A burst is burstSize calls that arrive within burstTime of the last batch.
	burstSize = 32
	burstTime = time.Millisecond
	// maxSenders is the most batches in flight, and maxNearSenders the most to a near Redis.
	maxSenders     = 64
	maxNearSenders = 4
	// With a distant Redis, a call waits for company for one batchesPerTrip-th of a
	// round trip at most, or for minSpacing if that is longer.
	batchesPerTrip = 50
	minSpacing     = 100 * time.Microsecond
)

var errQueueTimeout = errors.New("timed out behind earlier calls; nothing was charged")

// batcher sends the calls that are waiting as one batch. A lone call goes at once:
// calls wait for company only while another batch is in flight.
//
// With a near Redis they wait until that batch is answered, which makes large
// batches, and those cost the least CPU. Only a full batch or a burst leaves sooner,
// so that Redis works on it while this process reads the calls behind it. With a
// distant Redis, waiting would add a round trip to most calls, so there a batch
// also leaves whenever none has left for a short time.
type batcher struct {
	// send fills in the result of every call, and reports whether Redis answered.
	send    func(batch []*call) (answered bool)
	timeout time.Duration

	mu      sync.Mutex
	waiting []*call
	// senders counts the goroutines that gather a batch or have one in flight.
	senders  int
	lastSent time.Time
	distance distance
	// timerSet says that a timer will look at the waiting calls.
	timerSet bool
}

// flight is a batch that has left.
type flight struct {
	calls []*call
	sent  time.Time
	// alone says that no other batch was in flight when it left.
	alone bool
}

// do returns once the call has its result.
func (b *batcher) do(c *call) {
	c.queued = time.Now()
	c.done.Add(1)
	// Sending from this goroutine saves two handovers, and the growing of a new stack.
	goesOn := b.fly(b.join(c))
	if goesOn {
		go b.keepSending()
	}
	c.done.Wait()
}

// join queues a call, and returns the flight that its goroutine must send. That usually has no calls.
func (b *batcher) join(c *call) flight {
	b.mu.Lock()
	b.waiting = append(b.waiting, c)
	if b.senders == 0 {
		b.countSenderLocked(c.queued)
		b.mu.Unlock()
		return b.gather()
	}
	defer b.mu.Unlock()
	if b.canLeaveEarlyLocked(c.queued) {
		return b.departLocked(c.queued)
	}
	b.addDistantSenderIfDueLocked(c.queued)
	return flight{}
}

// keepSending sends batches for as long as calls are waiting.
func (b *batcher) keepSending() {
	bypass.GrowStack()
	for goesOn := true; goesOn; {
		goesOn = b.fly(b.gather())
	}
}

// gather returns a sender's next flight. If that has no calls, the sender is finished.
func (b *batcher) gather() flight {
	// Calls that only wait for a core get to join. With a core to spare this takes no time.
	runtime.Gosched()

	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.senders--
	b.dropOverdueLocked(now)
	if len(b.waiting) == 0 {
		return flight{}
	}
	if b.senders > 0 && !b.distance.isFar() && !b.canLeaveEarlyLocked(now) {
		// Another sender will take the calls.
		return flight{}
	}
	return b.departLocked(now)
}

// fly sends a batch and wakes its callers. It reports whether the sender must go
// on: the last one never finishes while a call is waiting.
func (b *batcher) fly(f flight) (goesOn bool) {
	if f.calls == nil {
		return false
	}
	answered := b.send(f.calls)
	took := time.Since(f.sent)
	for _, c := range f.calls {
		c.done.Done()
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if answered {
		b.distance.note(took, len(f.calls), f.alone)
	} else {
		b.distance.doubt()
	}
	if len(b.waiting) > 0 {
		return true
	}
	b.senders--
	return false
}

// addDistantSenderIfDueLocked starts a batch to a distant Redis, if it is time for one.
func (b *batcher) addDistantSenderIfDueLocked(now time.Time) {
	if !b.distance.isFar() || len(b.waiting) == 0 || b.senders >= maxSenders {
		return
	}
	spacing := max(b.distance.roundTrip/batchesPerTrip, minSpacing)
	wait := b.lastSent.Add(spacing).Sub(now)
	if wait > 0 {
		b.setTimerLocked(wait)
		return
	}
	b.countSenderLocked(now)
	go b.keepSending()
}

// canLeaveEarlyLocked reports whether the waiting calls may leave beside the batches in
// flight, as a full batch or a burst. They may not while the distance is in doubt,
// since only a batch that flies alone measures it.
func (b *batcher) canLeaveEarlyLocked(now time.Time) bool {
	mostSenders := maxNearSenders
	if b.distance.isFar() {
		mostSenders = maxSenders
	}
	if b.senders >= mostSenders || !b.distance.isKnown {
		return false
	}
	isBurst := len(b.waiting) >= burstSize && now.Sub(b.lastSent) < burstTime
	return isBurst || len(b.waiting) >= maxBatch
}

func (b *batcher) countSenderLocked(now time.Time) {
	b.senders++
	b.lastSent = now
}

func (b *batcher) setTimerLocked(wait time.Duration) {
	if b.timerSet {
		return
	}
	b.timerSet = true
	time.AfterFunc(wait, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.timerSet = false
		b.addDistantSenderIfDueLocked(time.Now())
	})
}

func (b *batcher) dropOverdueLocked(now time.Time) {
	for len(b.waiting) > 0 && now.Sub(b.waiting[0].queued) > b.timeout {
		b.waiting[0].err = errQueueTimeout
		b.waiting[0].done.Done()
		b.waiting = b.waiting[1:]
	}
}

// departLocked counts a sender, and gives it the calls that have waited longest.
func (b *batcher) departLocked(now time.Time) flight {
	most := min(len(b.waiting), maxBatch)
	var n, charges int
	for n < most && charges < maxBatchCharges {
		charges += len(b.waiting[n].txn.Charges) + len(b.waiting[n].items)
		n++
	}
	f := flight{calls: b.waiting[:n:n], sent: now, alone: b.senders == 0}
	b.waiting = b.waiting[n:]
	b.countSenderLocked(now)
	return f
}
