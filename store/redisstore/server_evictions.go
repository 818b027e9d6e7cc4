package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Evictions is what one primary has evicted since it started, of any namespace.
type Evictions struct {
	// RunID changes when the server restarts, or another takes its address.
	RunID   string
	Address string
	// Policy is its maxmemory-policy.
	Policy string
	Keys   int64
}

// Evictions asks each primary. With an error, it still returns those that answered.
func (s *Store) Evictions(ctx context.Context) ([]Evictions, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	var mu sync.Mutex
	var servers []Evictions
	ask := func(ctx context.Context, primary *redis.Client) error {
		evictions, err := evictionsOf(ctx, primary)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		servers = append(servers, evictions)
		return nil
	}
	var err error
	if cluster, isCluster := s.client.(*redis.ClusterClient); isCluster {
		err = cluster.ForEachMaster(ctx, ask)
	} else {
		err = ask(ctx, s.client.(*redis.Client))
	}
	return servers, err
}

func evictionsOf(ctx context.Context, primary *redis.Client) (Evictions, error) {
	// Redis 6.2 takes one section or none, and these come from three.
	info := primary.InfoMap(ctx)
	if err := info.Err(); err != nil {
		return Evictions{}, err
	}
	keys, err := strconv.ParseInt(info.Item("Stats", "evicted_keys"), 10, 64)
	if err != nil {
		return Evictions{}, fmt.Errorf("INFO has no evicted_keys: %w", err)
	}
	return Evictions{
		RunID:   info.Item("Server", "run_id"),
		Address: primary.Options().Addr,
		Policy:  info.Item("Memory", "maxmemory_policy"),
		Keys:    keys,
	}, nil
}
