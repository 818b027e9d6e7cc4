// Package lapses has a store give back the reserves of lapsed leases on time.
// A store ends leases only when it next opens their record, so a record that has
// fallen idle needs one more look.
package lapses

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

// delay is a little longer than a lease, as the store has a clock of its own.
const delay = store.FollowedLease + 250*time.Millisecond

// Watcher peeks at a record once its latest store.RefundingLease could have lapsed. A nil
// Watcher does nothing.
type Watcher struct {
	store store.Store

	mu      sync.Mutex
	pending map[string]*look
	closed  bool
}

// look is a peek that waits for its time.
type look struct {
	charge store.Charge
	// due moves on with each new lease, and the timer follows only when it fires.
	due   time.Time
	timer *time.Timer
}

// NewWatcher returns a watcher of s.
func NewWatcher(s store.Store) *Watcher { return &Watcher{store: s, pending: map[string]*look{}} }

// Note is called with each decision that the store may have admitted.
func (w *Watcher) Note(txn store.Txn) {
	if w == nil || txn.Op != store.OpCharge {
		return
	}
	for i := range txn.Charges {
		if txn.Charges[i].Lease == store.RefundingLease {
			w.schedule(&txn.Charges[i])
		}
	}
}

func (w *Watcher) schedule(charge *store.Charge) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	l := w.pending[charge.Record.Name]
	if l == nil {
		l = new(look)
		peek := func() { w.peekIfDue(l) }
		l.timer = time.AfterFunc(delay, func() { panics.Log(peek) })
		w.pending[charge.Record.Name] = l
	}
	l.charge = *charge
	l.due = time.Now().Add(delay)
}

func (w *Watcher) peekIfDue(l *look) {
	if w.takeIfDue(l) {
		// If this fails, the next call on the record makes the refund.
		_, _ = store.Peek{l.charge}.Send(context.Background(), w.store)
	}
}

// takeIfDue takes a look off those that are pending, or else sets its timer again.
func (w *Watcher) takeIfDue(l *look) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	wait := time.Until(l.due)
	if wait > 0 {
		l.timer.Reset(wait)
		return false
	}
	delete(w.pending, l.charge.Record.Name)
	return true
}

// Close drops the peeks that still wait.
func (w *Watcher) Close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	for _, l := range w.pending {
		l.timer.Stop()
	}
}
