// Package breaker keeps calls from piling up behind a store that is down or slow.
package breaker

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Threshold is how many failures in a row open a breaker.
	Threshold = 3
	// Pause is how long after a failure an open breaker lets a trial through.
	Pause = 250 * time.Millisecond
)

// Breaker is a circuit breaker. While a server is down the breaker is open: it
// fails calls at once, and lets one trial call through at a time. The zero value
// is closed, and a closed breaker takes no lock.
type Breaker struct {
	// OnChange, if set, is told why the breaker opened, and nil when it closes.
	OnChange func(cause error)

	failures atomic.Int64
	mu       sync.Mutex
	notTried error
	failedAt time.Time
	onTrial  bool
}

// Allow returns an error unless the call may go on. If it is a trial, EndTrial
// must follow it.
func (b *Breaker) Allow() (trial bool, err error) {
	if b.failures.Load() < Threshold {
		return false, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusesLocked() {
		return false, b.notTried
	}
	b.onTrial = true
	return true, nil
}

// Err is the error that Allow would return. It is for a call that does not Report, and so is no trial.
func (b *Breaker) Err() error {
	if b.failures.Load() < Threshold {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusesLocked() {
		return b.notTried
	}
	return nil
}

func (b *Breaker) refusesLocked() bool { return b.onTrial || time.Since(b.failedAt) < Pause }

// EndTrial makes way for the next trial.
func (b *Breaker) EndTrial() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.onTrial = false
}

// Healthy reports whether the last trip to the server succeeded.
func (b *Breaker) Healthy() bool { return b.failures.Load() == 0 }

// Report notes how a trip to the server went.
func (b *Breaker) Report(err error) {
	if err == nil && b.Healthy() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	var changed bool
	if err == nil {
		changed = b.failures.Swap(0) >= Threshold
		b.notTried = nil
	} else {
		changed = b.failures.Add(1) == Threshold
		b.notTried = fmt.Errorf("not tried, as the last calls failed: %w", err)
		b.failedAt = time.Now()
	}
	if changed && b.OnChange != nil {
		b.OnChange(err)
	}
}
