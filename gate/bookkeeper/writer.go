package bookkeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

const (
	// MaxWaiting is the most entries that wait for the books in one replica. Each is a
	// call, or a sum of other requests. What costs nothing may take only half of that room.
	MaxWaiting = 100_000
	// healthyWithin is how lately the books must have taken a batch to count as up.
	healthyWithin = 2 * time.Second
	// syncPatience outlasts giveUpAfter, so that a replica which has just died fails no Sync.
	syncPatience = 5 * time.Second
	// closePatience is how long closing tries the books, and then the store.
	closePatience = 3 * time.Second
)

// ErrBehind says that some replica has not written its latest usage to the books.
var ErrBehind = errors.New("a replica has usage that is not yet in the books")

// writer has the entries that wait for the books.
type writer struct {
	mu      sync.Mutex
	entries []books.Entry
	// sums has the place in entries of the latest sum of each kind.
	sums map[sumKey]int
	// waiting counts the entries, with those in unsent. dropped counts the requests that found no room.
	waiting, dropped atomic.Int64
	// wroteAt is when the books last took a batch, as the time since the keeper started.
	wroteAt atomic.Int64

	// turn has a value while somebody writes. Only that one uses the fields below.
	turn chan struct{}
	// unsent batches never change, as the books may have the first one already.
	unsent []books.Batch
	number int64
	until  time.Time
}

// sumKey has what the lines of one sum must have in common, besides their counters.
type sumKey struct {
	account, plan, model, record, keyID, user string
	meter                                     books.Meter
	day                                       int64
	historyDays                               int
	funding                                   store.Funding
	onlyCounts                                bool
}

// Add gives the books what a request has used. A call must be at its end, which End tells the store.
// If the store is not known to have counted the same amounts, its records are checked soon.
func (k *Keeper) Add(entry books.Entry, counted bool) {
	if !counted {
		k.Doubt(entry.Lines)
	}
	if entry.Call == nil {
		k.writer.addToSums(&entry)
		return
	}
	k.writer.addCall(entry)
}

// addCall always has room. Calls stop being admitted when the writer is full.
func (w *writer) addCall(entry books.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.entries = append(w.entries, entry)
	w.waiting.Add(1)
}

func (w *writer) addToSums(entry *books.Entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sums == nil {
		w.sums = map[sumKey]int{}
	}
	for i := range entry.Lines {
		line := &entry.Lines[i]
		key := sumKey{
			account: line.Account, plan: line.Plan, model: line.Model, record: line.Record, keyID: entry.KeyID, user: entry.User,
			meter: line.Meter, day: entry.At / store.Day.Milliseconds(), historyDays: entry.HistoryDays,
			funding: line.Funding, onlyCounts: line.OnlyCounts,
		}
		place, isKnown := w.sums[key]
		switch {
		case isKnown && w.entries[place].HasPeriodsOf(line):
			w.entries[place].Lines[0].Amount += line.Amount
		case w.waiting.Load() >= MaxWaiting/2 && !line.Billed():
			w.dropped.Add(1)
		default:
			sum := *entry
			sum.Lines = []books.Line{*line}
			w.sums[key] = len(w.entries)
			w.entries = append(w.entries, sum)
			w.waiting.Add(1)
		}
	}
}

// Waiting counts the entries that are not yet in the books.
func (k *Keeper) Waiting() int { return int(k.writer.waiting.Load()) }

// IsFull reports whether so much waits for the books that no more may be billed.
func (k *Keeper) IsFull() bool { return k.Waiting() >= MaxWaiting }

// Healthy reports whether the books have lately taken a batch.
func (k *Keeper) Healthy() bool { return k.sinceWritten() < healthyWithin }

func (k *Keeper) sinceWritten() time.Duration {
	return time.Since(k.started) - time.Duration(k.writer.wroteAt.Load())
}

// Flush returns once the books have all that this replica was given.
func (k *Keeper) Flush(ctx context.Context) error {
	if k.Waiting() == 0 {
		return nil
	}
	return k.writeAll(ctx)
}

// Sync returns once the books have all that any living replica was given. Each writes
// four times a second. If one does not, Sync fails with ErrBehind.
func (k *Keeper) Sync(ctx context.Context) error {
	// No replica's clock can have shown this time before now. Once ours does, our own batch reaches it.
	lag := k.lag()
	asked := k.Now().Add(lag).Truncate(time.Millisecond)
	time.Sleep(lag)
	giveUp := time.After(syncPatience)
	err := k.writeAll(ctx)
	for err == nil {
		var until time.Time
		until, err = k.books.WrittenUntil(ctx)
		if err != nil || !until.Before(asked) {
			break
		}
		select {
		case <-time.After(round / 10):
		case <-giveUp:
			err = ErrBehind
		}
	}
	return err
}

// writeAll writes all that waits, or else an empty batch.
func (k *Keeper) writeAll(ctx context.Context) error {
	w := &k.writer
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// While the books are down, the entries stay where later requests can be added to their sums.
	err := k.writeUnsent(ctx)
	if err != nil {
		return err
	}
	k.cutBatches()
	err = k.writeUnsent(ctx)
	dropped := w.dropped.Swap(0)
	if dropped > 0 {
		k.failed(fmt.Errorf("%d requests that cost nothing are missing from the usage, as too much was waiting for the books", dropped))
	}
	return err
}

// cutBatches moves the entries to at least one unsent batch.
func (k *Keeper) cutBatches() {
	w := &k.writer
	now := k.Now()
	w.mu.Lock()
	entries := w.entries
	w.entries = nil
	w.sums = nil
	w.mu.Unlock()

	for isLast := false; !isLast; {
		size := min(len(entries), k.books.BatchSize())
		isLast = size == len(entries)
		if isLast {
			w.until = now
		}
		w.number++
		w.unsent = append(w.unsent, books.Batch{Replica: k.name, Number: w.number, Entries: entries[:size], Until: w.until})
		entries = entries[size:]
	}
}

func (k *Keeper) writeUnsent(ctx context.Context) error {
	w := &k.writer
	for len(w.unsent) > 0 {
		batch := w.unsent[0]
		err := k.write(ctx, batch)
		if err != nil {
			k.noteTrouble()
			return err
		}
		if !k.Healthy() {
			// This replica was frozen, or the books were. Others may have been too.
			k.noteTrouble()
		}
		w.wroteAt.Store(int64(time.Since(k.started)))
		w.waiting.Add(-int64(len(batch.Entries)))
		w.unsent = slices.Delete(w.unsent, 0, 1)
	}
	return nil
}

func (k *Keeper) write(ctx context.Context, batch books.Batch) error {
	batch.Now = k.Now()
	lost, err := k.books.Write(ctx, batch)
	if err != nil {
		return err
	}
	if lost > 0 && k.hooks.Lost != nil {
		k.hooks.Lost(lost)
	}
	k.queue.forget(batch.Entries)
	k.watchWritten(batch.Entries)
	return nil
}

// finish runs once the work in the background has ended.
func (k *Keeper) finish() error {
	booksCtx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	booksErr := k.writeAll(booksCtx)
	if booksErr == nil {
		// If this fails, the replica only counts as lost.
		_ = k.books.Leave(booksCtx, k.name)
	}

	storeCtx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	// If this fails, the calls in the store are taken over, and found in the books.
	_ = k.queue.send(storeCtx)
	if k.Waiting() == 0 {
		return nil
	}
	k.writer.turn <- struct{}{}
	defer func() { <-k.writer.turn }()
	k.cutBatches()
	storeErr := k.queue.leaveBatches(storeCtx, k.writer.unsent)
	if storeErr != nil {
		return fmt.Errorf("up to %d entries of usage are lost, as the books and the store both fail: %w", k.Waiting(), errors.Join(booksErr, storeErr))
	}
	return nil
}
