package memstore

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/plangate/plangate/store"
)

// outbox has the events of all namespaces. Its lock is taken after a shard's.
type outbox struct {
	mu     sync.Mutex
	queues map[string]*queue
}

// queue has the events of one namespace.
type queue struct {
	byID    map[string]*waitingEvent
	byDue   *btree.BTreeG[*waitingEvent]
	dropped int64
}

type waitingEvent struct {
	store.Event
	due time.Time
}

func isDueSooner(a, b *waitingEvent) bool {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.ID, b.ID)) < 0
}

// queueLocked returns a namespace's queue, and makes it if it has none.
func (o *outbox) queueLocked(namespace string) *queue {
	if o.queues == nil {
		o.queues = map[string]*queue{}
	}
	if o.queues[namespace] == nil {
		o.queues[namespace] = &queue{byID: map[string]*waitingEvent{}, byDue: btree.NewBTreeG(isDueSooner)}
	}
	return o.queues[namespace]
}

func (o *outbox) add(event store.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queueLocked(store.Namespace(event.Record))
	if q.byID[event.ID] != nil {
		return
	}
	if len(q.byID) >= store.MaxBacklog {
		q.dropped++
		return
	}
	waiting := &waitingEvent{Event: event, due: event.At}
	q.byID[event.ID] = waiting
	q.byDue.Set(waiting)
}

func (q *queue) postpone(waiting *waitingEvent, due time.Time) {
	q.byDue.Delete(waiting)
	waiting.due = due
	q.byDue.Set(waiting)
}

// TakeEvents implements store.Outbox.
func (s *Store) TakeEvents(_ context.Context, namespace string, limit int, lease time.Duration) ([]store.Event, error) {
	o := &s.records.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queueLocked(namespace)
	now := s.clock()
	var due []*waitingEvent
	for waiting := range q.byDue.Scan {
		if len(due) >= limit || waiting.due.After(now) {
			break
		}
		due = append(due, waiting)
	}
	var events []store.Event
	for _, waiting := range due {
		waiting.Attempts++
		q.postpone(waiting, now.Add(lease))
		events = append(events, waiting.Event)
	}
	return events, nil
}

// PostponeEvent implements store.Outbox.
func (s *Store) PostponeEvent(_ context.Context, namespace, id string, wait time.Duration) error {
	o := &s.records.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queueLocked(namespace)
	if waiting, ok := q.byID[id]; ok {
		q.postpone(waiting, s.clock().Add(wait))
	}
	return nil
}

// DeleteEvent implements store.Outbox.
func (s *Store) DeleteEvent(_ context.Context, namespace, id string) error {
	o := &s.records.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queueLocked(namespace)
	if waiting, ok := q.byID[id]; ok {
		q.byDue.Delete(waiting)
		delete(q.byID, id)
	}
	return nil
}

// Backlog implements store.Outbox.
func (s *Store) Backlog(_ context.Context, namespace string) (store.Backlog, error) {
	o := &s.records.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	q := o.queueLocked(namespace)
	return store.Backlog{Waiting: int64(len(q.byID)), Dropped: q.dropped}, nil
}
