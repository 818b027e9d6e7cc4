package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/store/breaker"
)

// server is one primary. Each has a queue and a breaker of its own, so that a
// shard that is down delays no other.
type server struct {
	batcher batcher
	breaker breaker.Breaker
}

// newServer takes a function that fills in each call's result, and returns an
// error if the server as a whole failed.
func (s *Store) newServer(name string, trip func(context.Context, []*call) error) *server {
	primary := new(server)
	if s.options.OnOutage != nil {
		primary.breaker.OnChange = func(cause error) { s.options.OnOutage(name, cause) }
	}
	primary.batcher.timeout = s.options.Timeout
	primary.batcher.send = func(batch []*call) (answered bool) {
		err := s.send(batch, trip)
		primary.breaker.Report(err)
		return err == nil
	}
	return primary
}

// serverOf returns the primary that has a key.
func (s *Store) serverOf(ctx context.Context, key string) (*server, error) {
	if s.cluster == nil {
		return s.server, nil
	}
	primary, err := s.cluster.primary(ctx, key)
	if err != nil {
		return nil, err
	}
	return s.cluster.server(primary), nil
}

// do returns once the call has its result.
func (primary *server) do(c *call) {
	isTrial, err := primary.breaker.Allow()
	if err != nil {
		c.err = err
		return
	}
	if isTrial {
		defer primary.breaker.EndTrial()
	}
	primary.batcher.do(c)
	if errors.Is(c.err, errQueueTimeout) && primary.breaker.Healthy() {
		// Redis answers, but has more calls than it can take.
		c.err = breaker.ErrOverloaded
	}
}

// maxAttempts is how often a call that was not charged is sent. It may ask for more
// keys twice: for a set, and for events.
const maxAttempts = 5

// wasLeftAlone reports whether a call changed nothing, and is likely to pass when it
// goes again: with the time that Redis gave, with more keys, or on a connection to the new primary.
func wasLeftAlone(err error) bool {
	if err == nil {
		return false
	}
	return errors.Is(err, errStale) || errors.Is(err, errLate) || errors.Is(err, errUndeclared) || redis.IsReadOnlyError(err)
}

// send runs a batch, and again those of its calls that were left alone.
func (s *Store) send(batch []*call, trip func(context.Context, []*call) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.options.Timeout)
	defer cancel()
	for attempt := 0; attempt < maxAttempts && len(batch) > 0; attempt++ {
		err = survivePanic(ctx, batch, trip)
		var again []*call
		for _, c := range batch {
			if wasLeftAlone(c.err) {
				again = append(again, c)
			}
		}
		batch = again
	}
	return err
}

// sendAlone runs a call in a batch of its own, past any queue and breaker. A slot on
// the move turns a script away before it runs, so it goes again until a deadline.
// Alone, it waits on no other call's keys, and the client follows it.
func (s *Store) sendAlone(c *call, deadline time.Time) {
	for pause := 5 * time.Millisecond; ; pause += 5 * time.Millisecond {
		_ = s.send([]*call{c}, s.exchange) // c keeps the error.
		if !isRedirect(c.err) || time.Now().After(deadline) {
			return
		}
		time.Sleep(pause)
	}
}

// survivePanic makes a trip, and turns a panic into the error of every call. The
// goroutine sends for other callers too, who would otherwise wait for ever.
func survivePanic(ctx context.Context, batch []*call, trip func(context.Context, []*call) error) error {
	err := panics.Catch(func() error { return trip(ctx, batch) })
	if errors.Is(err, panics.ErrPanic) {
		for _, c := range batch {
			c.err = err
		}
	}
	return err
}

// exchange runs a batch as one script.
func (s *Store) exchange(ctx context.Context, batch []*call) error {
	r := s.encode(ctx, batch)
	defer s.requests.Put(r)
	cmd := s.command(ctx, r, false)
	err := s.client.Process(ctx, cmd)
	if lacksScript(err) {
		cmd = s.command(ctx, r, true)
		_ = s.client.Process(ctx, cmd) // cmd keeps the error.
	}
	if s.cluster == nil && (isRedirect(cmd.Err()) || redis.HasErrorPrefix(cmd.Err(), "CROSSSLOT")) {
		cmd.SetErr(fmt.Errorf("this server is part of a cluster, so the URL must start with redis+cluster:// (%w)", cmd.Err()))
	}
	s.decode(cmd, r, batch)
	return cmd.Err()
}
