package memstore

import (
	"cmp"
	"context"
	"time"

	"github.com/tidwall/btree"

	"github.com/plangate/plangate/store"
)

// queue has the items that wait in one place. Its methods need the board's lock.
type queue struct {
	byID    map[string]*waitingItem
	byDue   *btree.BTreeG[*waitingItem]
	dropped int64
}

type waitingItem struct {
	store.Item
	due time.Time
}

func isDueSooner(a, b *waitingItem) bool {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.ID, b.ID)) < 0
}

// lockQueue takes the board's lock and returns a queue, which it makes if there is none.
func (b *board) lockQueue(namespace, name string) *queue {
	b.mu.Lock()
	q := b.queues[place{namespace, name}]
	if q == nil {
		q = &queue{byID: map[string]*waitingItem{}, byDue: btree.NewBTreeG(isDueSooner)}
		b.queues[place{namespace, name}] = q
	}
	return q
}

func (b *board) addEvent(namespace string, item store.Item) {
	q := b.lockQueue(namespace, store.EventQueue)
	defer b.mu.Unlock()
	switch {
	case q.byID[item.ID] != nil:
	case len(q.byID) >= store.MaxBacklog:
		q.dropped++
	default:
		q.put(item, b.clock())
	}
}

func (q *queue) put(item store.Item, due time.Time) {
	waiting := q.byID[item.ID]
	if waiting == nil {
		waiting = &waitingItem{Item: store.Item{ID: item.ID}}
		q.byID[item.ID] = waiting
	}
	q.byDue.Delete(waiting)
	waiting.Text = item.Text
	waiting.due = due
	q.byDue.Set(waiting)
}

// Put implements store.Board.
func (s *Store) Put(_ context.Context, namespace, queue string, items []store.Item) error {
	q := s.records.board.lockQueue(namespace, queue)
	defer s.records.board.mu.Unlock()
	now := s.clock()
	for _, item := range items {
		q.put(item, now.Add(item.Wait))
	}
	return nil
}

// Take implements store.Board.
func (s *Store) Take(_ context.Context, namespace, queue string, limit int, lease time.Duration) ([]store.Item, error) {
	q := s.records.board.lockQueue(namespace, queue)
	defer s.records.board.mu.Unlock()
	now := s.clock()
	var items []store.Item
	for waiting := range q.byDue.Scan {
		if len(items) >= limit || waiting.due.After(now) {
			break
		}
		waiting.Attempts++
		items = append(items, waiting.Item)
	}
	for _, item := range items {
		q.put(item, now.Add(lease))
	}
	return items, nil
}

// Delete implements store.Board.
func (s *Store) Delete(_ context.Context, namespace, queue string, ids []string) error {
	q := s.records.board.lockQueue(namespace, queue)
	defer s.records.board.mu.Unlock()
	for _, id := range ids {
		if waiting, ok := q.byID[id]; ok {
			q.byDue.Delete(waiting)
			delete(q.byID, id)
		}
	}
	return nil
}

// Backlog implements store.Board.
func (s *Store) Backlog(_ context.Context, namespace, queue string) (store.Backlog, error) {
	q := s.records.board.lockQueue(namespace, queue)
	defer s.records.board.mu.Unlock()
	return store.Backlog{Waiting: int64(len(q.byID)), Dropped: q.dropped}, nil
}
