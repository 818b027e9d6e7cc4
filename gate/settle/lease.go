package settle

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

const (
	// renewSlotEvery lets a slot's lease outlast one renewal that fails.
	renewSlotEvery = store.FollowedLease / 3
	// renewReserveEvery is for holds with no slot, which only must not be forgotten.
	renewReserveEvery = time.Minute
)

// lease renews the holds of a followed request until it is stopped.
type lease struct {
	store store.Renewer
	holds store.Txn
	every time.Duration

	mu sync.Mutex
	// timer is nil once the lease is stopped.
	timer *time.Timer
}

// startLease returns nil if the store has no short leases.
func startLease(s store.Store, t *ticket, holds store.Txn) *lease {
	renewer, ok := store.As[store.Renewer](s)
	if !ok {
		return nil
	}
	l := &lease{store: renewer, holds: holds, every: renewReserveEvery}
	if slices.ContainsFunc(t.Held, func(h heldCharge) bool { return h.Slot }) {
		l.every = renewSlotEvery
	}
	// Most requests end before their first renewal. But a reserve that nobody has
	// claimed would be refunded if this replica died, so that is claimed at once.
	first := l.every
	if slices.ContainsFunc(t.Held, func(h heldCharge) bool { return h.Unclaimed }) {
		first = 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(first, func() { panics.Log(l.renew) })
	return l
}

func (l *lease) renew() {
	began := time.Now()
	found, err := l.store.Renew(context.Background(), l.holds)
	next := l.every - time.Since(began)
	if err != nil {
		// Decisions fail in the same way, and report it.
		next = retryPause
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Holds that are not found have been settled or reset.
	if l.timer != nil && (found || err != nil) {
		l.timer.Reset(next)
	}
}

// stop need not wait for a renewal under way, as that finds no hold once it is settled.
func (l *lease) stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}
