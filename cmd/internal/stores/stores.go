// Package stores opens the store that a server's flags name, and watches its health.
package stores

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
	"github.com/plangate/plangate/store/verdicts"
)

// Stores are the ways to reach the one store that --store names.
type Stores struct {
	// Kind is the scheme of its URL.
	Kind    string
	Backend store.Store
	// Redis is Backend if that is Redis, and otherwise nil.
	Redis *redisstore.Store
	// Guarded is Backend behind a bounded queue and a cache of verdicts. Decisions use it.
	Guarded store.Store

	// path is that of a SQLite file.
	path string
}

// Config says which store to open.
type Config struct {
	// URL is the value of --store.
	URL string
	RedisFlags
	// MaxWaiting is the most calls that wait for Redis or SQLite.
	MaxWaiting int
}

// Scheme returns what kind of store or books a URL names, in lower case.
func Scheme(url string) string {
	scheme, _, _ := strings.Cut(strings.TrimSpace(url), ":")
	return strings.ToLower(scheme)
}

// Open opens the store. The caller closes its Backend.
func Open(config Config, env process.Env) (Stores, error) {
	kind := Scheme(config.URL)
	_, path, _ := strings.Cut(strings.TrimSpace(config.URL), ":")
	path = strings.TrimPrefix(path, "//")
	backend, err := openBackend(config, kind, path, env)
	if err != nil {
		return Stores{}, fmt.Errorf("--store: %w", err)
	}
	if kind == "memory" {
		return Stores{Kind: kind, Backend: backend, Guarded: backend}, nil
	}
	queue := breaker.NewQueue(backend, config.MaxWaiting)
	redis, _ := backend.(*redisstore.Store)
	return Stores{Kind: kind, Backend: backend, Redis: redis, Guarded: verdicts.Wrap(queue), path: path}, nil
}

func openBackend(config Config, kind, path string, env process.Env) (store.Store, error) {
	switch {
	case slices.Contains(redisstore.Schemes, kind):
		return openRedis(config.URL, config.RedisFlags, env)
	case kind != "memory" && kind != "sqlite":
		return nil, fmt.Errorf("expected memory, sqlite:PATH, or a URL that starts with %s://", strings.Join(redisstore.Schemes, "://, "))
	case config.hasCredentials():
		return nil, fmt.Errorf("a password or certificate for Redis is given, but the store is %s", kind)
	case kind == "sqlite":
		return sqlitestore.Open(path, sqlitestore.Options{Timeout: config.StoreTimeout})
	}
	return memstore.New(memstore.Options{}), nil
}

// Source returns a namespace as the upgrade reads it, or nil for the memory store. The caller closes it.
func (s Stores) Source(namespace string) (*upgrade.Source, error) {
	switch backend := s.Backend.(type) {
	case *redisstore.Store:
		return upgrade.FromRedis(backend, namespace), nil
	case *sqlitestore.Store:
		return upgrade.FromSQLite(backend, s.path, namespace)
	}
	return nil, nil
}

// Probe says why the store cannot count in a namespace. It changes no counter.
func (s Stores) Probe(ctx context.Context, namespace string) error {
	// The owner is random, so that on a cluster some try finds a live shard.
	record := store.Key{Name: fmt.Sprintf("%s:{probe:%d}", namespace, rand.Uint32())}
	var err error
	if s.Redis != nil {
		err = s.Redis.Check(ctx, namespace)
	}
	if err == nil {
		_, err = store.Peek{{Record: record, Terms: new(store.Terms)}}.Send(ctx, s.Backend)
	}
	if err != nil {
		return fmt.Errorf("in the namespace %s: %w", namespace, err)
	}
	return nil
}
