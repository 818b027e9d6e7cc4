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

// ARGV is the log's item and last index, then each write's name, old value and new.
const writeEntriesScript = `
for i = 3, #ARGV, 3 do
  if (redis.call('HGET', KEYS[1], ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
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

// CheckDurable implements store.Vault. Entries never expire, so only the allkeys
// policies can evict them.
func (s *Store) CheckDurable(ctx context.Context) error {
	check := func(ctx context.Context, node *redis.Client) error {
		info := node.InfoMap(ctx, "memory")
		if err := info.Err(); err != nil {
			return fmt.Errorf("cannot read the eviction policy of Redis: %w", err)
		}
		if policy := info.Item("Memory", "maxmemory_policy"); policy != "noeviction" && !strings.HasPrefix(policy, "volatile-") {
			return fmt.Errorf("%w: Redis has maxmemory-policy %q; set it to noeviction or a volatile- policy", store.ErrNotDurable, policy)
		}
		return nil
	}
	if cluster, isCluster := s.client.(*redis.ClusterClient); isCluster {
		return cluster.ForEachMaster(ctx, check)
	}
	return check(ctx, s.client.(*redis.Client))
}

// Events implements store.Vault.
func (s *Store) Events(ctx context.Context, namespace, after string) (store.Events, error) {
	events := store.Events{Position: after}
	items, err := s.client.LRange(ctx, eventsKey(namespace), 0, 0).Result()
	if err != nil || len(items) == 0 && after == "" || len(items) > 0 && strings.HasPrefix(items[0], after+" ") {
		return events, err
	}
	items, err = s.client.LRange(ctx, eventsKey(namespace), 0, -1).Result()
	events.Position, events.Gap = "", after != "" || len(items) == store.EventLogLength
	for _, item := range items {
		position, event, _ := strings.Cut(item, " ")
		if events.Position = cmp.Or(events.Position, position); position == after {
			events.Gap = false
			break
		}
		events.List = append(events.List, event)
	}
	slices.Reverse(events.List)
	return events, err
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
