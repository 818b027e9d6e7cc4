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
	// renewOften lets a lease outlast one renewal that fails.
	renewOften = store.FollowedLease / 3
	// renewRarely is for holds that lose nothing by lapsing, and only must not be forgotten.
	renewRarely = time.Minute
)

// lease renews the holds of a followed request until it is stopped.
type lease struct {
	store   store.Editor
	renewal store.Renewal
	every   time.Duration

	mu sync.Mutex
	// timer is nil once the lease is stopped.
	timer *time.Timer
}

// startLease calls no store, so a request that ends before its first renewal pays
// nothing for it. It returns nil if the store has no short leases.
func startLease(s store.Store, t *Ticket) *lease {
	renewer, ok := store.As[store.Editor](s)
	if !ok {
		return nil
	}
	l := &lease{store: renewer, renewal: store.Renewal{Ticket: t.ID, Holds: t.holds()}, every: renewRarely}
	if slices.ContainsFunc(t.Held, func(h heldCharge) bool { return h.Slot || h.Refundable }) {
		l.every = renewOften
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(l.every, func() { panics.Log(l.renew) })
	return l
}

func (l *lease) renew() {
	began := time.Now()
	found, err := l.renewal.Send(context.Background(), l.store)
	next := l.every - time.Since(began)
	if err != nil {
		// Decisions fail in the same way, and report it.
		next = retryPause
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Holds that are not found have been settled.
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
