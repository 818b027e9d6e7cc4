package process

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
)

// Background is the work that a replica does beside its calls. The signal that
// starts the drain does not end it: a draining replica still needs revocations,
// reloads and its metrics.
type Background struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newBackground() *Background {
	ctx, cancel := context.WithCancel(context.Background())
	return &Background{ctx: ctx, cancel: cancel}
}

// Start runs work in a goroutine, and again after a panic. It must return once its context ends.
func (b *Background) Start(work func(context.Context)) {
	b.running.Go(func() { panics.Restart(b.ctx, work) })
}

// Stop ends all work, and waits for it.
func (b *Background) Stop() {
	b.cancel()
	b.running.Wait()
}

// Sleep reports whether the whole time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
