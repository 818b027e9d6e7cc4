package wait

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// A replica reads the log more often the more lately something has happened, so
	// that room is idle for at most a small part of a request's length.
	fastestPoll = 2 * time.Millisecond
	slowestPoll = 20 * time.Millisecond
	pollsPerGap = 50
	// A replica with waiters writes at least every heartbeat, and is gone after silence.
	heartbeat = 200 * time.Millisecond
	silence   = time.Second
	// afterFailure is how long a replica orders only its own waiters when the log fails.
	afterFailure = 250 * time.Millisecond
)

// logName names the log of waiters among those of a store.Board.
const logName = "log"

// Runner calls up the waiters of a hall as time passes, and shares the hall's events.
type Runner[T any] struct {
	Hall *Hall[T]
	// Summon must not wait.
	Summon func(T, Call)
	// Log returns the board that has the log, and its namespace. With a nil board, the replica orders only its own waiters.
	Log func() (log store.Board, namespace string)
	// Failed hears when the log begins to fail.
	Failed func(error)

	// cursor is "" while the hall's order is not that of the log.
	cursor    string
	namespace string
	// heardAt is when each replica that may have waiters last wrote.
	heardAt map[uint64]time.Time
	// These are when this replica last wrote, when any last told of an event, and when the log last failed.
	wroteAt, eventAt, failedAt time.Time
}

// entry is one of the log's.
type entry struct {
	Replica uint64  `json:"replica"`
	Events  []event `json:"events,omitempty"`
}

// Run works until ctx ends. It then sends what is left, so that other replicas need not wait.
func (r *Runner[T]) Run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for isLast := false; !isLast; {
		select {
		case <-ctx.Done():
			isLast = true
		case <-timer.C:
		case <-r.Hall.posted:
		}
		summonses, next := r.step(context.WithoutCancel(ctx))
		for _, s := range summonses {
			r.Summon(s.Owner, s.Call)
		}
		timer.Stop()
		if !next.IsZero() {
			timer.Reset(time.Until(next))
		}
	}
}

func (r *Runner[T]) step(ctx context.Context) (summonses []Summons[T], next time.Time) {
	log, namespace := r.Log()
	if namespace != r.namespace || log == nil {
		r.leaveLog()
		r.namespace = namespace
	}
	if log == nil {
		return r.Hall.Step(time.Now())
	}
	if time.Since(r.failedAt) >= afterFailure {
		r.noteFailure(r.share(ctx, log))
	}

	now := time.Now()
	poll := now.Add(min(max(now.Sub(r.eventAt)/pollsPerGap, fastestPoll), slowestPoll))
	if r.cursor == "" {
		summonses, next = r.Hall.Step(now)
	} else {
		summonses, next = r.Hall.callUp(now)
	}
	if next.IsZero() {
		// A replica with no waiters only has to know which lines there are.
		return summonses, now.Add(slowestPoll)
	}
	return summonses, slices.MinFunc([]time.Time{poll, next}, time.Time.Compare)
}

func (h *Hall[T]) callUp(now time.Time) ([]Summons[T], time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.callUpLocked(now)
}

func (r *Runner[T]) noteFailure(err error) {
	if err == nil {
		r.failedAt = time.Time{}
		return
	}
	if r.failedAt.IsZero() {
		r.Failed(fmt.Errorf("waiters are ordered only within this replica: %w", err))
	}
	r.failedAt = time.Now()
	r.leaveLog()
}

// leaveLog keeps only this replica's waiters.
func (r *Runner[T]) leaveLog() {
	if r.cursor == "" {
		return
	}
	r.cursor = ""
	r.Hall.mu.Lock()
	defer r.Hall.mu.Unlock()
	r.Hall.applyLocked(event{Restart: true})
}

// share adds the hall's events to the log, and applies those of all replicas.
func (r *Runner[T]) share(ctx context.Context, log store.Board) error {
	entries, cursor, err := log.Exchange(ctx, r.namespace, logName, r.cursor, r.nextEntry())
	if errors.Is(err, store.ErrLogGap) {
		r.cursor = ""
		entries, cursor, err = log.Exchange(ctx, r.namespace, logName, r.cursor, r.nextEntry())
	}
	if err != nil {
		return err
	}
	r.cursor = cursor

	r.Hall.mu.Lock()
	defer r.Hall.mu.Unlock()
	now := time.Now()
	for _, text := range entries {
		var read entry
		err := json.Unmarshal([]byte(text), &read)
		if err != nil {
			return err
		}
		r.heardAt[read.Replica] = now
		for _, e := range read.Events {
			r.eventAt = now
			r.Hall.applyLocked(e)
		}
	}
	r.dropSilentLocked(now)
	return nil
}

// nextEntry returns "" if there is nothing to write.
func (r *Runner[T]) nextEntry() string {
	h := r.Hall
	h.mu.Lock()
	defer h.mu.Unlock()
	events := []event{{Restart: true}}
	if r.cursor == "" {
		r.heardAt = map[uint64]time.Time{}
	} else {
		events = h.takeUnsentLocked()
	}
	if len(events) == 0 && (len(h.places) == 0 || time.Since(r.wroteAt) < heartbeat) {
		return ""
	}
	r.wroteAt = time.Now()
	text, _ := json.Marshal(entry{Replica: h.replica, Events: events}) // Strings and finite numbers always marshal.
	return string(text)
}

// dropSilentLocked has the waiters of a replica leave that has died or frozen.
func (r *Runner[T]) dropSilentLocked(now time.Time) {
	for replica, heardAt := range r.heardAt {
		if replica == r.Hall.replica || now.Sub(heardAt) < silence {
			continue
		}
		delete(r.heardAt, replica)
		for _, w := range r.Hall.order.waiters {
			if w.Replica == replica {
				r.Hall.postLocked(event{Gone: replica})
				break
			}
		}
	}
}
