package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

var queueScript = redis.NewScript(withConstants(readLua("tasks/queue.lua")))

// queue has the names of one queue's keys, which share a slot. lua/tasks/queue.lua says what is in each.
type queue struct{ due, texts, attempts string }

type queueName struct{ namespace, name string }

// queue returns the same pointer for the same queue.
func (s *Store) queue(namespace, name string) *queue {
	known, isKnown := s.queues.Load(queueName{namespace, name})
	if isKnown {
		return known.(*queue)
	}
	s.index.namespace(namespace)
	prefix := namespace + ":queue:{" + name + "}"
	q := &queue{due: prefix + ":due", texts: prefix + ":texts", attempts: prefix + ":attempts"}
	if name == store.EventQueue {
		// Format 2 has the first two.
		q = &queue{due: indexKey(namespace, "outbox"), texts: indexKey(namespace, "events"), attempts: indexKey(namespace, "attempts")}
	}
	known, _ = s.queues.LoadOrStore(queueName{namespace, name}, q)
	return known.(*queue)
}

// droppedField is where the texts of the store.EventQueue count the events that were dropped.
const droppedField = "dropped"

// runQueue runs an operation of lua/tasks/queue.lua.
func (s *Store) runQueue(ctx context.Context, q *queue, operation string, args []any) ([]string, error) {
	args = append([]any{operation, s.injectedTime()}, args...)
	return queueScript.Run(ctx, s.client, []string{q.due, q.texts, q.attempts}, args...).StringSlice()
}

// addEvents puts encoded events into their queue. One that waits there already is not added twice.
func (s *Store) addEvents(ctx context.Context, namespace string, encoded []string) error {
	var args []any
	for _, data := range encoded {
		args = append(args, ledger.EventItem([]byte(data)).ID, data)
	}
	_, err := s.runQueue(ctx, s.queue(namespace, store.EventQueue), "add", args)
	return err
}

// Put implements store.Board. The items go in a batch of decisions, and fail as those do.
func (s *Store) Put(ctx context.Context, namespace, queue string, items []store.Item) error {
	for page := range slices.Chunk(items, pageSize) {
		err := s.do(ctx, &call{operation: opPut, queue: s.queue(namespace, queue), items: page})
		if err != nil {
			return err
		}
	}
	return nil
}

// Take implements store.Board.
func (s *Store) Take(ctx context.Context, namespace, queue string, limit int, lease time.Duration) ([]store.Item, error) {
	if s.clock != nil && queue == store.EventQueue {
		// No sweeper runs, which would have moved the events here.
		err := s.index.sweep(ctx, namespace)
		if err != nil {
			return nil, err
		}
	}
	taken, err := s.runQueue(ctx, s.queue(namespace, queue), "take", []any{max(limit, 0), lease.Milliseconds()})
	var items []store.Item
	for fields := range slices.Chunk(taken, 3) {
		attempts, _ := strconv.Atoi(fields[2]) // Redis counted it.
		items = append(items, store.Item{ID: fields[0], Text: fields[1], Attempts: attempts})
	}
	return items, err
}

// Delete implements store.Board.
func (s *Store) Delete(ctx context.Context, namespace, queue string, ids []string) error {
	return s.deleteItems(ctx, s.queue(namespace, queue), ids)
}

func (s *Store) deleteItems(ctx context.Context, q *queue, ids []string) error {
	for page := range slices.Chunk(ids, pageSize) {
		args := make([]any, len(page))
		for i := range page {
			args[i] = &page[i]
		}
		_, err := s.runQueue(ctx, q, "delete", args)
		if err != nil {
			return err
		}
	}
	return nil
}

// Backlog implements store.Board.
func (s *Store) Backlog(ctx context.Context, namespace, queue string) (store.Backlog, error) {
	keys := s.queue(namespace, queue)
	waiting, err := s.client.ZCard(ctx, keys.due).Result()
	if err != nil || queue != store.EventQueue {
		return store.Backlog{Waiting: waiting}, err
	}
	dropped, err := s.client.HGet(ctx, keys.texts, droppedField).Int64()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return store.Backlog{Waiting: waiting, Dropped: dropped}, err
}
