package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// ErrEvictionsHidden is wrapped by the error of Store.Evictions if Redis works, but does not tell.
var ErrEvictionsHidden = errors.New("this Redis does not show its evictions")

// Evictions is what one primary has evicted since it started, of any namespace.
type Evictions struct {
	// RunID changes when the server restarts, or another takes its address.
	RunID   string
	Address string
	// Policy is its maxmemory-policy.
	Policy string
	// MayEvictAccounts says that it has a memory limit, and a policy that also evicts
	// keys with no expiry. What belongs to an account has none.
	MayEvictAccounts bool
	Keys             int64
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
	cluster, isCluster := s.client.(*redis.ClusterClient)
	if isCluster {
		err = cluster.ForEachMaster(ctx, ask)
	} else {
		err = ask(ctx, s.client.(*redis.Client))
	}
	return servers, err
}

func evictionsOf(ctx context.Context, primary *redis.Client) (Evictions, error) {
	// Redis 6.2 takes one section or none, and these come from three.
	info := primary.InfoMap(ctx)
	err := info.Err()
	if redis.IsPermissionError(err) || redis.HasErrorPrefix(err, "unknown command") {
		return Evictions{}, fmt.Errorf("%w: %w", ErrEvictionsHidden, err)
	}
	if err != nil {
		return Evictions{}, err
	}
	keys, err := strconv.ParseInt(info.Item("Stats", "evicted_keys"), 10, 64)
	if err != nil {
		return Evictions{}, fmt.Errorf("%w: INFO has no evicted_keys", ErrEvictionsHidden)
	}
	policy := info.Item("Memory", "maxmemory_policy")
	hasLimit := info.Item("Memory", "maxmemory") != "0"
	return Evictions{
		MayEvictAccounts: hasLimit && strings.HasPrefix(policy, "allkeys-"),

		RunID:   info.Item("Server", "run_id"),
		Address: primary.Options().Addr,
		Policy:  policy,
		Keys:    keys,
	}, nil
}
