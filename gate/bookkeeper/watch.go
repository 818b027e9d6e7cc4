package bookkeeper

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/panics"
)

const (
	// checkUsedAfter is when a record that was used is checked, and checked again until it agrees with
	// the books. That finds what nothing else shows, such as an eviction, or a call that ran into a new period.
	checkUsedAfter = 10 * time.Second
	// A record in doubt is checked this often, until it is quiet and agrees with the books, or for doubtFor.
	checkDoubtedEvery = 2 * round
	doubtFor          = 10 * time.Minute
	// lapsedCallWait is how long after its lease a call that nobody has settled is taken over.
	lapsedCallWait = giveUpAfter + 4*round
	// checksPerRound bounds what the checks cost the store and the books.
	checksPerRound = 4 * pageSize
	// maxWatched bounds the memory. A record that finds no room is watched at a later use.
	maxWatched = 200_000
	// parallelRepairs is how many are on their way to the store at once.
	parallelRepairs = 8
)

// watchList has the records of the store that are to be compared with the books.
type watchList struct {
	mu      sync.Mutex
	watches map[string]watch
	// lapsedUntil is the time up to which credit that lapses has been looked for. Only checkWatched uses it.
	lapsedUntil time.Time
}

type watch struct {
	due time.Time
	// doubtedUntil is zero for a record that was only used.
	doubtedUntil time.Time
	// seen and wasInFlight are the store's state at the last check, and seenSince when it was first so, on the store's clock.
	seen        []int64
	wasInFlight bool
	seenSince   time.Time
	// firstCheck is the time of the first check since the latest doubt. What raised that is in the books once all replicas have written until then.
	firstCheck time.Time
}

func (l *watchList) change(record string, change func(*watch)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watches == nil {
		l.watches = map[string]watch{}
	}
	w, isWatched := l.watches[record]
	if !isWatched && len(l.watches) >= maxWatched {
		return
	}
	if !isWatched {
		w.due = time.Now().Add(checkUsedAfter)
	}
	change(&w)
	l.watches[record] = w
}

func (l *watchList) use(record string) { l.change(record, func(*watch) {}) }

func (l *watchList) doubt(record string) {
	l.change(record, func(w *watch) {
		if time.Now().After(w.doubtedUntil) {
			w.due = time.Now()
		}
		w.doubtedUntil = time.Now().Add(doubtFor)
		w.firstCheck = time.Time{}
	})
}

func (l *watchList) due() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	var names []string
	for record, w := range l.watches {
		if !w.due.After(now) && len(names) < checksPerRound {
			names = append(names, record)
		}
	}
	return names
}

// note keeps what a check has seen at some time, and ends the watch if that was the last. It reports whether the record
// is quiet: the store's state has stayed the same since some wait before the time up to which all replicas have written.
func (l *watchList) note(p *pair, now, writtenUntil time.Time, wait time.Duration) (isQuiet bool) {
	seen := make([]int64, len(p.figures))
	for i, f := range p.figures {
		seen[i] = f.store
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.watches[p.record]
	if w.seen == nil || !slices.Equal(w.seen, seen) || w.wasInFlight != p.isInFlight {
		w.seen = seen
		w.wasInFlight = p.isInFlight
		w.seenSince = now
	}
	if w.firstCheck.IsZero() {
		w.firstCheck = now
	}
	isQuiet = writtenUntil.After(w.seenSince.Add(wait))
	_, isShort := p.amendment(false)
	if isShort {
		w.doubtedUntil = time.Now().Add(doubtFor)
	}
	isDoubted := time.Now().Before(w.doubtedUntil)
	isResolved := p.agrees()
	w.due = time.Now().Add(checkUsedAfter)
	if isDoubted {
		isResolved = isResolved && isQuiet && writtenUntil.After(w.firstCheck)
		w.due = time.Now().Add(checkDoubtedEvery)
	}
	l.watches[p.record] = w
	if p.err != nil || isResolved {
		delete(l.watches, p.record)
	}
	return isQuiet
}

// Doubt says that the store may have counted some lines wrongly, or not at all.
func (k *Keeper) Doubt(lines []books.Line) { k.forRecords(lines, k.watched.doubt) }

func (k *Keeper) watchWritten(entries []books.Entry) {
	watch := k.watched.use
	if k.isJustAfterLoss() {
		watch = k.watched.doubt
	}
	for i := range entries {
		k.forRecords(entries[i].Lines, watch)
	}
}

// forRecords visits the store's records of some lines: their counters, and their balances.
func (k *Keeper) forRecords(lines []books.Line, visit func(record string)) {
	for i := 0; i < len(lines) && k.CanRepair(); i++ {
		if len(lines[i].Counters) > 0 {
			visit(lines[i].Record)
		}
		if lines[i].GoesBeyond() {
			visit(k.balanceRecord(&lines[i]))
		}
	}
}

// checkWatched compares the records that are due, and repairs them.
func (k *Keeper) checkWatched(ctx context.Context) error {
	if !k.Healthy() || k.storeIsDown.Load() {
		return nil
	}
	err := k.doubtLapsed(ctx)
	if err != nil {
		return err
	}
	for names := range slices.Chunk(k.watched.due(), pageSize) {
		err = k.check(ctx, names)
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) check(ctx context.Context, names []string) error {
	writtenUntil, err := k.writtenUntil(ctx)
	if err != nil {
		return err
	}
	pairs, err := k.read(ctx, names)
	if err != nil {
		return err
	}
	now := k.Now().Add(k.lag())
	wait := lapsedCallWait
	if k.isJustAfterLoss() {
		// Requests get ErrBalanceUnknown until their balance agrees with the books.
		wait = 0
	}
	return inParallel(pairs, func(p *pair) error {
		isQuiet := k.watched.note(p, now, writtenUntil, wait)
		return k.repair(ctx, p, isQuiet)
	})
}

// doubtLapsed finds the balances of which some credit has lapsed since the last look.
func (k *Keeper) doubtLapsed(ctx context.Context) error {
	until := k.Now().Add(lapseEarly)
	if k.watched.lapsedUntil.IsZero() {
		k.watched.lapsedUntil = k.Now().Add(-time.Since(k.started))
	}
	lapsed, err := k.books.LapsedBetween(ctx, k.watched.lapsedUntil, until)
	if err != nil {
		return err
	}
	k.watched.lapsedUntil = until
	for _, id := range lapsed {
		k.watched.doubt(records.Balance(k.books.Namespace(), id).Name)
	}
	return nil
}

func inParallel(pairs []pair, do func(*pair) error) error {
	var repairs errgroup.Group
	repairs.SetLimit(parallelRepairs)
	for i := range pairs {
		repairs.Go(func() error { return panics.Catch(func() error { return do(&pairs[i]) }) })
	}
	return repairs.Wait()
}
