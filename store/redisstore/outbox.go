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

var outboxScript = readLua("tasks/outbox.lua")

// runOutbox runs an operation of lua/tasks/outbox.lua.
func (s *Store) runOutbox(ctx context.Context, namespace, operation string, now time.Time, args ...any) ([]string, error) {
	keys := []string{indexKey(namespace, indexOutbox), indexKey(namespace, indexEvents)}
	return s.client.Eval(ctx, outboxScript, keys, append([]any{operation, now.UnixMilli()}, args...)...).StringSlice()
}

// addEvents puts encoded events into the outbox. One that waits there already is not added twice.
func (s *Store) addEvents(ctx context.Context, namespace string, now time.Time, encoded []string) error {
	args := []any{store.MaxBacklog}
	for _, data := range encoded {
		event, err := ledger.DecodeEvent([]byte(data))
		if err != nil {
			return err
		}
		args = append(args, event.ID, data)
	}
	_, err := s.runOutbox(ctx, namespace, "add", now, args...)
	return err
}

// TakeEvents implements store.Outbox.
func (s *Store) TakeEvents(ctx context.Context, namespace string, limit int, lease time.Duration) ([]store.Event, error) {
	s.index.namespace(namespace)
	if s.clock != nil {
		// No sweeper runs, which would have moved the events here.
		err := s.index.sweep(ctx, namespace)
		if err != nil {
			return nil, err
		}
	}
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	taken, err := s.runOutbox(ctx, namespace, "take", now, limit, now.Add(lease).UnixMilli())
	var events []store.Event
	for fields := range slices.Chunk(taken, 2) {
		event, unreadable := ledger.DecodeEvent([]byte(fields[0]))
		if unreadable != nil {
			// It stays for a later version, and must not hold the others up.
			continue
		}
		event.Attempts, _ = strconv.Atoi(fields[1]) // Redis counted it.
		events = append(events, event)
	}
	return events, err
}

// PostponeEvent implements store.Outbox.
func (s *Store) PostponeEvent(ctx context.Context, namespace, id string, wait time.Duration) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	due := redis.Z{Member: id, Score: float64(now.Add(wait).UnixMilli())}
	return s.client.ZAddXX(ctx, indexKey(namespace, indexOutbox), due).Err()
}

// DeleteEvent implements store.Outbox.
func (s *Store) DeleteEvent(ctx context.Context, namespace, id string) error {
	_, err := s.runOutbox(ctx, namespace, "delete", s.guessNow(), id)
	return err
}

// Backlog implements store.Outbox.
func (s *Store) Backlog(ctx context.Context, namespace string) (store.Backlog, error) {
	waiting, err := s.client.ZCard(ctx, indexKey(namespace, indexOutbox)).Result()
	if err != nil {
		return store.Backlog{}, err
	}
	dropped, err := s.client.HGet(ctx, indexKey(namespace, indexEvents), "dropped").Int64()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return store.Backlog{Waiting: waiting, Dropped: dropped}, err
}
