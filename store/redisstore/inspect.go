package redisstore

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// Client is the store's connection, for other data that shares its Redis. It
// never retries a command.
func (s *Store) Client() redis.UniversalClient { return s.client }

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// Each implements store.Inspector. It scans all of Redis, a little at a time.
func (s *Store) Each(ctx context.Context, prefix, infix string, visit func(name string, data []byte) error) error {
	pattern := globEscaper.Replace(prefix) + "*" + globEscaper.Replace(infix) + "*"
	return s.scan(ctx, pattern, func(names []string) error {
		records, err := s.Read(ctx, names)
		if err != nil {
			return err
		}
		for i, data := range records {
			if data == nil {
				continue
			}
			if err := visit(names[i], data); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan visits the keys of every primary that match a pattern, one page at a time.
func (s *Store) scan(ctx context.Context, pattern string, visit func(names []string) error) error {
	cluster, isCluster := s.client.(*redis.ClusterClient)
	if !isCluster {
		return scanServer(ctx, s.client, pattern, visit)
	}
	var turn sync.Mutex
	return cluster.ForEachMaster(ctx, func(ctx context.Context, primary *redis.Client) error {
		turn.Lock()
		defer turn.Unlock()
		return scanServer(ctx, primary, pattern, visit)
	})
}

func scanServer(ctx context.Context, server redis.Cmdable, pattern string, visit func([]string) error) error {
	var cursor uint64
	for {
		names, next, err := server.Scan(ctx, cursor, pattern, pageSize).Result()
		if err != nil {
			return err
		}
		if err := visit(names); err != nil {
			return err
		}
		if next == 0 {
			return nil
		}
		cursor = next
	}
}

// Amend implements store.Inspector.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	return s.do(ctx, &call{operation: opAmend, change: &recordChange{key: key, amendment: change}})
}

// Now implements store.Inspector.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	return s.client.Time(ctx).Result()
}
