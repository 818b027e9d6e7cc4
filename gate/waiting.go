package gate

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/gate/wait"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

// waiting keeps the requests that wait for room. Its goroutine starts when it is first needed.
type waiting struct {
	hall   *wait.Hall[*waiter]
	runner wait.Runner[*waiter]
	clock  func() time.Time

	// started is used up without a goroutine where none may start.
	started sync.Once
	running sync.WaitGroup
	stop    context.CancelFunc
}

func (g *Gate) setUpWaiting() {
	w := &g.waiting
	w.hall = wait.NewHall[*waiter]()
	w.clock = time.Now
	w.stop = func() {}
	if g.options.Clock != nil {
		w.clock = g.options.Clock
		w.started.Do(func() {})
	}
	log, _ := store.As[store.Board](g.store)
	w.runner = wait.Runner[*waiter]{
		Hall:   w.hall,
		Summon: func(called *waiter, call wait.Call) { called.calls <- call },
		Failed: g.options.Failed,
		Log: func() (store.Board, string) {
			policy := g.current.Load()
			if !policy.Waits {
				// The moment's grace for a slot needs no order between replicas.
				return nil, ""
			}
			return log, policy.Namespace
		},
	}
}

func (w *waiting) start() {
	w.started.Do(func() {
		ctx, stop := context.WithCancel(context.Background())
		w.stop = stop
		w.running.Go(func() { panics.Restart(ctx, w.runner.Run) })
	})
}

// close turns the waiters away, and ends the goroutine.
func (w *waiting) close() {
	w.started.Do(func() {})
	w.hall.Close()
	w.stop()
	w.running.Wait()
}

// ended tells those who wait for a record's room that one of its requests has been settled.
func (g *Gate) ended(record string, turn *wait.Turn, amount int64) {
	g.waiting.hall.End(record, turn, amount, g.waiting.clock())
}

// StopWaiting answers each waiter with 503, and lets no request wait from now on.
func (g *Gate) StopWaiting() { g.waiting.hall.Close() }

// Waiting counts the requests that wait in this gate.
func (g *Gate) Waiting() int { return g.waiting.hall.Waiting() }

// Backlogs lists up to limit callers who wait, on any replica, by the number of their waiters.
func (g *Gate) Backlogs(limit int) []wait.Backlog {
	return g.waiting.hall.Backlogs(g.waiting.clock(), limit)
}

// ServeWaiters takes the place of Waiter.Wait in a gate with Options.Clock. It gives
// the waiters their turns at the clock's time, and passes on each decision. It must
// be called after each other call to the gate, and at next unless that is zero.
func (g *Gate) ServeWaiters(ctx context.Context, decided func(Waiter, *Decision)) (next time.Time) {
	for {
		summonses, next := g.waiting.hall.Step(g.waiting.clock())
		if len(summonses) == 0 {
			return next
		}
		for _, s := range summonses {
			w := s.Owner
			d := w.ask(ctx, s.Call)
			if d != nil {
				g.waiting.hall.Leave(w.place)
				decided(w, w.finish(ctx, d))
			}
		}
	}
}
