package bookkeeper

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// waitForReplicas is the longest that decisions wait for other replicas to write what the store has lost.
	waitForReplicas = 3 * round
	// waitForRepair is the longest that a decision then waits for its own records. Both fit Envoy's timeout.
	waitForRepair = 2 * round
	// lossLasts is how long after a loss the usage that is written may be from before it.
	lossLasts = 5 * time.Second
)

// rebuilding is the state of the repair of the whole store.
type rebuilding struct {
	current  atomic.Pointer[generation]
	changing sync.Mutex
	// isDue asks for one more pass, for which no decision waits.
	isDue atomic.Bool
	wake  chan struct{}
}

// generation is the store since it last lost data, or since the replica started.
type generation struct {
	number uint64
	// lostAt is zero for the first.
	lostAt time.Time
	// isSynced says that the books have what all replicas had at the loss, and that the bans are back.
	isSynced atomic.Bool
	// begun is closed then, or once decisions have waited long enough for it.
	begun chan struct{}
	begin func()
	// isRebuilt says that every record has been repaired. Until then, repaired has the names of some.
	isRebuilt atomic.Bool
	repaired  sync.Map
}

// currentGeneration starts a rebuild if the store has a new one.
func (k *Keeper) currentGeneration() *generation {
	r := &k.rebuild
	current := r.current.Load()
	if current != nil && current.number == k.editor.Generation() {
		return current
	}
	r.changing.Lock()
	defer r.changing.Unlock()
	earlier := r.current.Load()
	next := &generation{number: k.editor.Generation(), begun: make(chan struct{})}
	if earlier != nil && earlier.number == next.number {
		return earlier
	}
	if earlier != nil {
		next.lostAt = time.Now()
		k.noteTrouble()
		tell(k.hooks.StoreLost)
	}
	next.begin = sync.OnceFunc(func() { close(next.begun) })
	time.AfterFunc(waitForReplicas, next.begin)
	r.current.Store(next)
	select {
	case r.wake <- struct{}{}:
	default:
	}
	return next
}

func (k *Keeper) isJustAfterLoss() bool {
	current := k.rebuild.current.Load()
	return current != nil && (!current.isRebuilt.Load() || time.Since(current.lostAt) < lossLasts) && !current.lostAt.IsZero()
}

// RebuildSoon has the whole store repaired in the background, as it must be after the books were loaded from a backup.
func (k *Keeper) RebuildSoon() { k.rebuild.isDue.Store(true) }

func (k *Keeper) rebuildUntil(ctx context.Context) {
	for {
		g := k.currentGeneration()
		if k.Healthy() && !k.storeIsDown.Load() && (k.rebuild.isDue.Swap(false) || !g.isRebuilt.Load()) {
			err := k.rebuildAll(ctx, g)
			if err != nil {
				k.rebuild.isDue.Store(true)
			}
			k.report(ctx, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-k.rebuild.wake:
		case <-time.After(round):
		}
	}
}

// rebuildAll repairs every record that the books know. It stops early if the store loses data again.
func (k *Keeper) rebuildAll(ctx context.Context, g *generation) error {
	err := k.restoreBans(ctx)
	if err != nil {
		return err
	}
	if !g.lostAt.IsZero() && !g.isSynced.Load() {
		// This goes on without a replica that is cut off. Its usage is repaired when it comes.
		err = k.Sync(ctx)
		if err != nil && !errors.Is(err, ErrBehind) {
			return err
		}
	}
	g.isSynced.Store(true)
	g.begin()

	for cursor := ""; k.currentGeneration() == g; {
		cursor, err = k.repairPage(ctx, cursor)
		if err != nil {
			return err
		}
		if cursor == "" {
			g.isRebuilt.Store(true)
			g.repaired.Clear()
			break
		}
	}
	return nil
}

func (k *Keeper) repairPage(ctx context.Context, cursor string) (next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	names, next, err := k.listRecords(ctx, cursor, pageSize)
	if err != nil || len(names) == 0 {
		return next, err
	}
	return next, k.repairAll(ctx, names)
}
