package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// A namespace's entries are one hash, and its log one list, newest first. Each
// item of the log starts with a random position, so that a replica notices even
// a log that a failover has rewound.
func entriesKey(namespace string) string { return namespace + ":{keys}" }
func eventsKey(namespace string) string  { return namespace + ":{keys}:events" }

// A note's name has no hash tag, which spreads notes over a cluster.
func noteKey(namespace, name string) string { return namespace + ":note:" + name }

// writeEntriesScript takes the entries and the log as KEYS. ARGV is the log's new
// item and its last index, and then each write's name, old value and new value.
//
// A full Redis refuses a script's first write if that takes memory, but no later
// one. So a script that adds at most one entry trims first: a revocation or a
// suspension always passes, and an import does not.
const writeEntriesScript = `
local added = 0
for i = 3, #ARGV, 3 do
  local stored = redis.call('HGET', KEYS[1], ARGV[i]) or ''
  if stored ~= ARGV[i + 1] then return 0 end
  if stored == '' then added = added + 1 end
end
if added <= 1 then redis.call('LTRIM', KEYS[2], 0, ARGV[2]) end
redis.call('LPUSH', KEYS[2], ARGV[1])
redis.call('LTRIM', KEYS[2], 0, ARGV[2])
for i = 3, #ARGV, 3 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2]) end
return 1`

// Entries implements store.Vault.
func (s *Store) Entries(ctx context.Context, namespace string, names ...string) ([]string, error) {
	found, err := s.client.HMGet(ctx, entriesKey(namespace), names...).Result()
	values := make([]string, len(found))
	for i := range found {
		values[i], _ = found[i].(string)
	}
	return values, err
}

// ListEntries implements store.Vault. An entry may come on two pages, if others are added meanwhile.
func (s *Store) ListEntries(ctx context.Context, namespace, cursor string, limit int) (map[string]string, string, error) {
	from, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return nil, "", store.ErrBadCursor
	}
	pairs, next, err := s.client.HScan(ctx, entriesKey(namespace), from, "", int64(limit)).Result()
	entries := make(map[string]string, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		entries[pair[0]] = pair[1]
	}
	if next == 0 {
		return entries, "", err
	}
	return entries, strconv.FormatUint(next, 10), err
}

// WriteEntries implements store.Vault.
func (s *Store) WriteEntries(ctx context.Context, namespace, event string, writes ...store.Write) error {
	args := []any{rand.Text() + " " + event, store.EventLogLength - 1}
	for _, w := range writes {
		args = append(args, w.Name, w.Was, w.Value)
	}
	written, err := s.client.Eval(ctx, writeEntriesScript, []string{entriesKey(namespace), eventsKey(namespace)}, args...).Bool()
	if err == nil && !written {
		return store.ErrConflict
	}
	return err
}

// CheckDurable implements store.Vault.
func (s *Store) CheckDurable(ctx context.Context) error {
	cluster, isCluster := s.client.(*redis.ClusterClient)
	if !isCluster {
		return checkDurable(ctx, s.client)
	}
	// An operator can vouch for persistence, but for nothing else. So any other error comes first.
	var persistence atomic.Pointer[error]
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		err := checkDurable(ctx, node)
		if errors.Is(err, store.ErrMayNotPersist) {
			persistence.Store(&err)
			return nil
		}
		return err
	})
	if doubt := persistence.Load(); err == nil && doubt != nil {
		return *doubt
	}
	return err
}

const vouchAdvice = "if it does keep its data and evicts no key that lacks an expiry, serve with --assume-durable"

// checkDurable checks one server. Entries never expire, so only the allkeys policies can evict them.
func checkDurable(ctx context.Context, server redis.Cmdable) error {
	info, err := server.Info(ctx).Result()
	// A server that refuses INFO hides its settings.
	if _, isErrorReply := errors.AsType[redis.Error](err); err != nil && !isErrorReply {
		return fmt.Errorf("cannot read the settings of Redis: %w", err)
	}
	settings := map[string]string{}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		settings[name] = value
	}
	switch eviction := settings["maxmemory_policy"]; {
	case strings.HasPrefix(eviction, "allkeys-"):
		return fmt.Errorf("%w: Redis has maxmemory-policy %q; set it to noeviction", store.ErrNotDurable, eviction)
	case settings["aof_enabled"] == "0":
		return fmt.Errorf("%w: Redis has appendonly off; turn it on, or, %s", store.ErrMayNotPersist, vouchAdvice)
	case eviction == "" || settings["aof_enabled"] == "":
		return fmt.Errorf("%w: Redis does not show its settings in INFO; %s", store.ErrMayNotPersist, vouchAdvice)
	}
	return nil
}

// Events implements store.Vault. It reads more of the log only while it has not found the position.
func (s *Store) Events(ctx context.Context, namespace, after string) (store.Events, error) {
	for length := int64(1); ; length *= 10 {
		items, err := s.client.LRange(ctx, eventsKey(namespace), 0, length-1).Result()
		if err != nil {
			return store.Events{Position: after}, err
		}
		events, found := eventsAfter(items, after)
		if found {
			return events, nil
		}
		if int64(len(items)) < length || length >= store.EventLogLength {
			// The position "" is before the first event, which a full log may have dropped.
			events.Gap = after != "" || len(items) == store.EventLogLength
			return events, nil
		}
	}
}

// eventsAfter takes a log's items, newest first. If none has the position, it returns them all.
func eventsAfter(items []string, after string) (events store.Events, found bool) {
	for _, item := range items {
		position, event, _ := strings.Cut(item, " ")
		// A position is kept for long, and must not keep a large event in memory.
		position = strings.Clone(position)
		events.Position = cmp.Or(events.Position, position)
		if position == after {
			found = true
			break
		}
		events.List = append(events.List, event)
		events.Positions = append(events.Positions, position)
	}
	slices.Reverse(events.List)
	slices.Reverse(events.Positions)
	return events, found
}

// Note implements store.Vault.
func (s *Store) Note(ctx context.Context, namespace, name string) (string, error) {
	value, err := s.client.Get(ctx, noteKey(namespace, name)).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return value, err
}

// SetNote implements store.Vault.
func (s *Store) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	if value == "" {
		return s.client.Del(ctx, noteKey(namespace, name)).Err()
	}
	return s.client.Set(ctx, noteKey(namespace, name), value, keep).Err()
}
