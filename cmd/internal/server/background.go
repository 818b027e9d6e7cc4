package server

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
)

// background is the work that a replica does beside its calls. The signal that
// starts the drain does not end it: a draining replica still needs revocations,
// reloads and its metrics.
type background struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newBackground() *background {
	ctx, cancel := context.WithCancel(context.Background())
	return &background{ctx: ctx, cancel: cancel}
}

// start runs work in a goroutine, and again after a panic. It must return once its context ends.
func (b *background) start(work func(context.Context)) {
	b.running.Go(func() { panics.Restart(b.ctx, work) })
}

// stop ends all work, and waits for it.
func (b *background) stop() {
	b.cancel()
	b.running.Wait()
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
