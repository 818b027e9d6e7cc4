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
	cluster, isCluster := s.client.(*redis.ClusterClient)
	if !isCluster {
		return s.scan(ctx, s.client, pattern, visit)
	}
	var turn sync.Mutex
	return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		turn.Lock()
		defer turn.Unlock()
		return s.scan(ctx, node, pattern, visit)
	})
}

func (s *Store) scan(ctx context.Context, node redis.Cmdable, pattern string, visit func(string, []byte) error) error {
	for cursor := uint64(0); ; {
		names, next, err := node.Scan(ctx, cursor, pattern, 1000).Result()
		if err != nil {
			return err
		}
		pipeline, values := s.client.Pipeline(), make([]*redis.SliceCmd, len(names))
		for i, name := range names {
			// Unlike GET, this does not fail on a record that has just expired.
			values[i] = pipeline.MGet(ctx, name)
		}
		_, err = pipeline.Exec(ctx)
		for i := 0; i < len(names) && err == nil; i++ {
			if data, exists := values[i].Val()[0].(string); exists {
				err = visit(names[i], []byte(data))
			}
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

// Amend implements store.Inspector.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	// The script takes the change in the fields of a charge.
	charge := store.Charge{Record: key, Terms: &store.Terms{}, Cost: change.BanFor.Milliseconds(), Hold: change.Reset, Own: change.Pardon}
	return s.do(ctx, &call{kind: kindAmend, txn: store.Txn{Charges: []store.Charge{charge}}})
}

// Now implements store.Inspector.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	return s.client.Time(ctx).Result()
}
