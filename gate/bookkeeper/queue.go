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

// itemsPerTrip keeps each call to the store short.
const itemsPerTrip = 500

// renewEvery keeps a running call's amount in the store less than a second old.
const renewEvery = 400 * time.Millisecond

// queue keeps this replica's calls in the store, until the books have them. What many
// requests ask of it at once goes in one trip.
type queue struct {
	board     store.Board
	namespace string
	wake      chan struct{}

	mu sync.Mutex
	// next is what the next trip takes.
	next *update
	// running has the calls that this replica follows, by ID.
	running map[string]runningCall
}

// update is what one trip to the store changes in the queue.
type update struct {
	put    map[string]store.Item
	delete []string
}

func newUpdate() *update { return &update{put: map[string]store.Item{}} }

type runningCall struct {
	since time.Time
	soFar func() books.Entry
}

func (q *queue) setUp(board store.Board, namespace string) {
	q.board = board
	q.namespace = namespace
	q.wake = make(chan struct{}, 1)
	q.next = newUpdate()
	q.running = map[string]runningCall{}
}

func itemOf(entry *books.Entry, wait time.Duration) store.Item {
	text, _ := json.Marshal(entry) // Strings and numbers always marshal.
	return store.Item{ID: entry.Call.ID, Text: string(text), Wait: wait}
}

// Placeholder returns the item for a call's decision, by which the store has the call from the moment
// that it is admitted. Unless it is followed or ended first, it is recorded as it is
// given here, once the lease and a moment more have passed.
func (k *Keeper) Placeholder(entry *books.Entry, lease time.Duration) *store.QueuedItem {
	return &store.QueuedItem{Namespace: k.queue.namespace, Queue: callQueue, Item: itemOf(entry, lease+giveUpAfter)}
}

// Replace soon gives the store a call in place of its placeholder.
func (k *Keeper) Replace(entry *books.Entry, lease time.Duration) {
	k.queue.putSoon(itemOf(entry, lease+giveUpAfter))
}

// Drop soon deletes the placeholder of a call that was admitted, and then taken back.
func (k *Keeper) Drop(id string) { k.queue.deleteSoon([]string{id}) }

// Follow keeps a running call in the store until its End. soFar returns it as it would
// be recorded if it were lost now. It is called from another goroutine.
func (k *Keeper) Follow(id string, soFar func() books.Entry) {
	q := &k.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running[id] = runningCall{since: time.Now(), soFar: soFar}
}

// End soon gives the store a call's final entry, in place of what it has. It comes before Add, and
// does nothing with an entry that is no call.
func (k *Keeper) End(entry *books.Entry) {
	if entry.Call == nil {
		return
	}
	q := &k.queue
	q.mu.Lock()
	delete(q.running, entry.Call.ID)
	q.mu.Unlock()
	q.putSoon(itemOf(entry, giveUpAfter))
}

func (q *queue) putSoon(item store.Item) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.next.put[item.ID] = item
	q.wakeUp()
}

func (q *queue) deleteSoon(ids []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.next.delete = append(q.next.delete, ids...)
	q.wakeUp()
}

// forget deletes the calls that the books now have.
func (q *queue) forget(entries []books.Entry) {
	var ids []string
	for i := range entries {
		if entries[i].Call != nil {
			ids = append(ids, entries[i].Call.ID)
		}
	}
	q.deleteSoon(ids)
}

// renew puts each call again that has run for a while, with its amount so far.
func (q *queue) renew(context.Context) error {
	q.mu.Lock()
	running := maps.Clone(q.running)
	q.mu.Unlock()
	for id, call := range running {
		if time.Since(call.since) < renewEvery {
			continue
		}
		item := itemOf(new(call.soFar()), giveUpAfter)
		q.mu.Lock()
		_, stillRuns := q.running[id]
		if stillRuns {
			q.next.put[id] = item
		}
		q.mu.Unlock()
	}
	q.wakeUp()
	return nil
}

func (q *queue) wakeUp() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// sendUntil sends each update until ctx ends. One that fails is dropped: a running call is soon renewed,
// one that has ended is on its way to the books, and one that was not deleted is taken over, and found there.
func (q *queue) sendUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.wake:
			_ = q.send(ctx)
		}
	}
}

func (q *queue) send(ctx context.Context) error {
	q.mu.Lock()
	next := q.next
	q.next = newUpdate()
	q.mu.Unlock()

	for items := range slices.Chunk(slices.Collect(maps.Values(next.put)), itemsPerTrip) {
		err := q.board.Put(ctx, q.namespace, callQueue, items)
		if err != nil {
			return err
		}
	}
	for ids := range slices.Chunk(next.delete, itemsPerTrip) {
		err := q.board.Delete(ctx, q.namespace, callQueue, ids)
		if err != nil {
			return err
		}
	}
	return nil
}

// leaveBatches leaves what the books have not taken to another replica. Those may write
// the batches in any order, so each but the first, which may have been sent, gets a name of its own.
func (q *queue) leaveBatches(ctx context.Context, batches []books.Batch) error {
	for i, batch := range batches {
		id := fmt.Sprint(batch.Replica, "-", batch.Number)
		if i > 0 {
			batch.Replica = id
		}
		batch.HasStopped = true
		text, _ := json.Marshal(batch) // Strings and numbers always marshal.
		err := q.board.Put(ctx, q.namespace, batchQueue, []store.Item{{ID: id, Text: string(text)}})
		if err != nil {
			return err
		}
	}
	return nil
}
