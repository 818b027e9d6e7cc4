// Package redisstore counts in Redis 6.2 or later, so that replicas share their
// limits. One Lua script decides a batch of requests on Redis's clock, and no
// charge is ever sent twice.
package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/store"
)

// DefaultTimeout lets a call wait its turn and then run within Envoy's timeout
// in the generated config.
const DefaultTimeout = 750 * time.Millisecond

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// Timeout bounds one trip to Redis, and also the wait for a turn.
	Timeout time.Duration
	// Password replaces the URL's, and is asked for each new connection.
	Password func() (string, error)
	// SentinelPassword replaces the URL's for the sentinels.
	SentinelPassword string
	// TLS gives the RootCAs and Certificates for each new connection.
	TLS func() *tls.Config
	// OnOutage is told why calls to a server now fail at once, and nil when they
	// no longer do. Only a cluster's servers have a name.
	OnOutage func(server string, cause error)
	// Clock replaces Redis's clock. It is for tests: replicas must share one.
	Clock func() time.Time
}

// Store is a store.Store in Redis.
type Store struct {
	client  redis.UniversalClient
	options Options
	clock   func() time.Time
	// One of server and cluster is set.
	server   *server
	cluster  *cluster
	requests sync.Pool
	// skew is Redis's clock less ours, as of the last reply.
	skew atomic.Int64
}

// Open returns a store for a URL with one of the Schemes. It connects on first
// use, and again whenever it must. Its errors never show the URL, which may hold
// a password.
func Open(address string, options Options) (*Store, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	client, err := connect(address, &options)
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, options: options, clock: options.Clock}
	s.requests.New = func() any { return newRequest() }
	if clusterClient, isCluster := client.(*redis.ClusterClient); isCluster {
		s.cluster = &cluster{store: s, client: clusterClient}
	} else {
		s.server = s.newServer("", s.exchange)
	}
	return s, nil
}

// Decide implements store.Store. Once begun it ignores ctx and waits for Redis,
// within the timeout, so that the caller learns what was charged.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	c := calls.Get().(*call)
	if c.txn = txn; txn.Peek {
		c.kind = kindPeek
	}
	err := s.do(ctx, c)
	outcome := c.outcome
	*c = call{}
	calls.Put(c)
	return outcome, err
}

var calls = sync.Pool{New: func() any { return new(call) }}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	c := &call{kind: kindSettle, txn: txn}
	err := s.do(ctx, c)
	return c.settled, err
}

// Ping reports whether Redis answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.client.Ping(ctx).Err()
}

// Close implements store.Store.
func (s *Store) Close() error { return s.client.Close() }

func (s *Store) do(ctx context.Context, c *call) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if n := len(c.txn.Charges); n == 0 || n > store.MaxCharges {
		return fmt.Errorf("a transaction has from 1 to %d charges", store.MaxCharges)
	}
	switch {
	case s.server != nil:
		s.server.do(c)
	case spans(c.txn.Charges):
		s.cluster.doSpanning(c)
	default:
		s.cluster.do(c)
	}
	if c.err != nil {
		return fmt.Errorf("redis: %w", c.err)
	}
	return nil
}

// Refund implements store.Refunder.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	_, err := s.Settle(ctx, store.Txn{Charges: refund.Charges, Refund: true, ChargedAt: refund.ChargedAt})
	return err
}
