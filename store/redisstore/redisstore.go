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

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/lapses"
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
	// OnSweepFailure is told why ended records could not be deleted, events not
	// moved to their queue, or the holds of a failed decision not released.
	OnSweepFailure func(cause error)
	// Clock replaces Redis's clock. It is for tests: replicas must share one. The
	// store then does no work in the background.
	Clock func() time.Time
}

// Store is a store.Store in Redis, with all of the optional parts.
type Store struct {
	client  redis.UniversalClient
	options Options
	clock   func() time.Time
	// One of server and cluster is set.
	server   *server
	cluster  *cluster
	requests sync.Pool
	// queues has a *queue for each queueName.
	queues sync.Map
	// skew is Redis's clock less ours, as of the last reply.
	skew atomic.Int64

	generation *generation
	releases   releases
	index      *index
	lapses     *lapses.Watcher
	// stop ends the work in the background, and background waits for it.
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open returns a store for a URL with one of the Schemes. It connects on first
// use, and again whenever it must. Its errors never show the URL, which may hold
// a password.
func Open(address string, options Options) (*Store, error) {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	s := &Store{options: options, clock: options.Clock, generation: newGeneration()}
	client, err := connect(address, &options, s.generation)
	if err != nil {
		return nil, err
	}
	s.client = client
	s.requests.New = func() any { return newRequest() }
	if clusterClient, isCluster := client.(*redis.ClusterClient); isCluster {
		s.cluster = &cluster{store: s, client: clusterClient}
	} else {
		s.server = s.newServer("", s.exchange)
	}
	s.index = newIndex(s)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	if s.clock == nil {
		s.lapses = lapses.NewWatcher(s)
		s.background.Go(func() { panics.Restart(ctx, s.index.sweepUntil) })
		s.background.Go(func() { panics.Restart(ctx, s.index.scanUntil) })
		s.background.Go(func() { panics.Restart(ctx, s.watchMarksUntil) })
	}
	return s, nil
}

// Decide implements store.Store. Once begun it ignores ctx and waits for Redis,
// within the timeout, so that the caller learns what was charged. If it fails, any
// holds that it made are released, and its item is deleted, as soon as Redis answers again.
func (s *Store) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	c := calls.Get().(*call)
	c.txn = txn
	c.operation = operation(txn.Op)
	if txn.Item != nil {
		c.queue = s.queue(txn.Item.Namespace, txn.Item.Queue)
		c.items = []store.Item{txn.Item.Item}
	}
	err := s.do(ctx, c)
	outcome := c.outcome
	*c = call{}
	calls.Put(c)
	if err != nil || outcome.Verdict == store.Admitted {
		s.lapses.Note(txn)
	}
	s.index.uses.Note(txn, outcome)
	return outcome, err
}

var calls = sync.Pool{New: func() any { return new(call) }}

// Settle implements store.Store.
func (s *Store) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	c := &call{operation: opSettle, txn: txn}
	err := s.do(ctx, c)
	return c.found, err
}

// Renew implements store.Editor.
func (s *Store) Renew(ctx context.Context, txn store.Txn) (bool, error) {
	c := &call{operation: opRenew, txn: txn}
	err := s.do(ctx, c)
	return c.found, err
}

// Refund implements store.Editor.
func (s *Store) Refund(ctx context.Context, refund store.Refund) error {
	return s.do(ctx, &call{operation: opRefund, txn: store.Txn{Charges: refund.Charges}, chargedAt: refund.ChargedAt})
}

// Amend implements store.Editor.
func (s *Store) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	if len(change.Counts) > store.MaxLimits {
		return fmt.Errorf("an amendment has at most %d counts", store.MaxLimits)
	}
	return s.do(ctx, &call{operation: opAmend, change: &recordChange{key: key, amendment: change}})
}

// Now implements store.Editor.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	if s.clock != nil {
		return s.clock(), nil
	}
	return s.client.Time(ctx).Result()
}

// Client is the store's connection, for other data that shares its Redis. It
// never retries a command.
func (s *Store) Client() redis.UniversalClient { return s.client }

// Ping reports whether Redis answers.
func (s *Store) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	return s.client.Ping(ctx).Err()
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.releases.close(2 * s.options.Timeout)
	s.stop()
	s.lapses.Close()
	s.index.flushBeforeClosing()
	err := s.client.Close()
	s.background.Wait()
	return err
}

func (s *Store) do(ctx context.Context, c *call) error {
	err := ctx.Err()
	if err != nil {
		return err
	}
	hasCharges := c.operation != opAmend && c.operation != opPut
	if hasCharges && len(c.txn.Charges) == 0 || len(c.txn.Charges) > store.MaxCharges {
		return fmt.Errorf("a transaction has from 1 to %d charges", store.MaxCharges)
	}
	var isAnswered bool
	if c.operation == opPeek && len(c.txn.Charges) >= largePeek {
		isAnswered = s.peekHere(ctx, c)
	}
	switch {
	case isAnswered:
	case c.change != nil && c.change.isByOperator():
		// A full Redis fails decisions and opens the breaker, but still takes this.
		s.sendAlone(c, time.Now().Add(s.options.Timeout))
	case s.server != nil:
		s.server.do(c)
	case hasCharges:
		s.cluster.doCharges(c)
	default:
		s.cluster.do(c)
	}
	if c.err != nil {
		return fmt.Errorf("redis: %w", c.err)
	}
	return nil
}
