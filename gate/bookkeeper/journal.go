package bookkeeper

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// The store's queues.
const (
	// callQueue has each call that the books lack. One that is still running is there as it would be recorded if it were lost.
	callQueue = "calls"
	// batchQueue has the batches of replicas that stopped while the books were down.
	batchQueue = "batches"
)

// renewEvery keeps a running call's amount in the store less than a second old.
const renewEvery = 400 * time.Millisecond

// journal keeps this replica's calls in the store, until the books have them. What many
// requests ask of it at once goes in one trip.
type journal struct {
	board     store.Board
	namespace string
	wake      chan struct{}

	mu sync.Mutex
	// next is what the next trip takes.
	next *trip
	// running has the calls that this replica follows, by ID.
	running map[string]runningCall
}

type trip struct {
	put    map[string]store.Item
	delete []string
	// done is closed when the items have been put, or that has failed.
	done chan struct{}
}

func newTrip() *trip { return &trip{put: map[string]store.Item{}, done: make(chan struct{})} }

type runningCall struct {
	since time.Time
	soFar func() books.Entry
}

func (j *journal) setUp(board store.Board, namespace string) {
	j.board = board
	j.namespace = namespace
	j.wake = make(chan struct{}, 1)
	j.next = newTrip()
	j.running = map[string]runningCall{}
}

func itemOf(entry *books.Entry, wait time.Duration) store.Item {
	text, _ := json.Marshal(entry) // Strings and numbers always marshal.
	return store.Item{ID: entry.Call.ID, Text: string(text), Wait: wait}
}

// Open leaves an admitted call in the store. Unless it is followed or added first, it is
// recorded as it is given here, once the lease and a moment more have passed.
func (k *Keeper) Open(entry *books.Entry, lease time.Duration) {
	item := itemOf(entry, lease+giveUpAfter)
	j := &k.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.next.put[item.ID] = item
}

// Secure returns once the store has the calls that were opened or added before, or has failed to take them.
func (k *Keeper) Secure(ctx context.Context) {
	j := &k.journal
	j.mu.Lock()
	done := j.next.done
	j.mu.Unlock()
	j.wakeUp()
	select {
	case <-done:
	case <-ctx.Done():
	case <-k.closed:
	}
}

// Follow keeps a running call in the store until it is added. soFar returns it as it would
// be recorded if it were lost now. It is called from another goroutine.
func (k *Keeper) Follow(id string, soFar func() books.Entry) {
	j := &k.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running[id] = runningCall{since: time.Now(), soFar: soFar}
}

// end replaces a running call by its final entry.
func (j *journal) end(entry *books.Entry) {
	item := itemOf(entry, giveUpAfter)
	j.mu.Lock()
	delete(j.running, item.ID)
	j.next.put[item.ID] = item
	j.mu.Unlock()
	j.wakeUp()
}

// forget deletes the calls that the books now have.
func (j *journal) forget(entries []books.Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range entries {
		if entries[i].Call != nil {
			j.next.delete = append(j.next.delete, entries[i].Call.ID)
		}
	}
	if len(j.next.delete) > 0 {
		j.wakeUp()
	}
}

// renew puts each call again that has run for a while, with its amount so far.
func (j *journal) renew(context.Context) error {
	j.mu.Lock()
	running := maps.Clone(j.running)
	j.mu.Unlock()
	for id, call := range running {
		if time.Since(call.since) < renewEvery {
			continue
		}
		item := itemOf(new(call.soFar()), giveUpAfter)
		j.mu.Lock()
		_, stillRuns := j.running[id]
		if stillRuns {
			j.next.put[id] = item
		}
		j.mu.Unlock()
	}
	j.wakeUp()
	return nil
}

func (j *journal) wakeUp() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// putUntil sends nothing twice. A running call is soon renewed, one that has ended is on
// its way to the books, and one that was not deleted is taken over, and found there.
func (j *journal) putUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-j.wake:
			_ = j.send(ctx)
		}
	}
}

func (j *journal) send(ctx context.Context) error {
	j.mu.Lock()
	next := j.next
	j.next = newTrip()
	j.mu.Unlock()

	err := j.put(ctx, next)
	for ids := range slices.Chunk(next.delete, batchSize) {
		if err == nil {
			err = j.board.Delete(ctx, j.namespace, callQueue, ids)
		}
	}
	return err
}

func (j *journal) put(ctx context.Context, next *trip) error {
	defer close(next.done)
	for items := range slices.Chunk(slices.Collect(maps.Values(next.put)), batchSize) {
		err := j.board.Put(ctx, j.namespace, callQueue, items)
		if err != nil {
			return err
		}
	}
	return nil
}

// leaveBatches leaves what the books have not taken to another replica. Those may write
// the batches in any order, so each but the first, which may have been sent, gets a name of its own.
func (j *journal) leaveBatches(ctx context.Context, batches []books.Batch) error {
	for i, batch := range batches {
		id := fmt.Sprint(batch.Replica, "-", batch.Number)
		if i > 0 {
			batch.Replica = id
		}
		batch.HasStopped = true
		text, _ := json.Marshal(batch) // Strings and numbers always marshal.
		err := j.board.Put(ctx, j.namespace, batchQueue, []store.Item{{ID: id, Text: string(text)}})
		if err != nil {
			return err
		}
	}
	return nil
}
