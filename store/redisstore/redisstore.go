// Package redisstore counts in Redis 6.2 or later, so that replicas share their
// limits. One Lua script decides a batch of requests on Redis's clock, and no
// charge is ever sent twice.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/plangate/plangate/store"
)

// DefaultTimeout lets a call wait its turn and then run within Envoy's timeout
// in the generated config.
const DefaultTimeout = 750 * time.Millisecond

// Options configure a Store. The zero value is ready for use.
type Options struct {
	// Timeout bounds one trip to Redis, and also the wait for a turn.
	Timeout time.Duration
	// Clock replaces Redis's clock. It is for tests: replicas must share one.
	Clock func() time.Time
}

// Store is a store.Store in Redis.
type Store struct {
	client   redis.UniversalClient
	clock    func() time.Time
	batcher  batcher
	requests sync.Pool
	// skew is Redis's clock less ours, as of the last reply.
	skew atomic.Int64
}

// Open returns a store for a redis://, rediss:// or unix:// URL. It connects on
// first use, and again whenever it must. Its errors never show the URL, which
// may hold a password.
func Open(address string, options Options) (*Store, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	config.MaxRetries = -1
	config.DialerRetries = 1
	config.ContextTimeoutEnabled = true
	config.PoolSize = maxSenders + 1
	config.Protocol = 2
	config.DisableIdentity = true
	config.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

	s := &Store{client: redis.NewClient(config), clock: options.Clock}
	s.batcher.send, s.batcher.timeout = s.send, cmp.Or(options.Timeout, DefaultTimeout)
	s.requests.New = func() any { return newRequest() }
	return s, nil
}

func parseURL(address string) (*redis.Options, error) {
	// The parsers quote their input, and a stray "/", "?" or "#" in a password
	// moves the rest of it into the part that they complain of.
	malformed := errors.New("the Redis URL is not valid: write redis://[USER:PASSWORD@]HOST:PORT[/DB] " +
		"or unix:///PATH, with only the options of go-redis after a ?, and percent-encode the password")
	if parsed, err := url.Parse(address); err != nil || parsed.Fragment != "" || parsed.Opaque != "" {
		return nil, malformed
	}
	config, err := redis.ParseURL(address)
	if err != nil {
		return nil, malformed
	}
	return config, nil
}

// Decide implements store.Store. Once begun it ignores ctx and waits for Redis,
// within the timeout, so that the caller learns what was charged.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	c := &call{kind: kindDecide, txn: txn}
	if txn.Peek {
		c.kind = kindPeek
	}
	err := s.do(ctx, c)
	return c.outcome, err
}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	c := &call{kind: kindSettle, txn: txn}
	err := s.do(ctx, c)
	return c.settled, err
}

// Ping reports whether Redis answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.batcher.timeout)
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
	if s.batcher.do(c); c.err != nil {
		return fmt.Errorf("redis: %w", c.err)
	}
	return nil
}

// send runs a batch. Calls whose calendar windows were stale were not charged,
// and go again with the time that Redis gave.
func (s *Store) send(batch []*call) {
	ctx, cancel := context.WithTimeout(context.Background(), s.batcher.timeout)
	defer cancel()
	for attempt := 0; attempt < 3 && len(batch) > 0; attempt++ {
		s.exchange(ctx, batch)
		var stale []*call
		for _, c := range batch {
			if errors.Is(c.err, errStale) {
				stale = append(stale, c)
			}
		}
		batch = stale
	}
}

func (s *Store) exchange(ctx context.Context, batch []*call) {
	r := s.requests.Get().(*request)
	defer s.requests.Put(r)
	r.reset()
	guess := time.Now().Add(time.Duration(s.skew.Load()))
	if s.clock != nil {
		guess = s.clock()
	}
	for _, c := range batch {
		r.add(c, guess)
	}
	items, err := s.runScript(ctx, r)
	if err != nil {
		for _, c := range batch {
			c.err = err
		}
		return
	}
	answers := reply{items: items}
	answers.next()
	now := time.UnixMilli(answers.number(6))
	s.skew.Store(int64(time.Until(now)))
	for _, c := range batch {
		answers.answer(c, now)
	}
}
