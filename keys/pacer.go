package keys

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/panics"
)

const (
	// pollEvery lets a change reach every replica within a second. Polling, unlike a
	// subscription, misses nothing while a connection is down.
	pollEvery = 250 * time.Millisecond
	// recentFor is how long a poll counts as recent.
	recentFor = 2 * time.Second
)

// pacer runs one poll at a time, and remembers how the last one ended. Its zero value has nothing to poll.
type pacer struct {
	task func(context.Context) error
	// turn has an item during a poll.
	turn chan struct{}
	last atomic.Pointer[pollResult]
	// watchIsPolling says that Watch has a poll in progress, or waits for its turn.
	watchIsPolling atomic.Bool
}

type pollResult struct {
	ended time.Time
	err   error
}

func (p *pacer) init(task func(context.Context) error) {
	p.task = task
	p.turn = make(chan struct{}, 1)
}

func (p *pacer) poll(ctx context.Context) error {
	return p.pollUnless(ctx, func() bool { return false })
}

// pollUnless asks isDone once it has the turn.
func (p *pacer) pollUnless(ctx context.Context, isDone func() bool) error {
	if p.task == nil {
		return nil
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if isDone() {
		return nil
	}
	err := panics.Catch(func() error { return p.task(ctx) })
	// A caller that gives up says nothing of what it polled.
	if ctx.Err() == nil {
		p.last.Store(&pollResult{ended: time.Now(), err: err})
	}
	return err
}

func (p *pacer) pollForWatch(ctx context.Context) error {
	p.watchIsPolling.Store(true)
	defer p.watchIsPolling.Store(false)
	return p.poll(ctx)
}

// pollIfUnwatched serves a program that runs no Watch, and the first moments of one that does.
func (p *pacer) pollIfUnwatched(ctx context.Context) {
	isWatched := p.watchIsPolling.Load() && p.last.Load() != nil
	if p.task == nil || p.isRecent() || isWatched {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	_ = p.pollUnless(ctx, p.isRecent) // Its caller does without what is new.
}

func (p *pacer) isRecent() bool {
	last := p.last.Load()
	return last != nil && time.Since(last.ended) < recentFor
}

// failure returns the error of the last poll.
func (p *pacer) failure() error {
	last := p.last.Load()
	if last == nil {
		return nil
	}
	return last.err
}

// repeat runs a poll, with a pause of pollEvery between runs, until ctx ends.
func repeat(ctx context.Context, failed func(error), poll func(context.Context) error) {
	for ctx.Err() == nil {
		err := poll(ctx)
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}
