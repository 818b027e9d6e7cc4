package stores

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/store/redisstore"
)

const (
	askEvictionsEvery = 2 * time.Second
	// logEvictionsEvery keeps a Redis that evicts all day from filling the log.
	logEvictionsEvery = time.Minute
)

// evictionWatch counts and logs the keys that Redis evicts. An evicted record
// gives its caller a fresh limit, and no decision can tell that it happened.
type evictionWatch struct {
	redis   *redisstore.Store
	evicted prometheus.Counter
	log     *zap.Logger

	// totals has each server's count when it was last asked.
	totals map[string]int64
	// loggedAt is when evictions were last logged.
	loggedAt time.Time
	// loggedHidden says that the log has told of a Redis that does not show them.
	loggedHidden bool
}

// WatchEvictions asks Redis in the background. For the other stores the count stays at 0.
func (s Stores) WatchEvictions(env process.Env) {
	w := &evictionWatch{
		redis:  s.Redis,
		log:    env.Log,
		totals: map[string]int64{},
		evicted: promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "plangate_store_evictions_total", Help: "Keys that Redis has evicted for lack of memory since this replica first asked it.",
		}),
	}
	if s.Redis != nil {
		env.Background.Start(w.run)
	}
}

// run asks Redis until ctx ends.
func (w *evictionWatch) run(ctx context.Context) {
	for {
		servers, err := w.redis.Evictions(ctx)
		if err != nil {
			w.logFailure(err)
		}
		for _, server := range servers {
			w.note(server)
		}
		if !process.Sleep(ctx, askEvictionsEvery) {
			return
		}
	}
}

func (w *evictionWatch) logFailure(err error) {
	if !errors.Is(err, redisstore.ErrEvictionsHidden) || w.loggedHidden {
		// An outage has its own line in the log.
		w.log.Debug("cannot ask Redis for its evictions", zap.Error(err))
		return
	}
	w.loggedHidden = true
	w.log.Warn("evictions cannot be counted; allow the command INFO, or watch them where Redis is hosted", zap.Error(err))
}

// note takes what one server has answered.
func (w *evictionWatch) note(server redisstore.Evictions) {
	before, known := w.totals[server.RunID]
	w.totals[server.RunID] = server.Keys
	if !known && server.MayEvictAccounts {
		w.log.Warn("when this Redis is full it may evict the quotas, bans and usage of accounts; set maxmemory-policy noeviction",
			zap.String("server", server.Address), zap.String("maxmemory_policy", server.Policy))
	}
	// A count goes down when an operator resets Redis's statistics.
	if !known || server.Keys <= before {
		return
	}
	w.evicted.Add(float64(server.Keys - before))
	if time.Since(w.loggedAt) < logEvictionsEvery {
		return
	}
	w.loggedAt = time.Now()
	w.log.Error("Redis is evicting keys, and an evicted caller gets a fresh limit; give it more memory, or set maxmemory-policy noeviction",
		zap.String("server", server.Address), zap.String("maxmemory_policy", server.Policy), zap.Int64("evicted_keys", server.Keys))
}
