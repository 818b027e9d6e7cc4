// Package bookkeeper keeps the books and the store in step.
//
// A Keeper writes what requests have used to the books, a batch at a time, so no
// request waits for them (writer.go). Until the books have a call, it also waits in the
// store, where another replica finds it if this one dies (queue.go).
//
// In the other direction, it repairs the store's balances and long counters from the
// books: those that were just used (watch.go), and all after the store has lost data (rebuild.go).
package bookkeeper

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
)

const (
	// round is how often a replica writes to the books, and so the most that dies with it.
	round = 250 * time.Millisecond
	// giveUpAfter is how long a replica, or the follower of a call, may be silent before it counts as lost.
	giveUpAfter = 3 * time.Second
	// workTimeout bounds one step of the work in the background.
	workTimeout = 10 * time.Second
	sweepEvery  = time.Minute
)

// Hooks hear of what an operator should know. Each may be nil, and must be quick.
type Hooks struct {
	// Lost hears of calls that were recorded as lost.
	Lost func(calls int)
	// ReplicaLost hears of each replica that stopped writing without a word. One other replica tells of it.
	ReplicaLost func()
	// StoreLost hears that the store may have lost data, and is being rebuilt.
	StoreLost func()
	// Repaired hears of each record of the store that is changed to agree with the books.
	Repaired func()
}

func tell(hook func()) {
	if hook != nil {
		hook()
	}
}

// Options are the parts of a Keeper. All but Hooks are required.
type Options struct {
	Books *books.Books
	// Store is repaired only if it is a store.Editor and a store.Lister.
	Store store.Store
	// Board is where calls wait for the books.
	Board store.Board
	// BooksFollow reports whether the books are told of all usage of a counter. No other is ever lowered.
	BooksFollow func(ctx context.Context, record string, limit *store.Limit) bool
	Hooks       Hooks
	// Failed hears of failures in the background.
	Failed func(error)
}

// Keeper is one replica's. It is safe for concurrent use.
type Keeper struct {
	books *books.Books
	hooks Hooks
	// name tells the replica from all others.
	name string
	// editor and lister are both nil for a store that cannot be repaired.
	editor store.Editor
	lister store.Lister

	booksFollow func(ctx context.Context, record string, limit *store.Limit) bool

	writer  writer
	queue   queue
	watched watchList
	rebuild rebuilding

	// The store's clock less ours is at least skew, and at most skewError more. Both are nanoseconds.
	skew, skewError atomic.Int64
	// storeIsDown says that the store did not answer lately.
	storeIsDown atomic.Bool
	// troubleAt is when the store or the books last failed, or the store lost data, as the time since started.
	troubleAt atomic.Int64
	started   time.Time

	failed     func(error)
	failures   rate.Sometimes
	stop       context.CancelFunc
	isClosed   atomic.Bool
	background sync.WaitGroup
}

// Start returns a keeper that works in the background until it is closed.
func Start(options Options) *Keeper {
	k := &Keeper{books: options.Books, hooks: options.Hooks, name: rand.Text(), started: time.Now(), failed: options.Failed}
	k.booksFollow = options.BooksFollow
	k.failures.Interval = 5 * time.Second
	k.writer.turn = make(chan struct{}, 1)
	k.queue.setUp(options.Board, options.Books.Namespace())
	k.rebuild.wake = make(chan struct{}, 1)
	editor, canEdit := store.As[store.Editor](options.Store)
	lister, canList := store.As[store.Lister](options.Store)
	if canEdit && canList {
		k.editor, k.lister = editor, lister
	}

	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	k.run(ctx, k.queue.sendUntil)
	k.repeat(ctx, round, k.writeAll)
	k.repeat(ctx, renewEvery, k.queue.renew)
	k.repeat(ctx, round, k.tellIfCutOff)
	k.repeat(ctx, 2*round, k.takeOver)
	k.repeat(ctx, sweepEvery, func(ctx context.Context) error { return k.books.Sweep(ctx, k.Now()) })
	if k.CanRepair() {
		k.run(ctx, k.rebuildUntil)
		k.repeat(ctx, round, k.readClock)
		k.repeat(ctx, round, k.checkWatched)
	}
	return k
}

// CanRepair reports whether the keeper can repair the store.
func (k *Keeper) CanRepair() bool { return k.editor != nil }

func (k *Keeper) run(ctx context.Context, loop func(context.Context)) {
	k.background.Go(func() { panics.Restart(ctx, loop) })
}

// repeat runs a step at an interval until ctx ends.
func (k *Keeper) repeat(ctx context.Context, every time.Duration, step func(context.Context) error) {
	k.run(ctx, func(ctx context.Context) {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			stepCtx, cancel := context.WithTimeout(ctx, max(every, workTimeout))
			k.report(ctx, step(stepCtx))
			cancel()
		}
	})
}

// report passes on a failure, unless the keeper is closing or has just told of another.
func (k *Keeper) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		k.failures.Do(func() { k.failed(err) })
	}
}

// Now is the time on the store's clock, which all replicas share. It may be a little behind, but is never ahead.
func (k *Keeper) Now() time.Time { return time.Now().Add(time.Duration(k.skew.Load())) }

// lag is the most that Now can be behind. Clocks are read and stored in whole milliseconds.
func (k *Keeper) lag() time.Duration { return time.Duration(k.skewError.Load()) + 2*time.Millisecond }

// readClock also finds out whether the store is up, and whether it has lost data.
func (k *Keeper) readClock(ctx context.Context) error {
	asked := time.Now()
	now, err := k.editor.Now(ctx)
	k.storeIsDown.Store(err != nil)
	if err != nil {
		// Decisions fail in the same way, and report it.
		k.noteTrouble()
		k.rebuild.isDue.Store(true)
		return nil //nolint:nilerr // See above.
	}
	trip := time.Since(asked)
	if trip < round {
		k.skew.Store(int64(now.Sub(asked.Add(trip))))
		k.skewError.Store(int64(trip))
	}
	k.currentGeneration()
	return nil
}

func (k *Keeper) noteTrouble() { k.troubleAt.Store(int64(time.Since(k.started))) }

// hasLongBeenHealthy reports whether the store and the books have both worked for so long that
// all replicas which live have been heard from. Its own start counts as trouble.
func (k *Keeper) hasLongBeenHealthy() bool {
	return k.Healthy() && time.Since(k.started)-time.Duration(k.troubleAt.Load()) > giveUpAfter
}

// Close writes what is left to the books or, if they fail, leaves it in the store for another replica.
func (k *Keeper) Close() error {
	if k.isClosed.Swap(true) {
		return nil
	}
	k.stop()
	k.background.Wait()
	return k.finish()
}
