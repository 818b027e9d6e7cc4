package bookkeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// lapseEarly takes credit out of the store just before it lapses, so that no call
// is admitted on credit that the books will not let it have.
const lapseEarly = 2 * round

// pageSize is how many records are compared at once.
const pageSize = 500

// pair is one record of counters, or one balance, as the store and the books have it.
type pair struct {
	record string
	// figures has one for each of counts. A balance has two: what was added, and what was used.
	figures []figure
	counts  []store.Count
	// balance is nil for counters.
	balance *books.Balance
	// isMissing says that the store does not have the balance at all.
	isMissing bool
	// isInFlight says that the store's figures may have a reserve.
	isInFlight bool
	// err says why the store's record cannot be read.
	err error
}

// figure is one number, as the two have it.
type figure struct {
	what         string
	store, books int64
	isMoney      bool
	// storeMayHaveMore says that more usage in the store is no difference.
	storeMayHaveMore bool
}

// The places of a balance's figures.
const (
	addedFigure = iota
	usedFigure
)

func (f figure) agrees() bool { return f.store == f.books || f.storeMayHaveMore && f.store > f.books }

// read returns a pair for each record, in order. It reads the store first. So what was counted
// meanwhile can only make the store seem short, and the store itself finds that it is not.
func (k *Keeper) read(ctx context.Context, names []string) ([]pair, error) {
	now, err := k.editor.Now(ctx)
	if err != nil {
		return nil, err
	}
	data, err := k.lister.Read(ctx, names)
	if err != nil {
		return nil, err
	}

	var ofCounters, accounts []string
	for _, name := range names {
		id, isBalance := records.ParseBalance(name)
		if isBalance {
			accounts = append(accounts, id.Account)
		} else {
			ofCounters = append(ofCounters, name)
		}
	}
	counts, err := k.books.Counts(ctx, ofCounters, now)
	if err != nil {
		return nil, err
	}
	balances, err := k.books.Balances(ctx, accounts, now.Add(lapseEarly))
	if err != nil {
		return nil, err
	}
	byID := map[books.BalanceID]books.Balance{}
	for _, balance := range balances {
		byID[balance.BalanceID] = balance
	}

	pairs := make([]pair, len(names))
	for i, name := range names {
		id, isBalance := records.ParseBalance(name)
		if isBalance {
			pairs[i] = balancePair(name, data[i], byID[id], id.Money)
		} else {
			pairs[i] = k.countersPair(ctx, name, data[i], k.withoutBuckets(counts[name], data[i]), now)
		}
		// A record that cannot be read has its error already.
		pairs[i].isInFlight, _ = ledger.ReadInFlight(data[i], now)
	}
	return pairs, nil
}

// balancePair counts what corrections have returned as added, so that what is used never has to fall.
func balancePair(name string, data []byte, balance books.Balance, isMoney bool) pair {
	stored, exists, err := ledger.ReadBalance(data)
	return pair{record: name, balance: &balance, isMissing: !exists, err: err, figures: []figure{
		addedFigure: {what: "credit added", store: stored.Added, books: balance.Added + balance.Returned - balance.Lapsed, isMoney: isMoney},
		usedFigure:  {what: "credit used", store: stored.Used, books: balance.Drawn, isMoney: isMoney},
	}}
}

// withoutBuckets leaves out buckets, unless the store has lost data. The books would refill one
// at its latest rate alone, so after a change of plan they could only guess at its level.
func (k *Keeper) withoutBuckets(counts []store.Count, record []byte) []store.Count {
	if record == nil || k.isJustAfterLoss() {
		return counts
	}
	return slices.DeleteFunc(counts, func(count store.Count) bool { return count.Limit.Window == store.Bucket })
}

func (k *Keeper) countersPair(ctx context.Context, name string, data []byte, counts []store.Count, now time.Time) pair {
	p := pair{record: name, counts: counts}
	for i := range counts {
		limit := &counts[i].Limit
		used, err := ledger.ReadUsage(data, limit, now)
		p.err = errors.Join(p.err, err)
		inBooks := ledger.UsageOf(&counts[i], now)
		// The books let usage in these end a little before the store does.
		endsEarly := limit.Window == store.Sliding || limit.Window == store.Bucket
		p.figures = append(p.figures, figure{
			what: parsed.FormatRate(limit), store: used, books: inBooks, isMoney: limit.Money,
			storeMayHaveMore: endsEarly || used > inBooks && !k.booksFollow(ctx, name, limit),
		})
	}
	return p
}

func (p *pair) agrees() bool {
	for _, f := range p.figures {
		if !f.agrees() {
			return false
		}
	}
	return !p.isMissing
}

// amendment returns what would bring the store in line, if anything can. The store counts first, so more usage
// there is ordinary. It is lowered only if isQuiet: nothing that it has counted can still be on its way to the books.
func (p *pair) amendment(isQuiet bool) (change store.Amendment, isNeeded bool) {
	needsRepair := func(f figure) bool { return f.store < f.books || isQuiet && !f.agrees() }
	seen := func(f figure) int64 {
		// Of a record in flight, the amendment only ends the leases that are due. Their calls are still to be recorded.
		if isQuiet && !f.agrees() && !p.isInFlight {
			return f.store
		}
		return 0
	}
	if p.balance != nil {
		added, used := p.figures[addedFigure], p.figures[usedFigure]
		change.Funds = &store.Funds{Added: added.books, SeenAdded: added.store, Used: used.books, SeenUsed: seen(used)}
		return change, p.isMissing || !added.agrees() || needsRepair(used)
	}
	for i, f := range p.figures {
		count := p.counts[i]
		count.Seen = seen(f)
		if needsRepair(f) && len(change.Counts) < store.MaxLimits {
			change.Counts = append(change.Counts, count)
		}
	}
	return change, len(change.Counts) > 0
}

// repair changes the store's record if it needs that. One that cannot be read is reported, and left alone.
func (k *Keeper) repair(ctx context.Context, p *pair, isQuiet bool) error {
	if p.err != nil {
		k.report(ctx, fmt.Errorf("%s: %w", p.record, p.err))
		return nil //nolint:nilerr // The other records are still repaired.
	}
	change, isNeeded := p.amendment(isQuiet)
	if !isNeeded {
		return nil
	}
	err := k.editor.Amend(ctx, store.KeyOf(p.record), change)
	if err == nil && p.hasLostUsage() {
		tell(k.hooks.Repaired)
	}
	return err
}

// hasLostUsage is false of a balance that only lacks a deposit, as all do for a moment.
func (p *pair) hasLostUsage() bool {
	return p.balance == nil || !p.figures[usedFigure].agrees()
}

// repairAll repairs what some records lack, and watches those that differ from the books.
func (k *Keeper) repairAll(ctx context.Context, names []string) error {
	pairs, err := k.read(ctx, names)
	if err != nil {
		return err
	}
	return inParallel(pairs, func(p *pair) error {
		if !p.agrees() {
			k.watched.doubt(p.record)
		}
		return k.repair(ctx, p, false)
	})
}

// Refresh brings a balance in the store in line with the books, and returns it. Drawn also has the reserves
// in flight, and what other replicas have yet to write. If the store fails, it is brought in line later.
func (k *Keeper) Refresh(ctx context.Context, id books.BalanceID) (books.Balance, error) {
	drawn := k.refreshStore(ctx, records.Balance(k.books.Namespace(), id).Name)
	balance, err := k.readBalance(ctx, id)
	hasLots := balance.Lapsed > 0 || len(balance.Lapsing) > 0
	if err == nil && hasLots && drawn > balance.Drawn {
		// Only the books can tell which deposit pays for what another replica has yet to write. If that one
		// is cut off, the parts that lapse are too large until it is back.
		_ = k.Sync(ctx)
		balance, err = k.readBalance(ctx, id)
	}
	balance.Drawn = max(balance.Drawn, drawn)
	return balance, err
}

func (k *Keeper) readBalance(ctx context.Context, id books.BalanceID) (books.Balance, error) {
	balances, err := k.books.Balances(ctx, []string{id.Account}, k.Now())
	for _, balance := range balances {
		if balance.BalanceID == id {
			return balance, err
		}
	}
	return books.Balance{BalanceID: id}, err
}

// refreshStore returns what the store has as used of a balance, or 0 if it fails.
func (k *Keeper) refreshStore(ctx context.Context, record string) (used int64) {
	if !k.CanRepair() {
		return 0
	}
	// Another replica may change the balance at the same time, and so void a try.
	const tries = 4
	for range tries {
		pairs, err := k.read(ctx, []string{record})
		if err != nil {
			break
		}
		p := &pairs[0]
		if !p.isMissing && p.figures[addedFigure].agrees() {
			return p.figures[usedFigure].store
		}
		err = k.repair(ctx, p, false)
		if err != nil {
			break
		}
	}
	k.watched.doubt(record)
	return 0
}

// Correct adds a correcting record, as books.Books.Correct does. Credit that it gives back can be spent at once.
func (k *Keeper) Correct(ctx context.Context, correction books.Correction) (*books.Record, error) {
	correction.At = k.Now()
	record, err := k.books.Correct(ctx, correction)
	if errors.Is(err, books.ErrNoCall) && k.Sync(ctx) == nil {
		record, err = k.books.Correct(ctx, correction)
	}
	if record == nil {
		return nil, err
	}
	for _, charge := range record.Charges {
		k.Doubt([]books.Line{charge.Line})
		if charge.Credit != 0 {
			k.refreshStore(ctx, k.balanceRecord(&charge.Line))
		}
	}
	return record, nil
}

func (k *Keeper) balanceRecord(line *books.Line) string {
	return records.Balance(k.books.Namespace(), books.BalanceID{Account: line.Account, Meter: line.Balance()}).Name
}
