package bookkeeper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
)

const (
	// waitForReplicas is the longest that decisions wait for other replicas to write what the store has lost.
	waitForReplicas = 2 * round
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
	// begun is closed once the books have what all replicas had, and the bans are back, or that has taken too long.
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
	time.AfterFunc(waitForReplicas+round, next.begin)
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
	if !g.lostAt.IsZero() {
		k.syncBriefly(ctx)
	}
	g.begin()

	for cursor := ""; k.currentGeneration() == g; {
		cursor, err = k.raisePage(ctx, cursor)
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

func (k *Keeper) raisePage(ctx context.Context, cursor string) (next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	names, next, err := k.listRecords(ctx, cursor, pageSize)
	if err != nil || len(names) == 0 {
		return next, err
	}
	return next, k.raise(ctx, names)
}

// syncBriefly goes on without a replica that is slow. Its usage is repaired when it comes.
func (k *Keeper) syncBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, waitForReplicas)
	defer cancel()
	_ = k.Sync(ctx)
}

// Preparation says how far a decision can trust the store.
type Preparation struct {
	generation *generation
	// wasSkipped says that the store seemed to be down.
	wasSkipped bool
}

// Prepare comes before a decision. While the store is being rebuilt, it repairs the charges' records first, and
// takes about a second at most. At any other time it costs nothing. While the books fail, the store must do as it is.
func (k *Keeper) Prepare(ctx context.Context, charges []store.Charge) Preparation {
	if !k.CanRepair() {
		return Preparation{}
	}
	g := k.currentGeneration()
	if g.isRebuilt.Load() || !k.Healthy() {
		return Preparation{generation: g}
	}
	if k.storeIsDown.Load() {
		return Preparation{generation: g, wasSkipped: true}
	}
	select {
	case <-g.begun:
	case <-ctx.Done():
	}

	names := slices.DeleteFunc(keptRecords(charges), func(name string) bool {
		_, isRepaired := g.repaired.Load(name)
		return isRepaired
	})
	if len(names) == 0 {
		return Preparation{generation: g}
	}
	ctx, cancel := context.WithTimeout(ctx, waitForRepair)
	defer cancel()
	err := k.raise(ctx, names)
	for i := 0; i < len(names) && err == nil; i++ {
		g.repaired.Store(names[i], true)
	}
	return Preparation{generation: g}
}

// keptRecords names the records of some charges that the books can rebuild.
func keptRecords(charges []store.Charge) []string {
	var names []string
	for i := range charges {
		c := &charges[i]
		if records.IsOfAccount(c.Record) && slices.ContainsFunc(c.Terms.Limits, books.Counts) {
			names = append(names, c.Record.Name)
		}
		if c.Credit.Name != "" && !slices.Contains(names, c.Credit.Name) {
			names = append(names, c.Credit.Name)
		}
	}
	return names
}

// Confirm reports whether a decision that the store has just made was prepared for. If not,
// the store may have lost data, and the decision must be taken back and made again.
func (k *Keeper) Confirm(p Preparation) bool {
	if p.wasSkipped {
		k.storeIsDown.Store(false)
	}
	return !p.wasSkipped && (p.generation == nil || p.generation.number == k.editor.Generation())
}

var errBooksDown = errors.New("the books do not answer")

// MakeBalances gives the store the missing balances of some charges. They are new, or
// else lost, and the charges' counters with them.
func (k *Keeper) MakeBalances(ctx context.Context, missing []string, charges []store.Charge) error {
	if !k.Healthy() {
		return errBooksDown
	}
	ctx, cancel := context.WithTimeout(ctx, waitForReplicas+waitForRepair)
	defer cancel()
	pairs, err := k.read(ctx, missing)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(pairs, func(p pair) bool { return p.isMissing && p.balance.Added != 0 }) {
		k.syncBriefly(ctx)
	}
	return k.raise(ctx, keptRecords(charges))
}
