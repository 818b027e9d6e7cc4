package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// markEvery is how often a replica looks whether Redis was emptied.
const markEvery = 250 * time.Millisecond

// generation counts the times that Redis may have lost data. It learns of them in three ways:
//
//   - Each new connection asks which server it has reached, before any call uses it.
//   - In a cluster, a call goes to an address that was not among the primaries.
//   - Each primary has a mark for each namespace: a key with a random value. One that
//     is gone or has changed shows that the server was emptied.
type generation struct {
	count atomic.Uint64
	// wake asks for the marks of a new namespace.
	wake chan struct{}

	mu sync.Mutex
	// seen has the latest identity of each address, and the latest value of each mark.
	seen map[string]string
}

func newGeneration() *generation {
	return &generation{wake: make(chan struct{}, 1), seen: map[string]string{}}
}

// Generation implements store.Editor. It may also change where nothing was lost, as
// after a clean restart. If Redis denies INFO, it changes with each new connection.
func (s *Store) Generation() uint64 { return s.generation.count.Load() }

// note starts a generation if something is not as it was last seen.
func (g *generation) note(name, value string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	earlier, wasSeen := g.seen[name]
	g.seen[name] = value
	if wasSeen && earlier != value {
		g.count.Add(1)
	}
}

// identify is called with each new connection. A server's run ID changes when it
// restarts, and its replication ID when it is promoted.
func (g *generation) identify(ctx context.Context, conn *redis.Conn) error {
	info := conn.InfoMap(ctx)
	err := info.Err()
	_, wasRefused := errors.AsType[redis.Error](err)
	if err != nil && !wasRefused {
		return err
	}
	identity := info.Item("Server", "run_id") + info.Item("Replication", "master_replid")
	if identity == "" {
		identity = rand.Text()
	}
	g.note(conn.String(), identity)
	return nil
}

// identifyPrimary is identify for a client of Sentinel, which also connects to the sentinels.
func (g *generation) identifyPrimary(ctx context.Context, conn *redis.Conn) error {
	// go-redis has this in place of the address of whichever server is the primary.
	if !strings.Contains(conn.String(), "FailoverClient") {
		return nil
	}
	return g.identify(ctx, conn)
}

func (g *generation) markSoon() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

// watchMarksUntil looks at the marks until ctx ends.
func (s *Store) watchMarksUntil(ctx context.Context) {
	ticker := time.NewTicker(markEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.generation.wake:
		}
		s.checkMarks(ctx)
	}
}

// checkMarks reports no failure: the calls to the same server do.
func (s *Store) checkMarks(ctx context.Context) {
	namespaces := s.index.allNamespaces()
	if len(namespaces) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.Timeout)
	defer cancel()
	tags := []string{"0"}
	if s.cluster != nil {
		tags = s.cluster.tagOfEachPrimary(ctx)
	}
	var checks sync.WaitGroup
	for _, n := range namespaces {
		for _, tag := range tags {
			checks.Go(func() { s.checkMark(ctx, n.name+":mark:{"+tag+"}") })
		}
	}
	checks.Wait()
}

func (s *Store) checkMark(ctx context.Context, key string) {
	value, err := s.client.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		// Another replica may be first. If this fails, the mark reads as "".
		s.client.SetArgs(ctx, key, rand.Text(), redis.SetArgs{Mode: "NX"})
		value, err = s.client.Get(ctx, key).Result()
	}
	if err == nil || errors.Is(err, redis.Nil) {
		s.generation.note(key, value)
	}
}
