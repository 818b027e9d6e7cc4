package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
	"github.com/plangate/plangate/store/ledger"
)

var queueScript = redis.NewScript(withConstants(readLua("tasks/queue.lua")))

// queueKeys returns the KEYS of lua/tasks/queue.lua. They share a slot.
func queueKeys(namespace, queue string) []string {
	if queue == store.EventQueue {
		// Format 2 has the first two.
		return []string{indexKey(namespace, "outbox"), indexKey(namespace, "events"), indexKey(namespace, "attempts")}
	}
	name := namespace + ":queue:{" + queue + "}"
	return []string{name + ":due", name + ":texts", name + ":attempts"}
}

// droppedField is where the texts of the store.EventQueue count the events that were dropped.
const droppedField = "dropped"

// runQueue runs an operation of lua/tasks/queue.lua.
func (s *Store) runQueue(ctx context.Context, namespace, queue, operation string, args []any) ([]string, error) {
	s.index.namespace(namespace)
	args = append([]any{operation, s.injectedTime()}, args...)
	return queueScript.Run(ctx, s.client, queueKeys(namespace, queue), args...).StringSlice()
}

// addEvents puts encoded events into their queue. One that waits there already is not added twice.
func (s *Store) addEvents(ctx context.Context, namespace string, encoded []string) error {
	var args []any
	for _, data := range encoded {
		args = append(args, ledger.EventItem([]byte(data)).ID, data)
	}
	_, err := s.runQueue(ctx, namespace, store.EventQueue, "add", args)
	return err
}

// Put implements store.Board. It fails at once while decisions on the queue's server do.
func (s *Store) Put(ctx context.Context, namespace, queue string, items []store.Item) error {
	primary, err := s.serverOf(ctx, queueKeys(namespace, queue)[0])
	if err != nil {
		return err
	}
	err = primary.breaker.Err()
	if err != nil {
		return err
	}
	for page := range slices.Chunk(items, pageSize) {
		var waits []byte
		args := make([]any, 1, 1+2*len(page))
		for i := range page {
			waits = format.AppendInt(waits, max(page[i].Wait.Milliseconds(), 0), 6)
			args = append(args, &page[i].ID, &page[i].Text)
		}
		args[0] = waits
		_, err = s.runQueue(ctx, namespace, queue, "put", args)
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
	taken, err := s.runQueue(ctx, namespace, queue, "take", []any{max(limit, 0), lease.Milliseconds()})
	var items []store.Item
	for fields := range slices.Chunk(taken, 3) {
		attempts, _ := strconv.Atoi(fields[2]) // Redis counted it.
		items = append(items, store.Item{ID: fields[0], Text: fields[1], Attempts: attempts})
	}
	return items, err
}

// Delete implements store.Board.
func (s *Store) Delete(ctx context.Context, namespace, queue string, ids []string) error {
	for page := range slices.Chunk(ids, pageSize) {
		args := make([]any, len(page))
		for i := range page {
			args[i] = &page[i]
		}
		_, err := s.runQueue(ctx, namespace, queue, "delete", args)
		if err != nil {
			return err
		}
	}
	return nil
}

// Backlog implements store.Board.
func (s *Store) Backlog(ctx context.Context, namespace, queue string) (store.Backlog, error) {
	keys := queueKeys(namespace, queue)
	waiting, err := s.client.ZCard(ctx, keys[0]).Result()
	if err != nil || queue != store.EventQueue {
		return store.Backlog{Waiting: waiting}, err
	}
	dropped, err := s.client.HGet(ctx, keys[1], droppedField).Int64()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return store.Backlog{Waiting: waiting, Dropped: dropped}, err
}
