package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/refusals"
	"github.com/plangate/plangate/store/sqlitestore"
)

// stores are the ways to reach the one store that --store names.
type stores struct {
	// kind is the scheme of its URL.
	kind    string
	backend store.Store
	// redis is backend if that is Redis, and otherwise nil.
	redis *redisstore.Store
	// guarded is backend behind a bounded queue and a cache of refusals. Decisions use it.
	guarded store.Store
}

// openStores opens the store. policy is nil where descriptor files stand alone.
func openStores(config Config, policy *plans.Policy, c common) (stores, error) {
	scheme, path, _ := strings.Cut(strings.TrimSpace(config.Store), ":")
	kind := strings.ToLower(scheme)
	backend, err := openBackend(config, kind, path, c)
	if err != nil {
		return stores{}, fmt.Errorf("--store: %w", err)
	}
	if kind == "memory" {
		if config.HasDescriptors() || policy.KeepUsage > 0 {
			c.log.Warn("on the memory store each replica counts alone, and counts and daily usage are lost on exit; --store names another")
		}
		return stores{kind: kind, backend: backend, guarded: backend}, nil
	}
	// Half of the calls in flight may wait for the store. The other half stays free for answers by on_store_error.
	queue := breaker.NewQueue(backend, (config.MaxInFlight+1)/2)
	redis, _ := backend.(*redisstore.Store)
	return stores{kind: kind, backend: backend, redis: redis, guarded: refusals.Wrap(queue)}, nil
}

func openBackend(config Config, kind, path string, c common) (store.Store, error) {
	switch {
	case slices.Contains(redisstore.Schemes, kind):
		return openRedis(config.Store, config.RedisConfig, c)
	case kind != "memory" && kind != "sqlite":
		return nil, fmt.Errorf("expected memory, sqlite:PATH, or a URL that starts with %s://", strings.Join(redisstore.Schemes, "://, "))
	case config.hasCredentials():
		return nil, fmt.Errorf("a password or certificate for Redis is given, but the store is %s", kind)
	case kind == "sqlite":
		return sqlitestore.Open(strings.TrimPrefix(path, "//"), sqlitestore.Options{Timeout: config.StoreTimeout})
	}
	return memstore.New(memstore.Options{}), nil
}

// probe says why the store cannot count in a namespace. It changes no counter.
func (s stores) probe(ctx context.Context, namespace string) error {
	// The owner is random, so that on a cluster some try finds a live shard.
	record := store.Key{Name: fmt.Sprintf("%s:{probe:%d}", namespace, rand.Uint32())}
	var err error
	if s.redis != nil {
		err = s.redis.Check(ctx, namespace)
	}
	if err == nil {
		_, err = s.backend.Decide(ctx, store.Txn{Peek: true, Charges: []store.Charge{{Record: record, Terms: new(store.Terms)}}})
	}
	if err != nil {
		return fmt.Errorf("in the namespace %s: %w", namespace, err)
	}
	return nil
}
