package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/health"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store/redisstore"
)

// The reasons not to be ready. /readyz shows them.
const (
	storeNotReached = "the store has not taken a write yet; the log says why"
	draining        = "draining"
)

// probeEvery is the pause between tries to reach the store at the start.
const probeEvery = 250 * time.Millisecond

// readiness answers /readyz and gRPC's health check alike. A later outage of the
// store does not change it: every replica would drop out at once, and none would
// be left to apply on_store_error.
type readiness struct {
	health *health.Server

	mu sync.Mutex
	// obstacles are the reasons not to be ready.
	obstacles map[string]bool
}

func newReadiness() *readiness {
	return &readiness{health: health.NewServer(), obstacles: map[string]bool{}}
}

// hold makes the replica not ready, until the same reason is released.
func (r *readiness) hold(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacles[reason] = true
	r.health.Shutdown()
}

func (r *readiness) release(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.obstacles, reason)
	if len(r.obstacles) == 0 {
		r.health.Resume()
	}
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	obstacles := slices.Sorted(maps.Keys(r.obstacles))
	r.mu.Unlock()
	if len(obstacles) > 0 {
		http.Error(w, strings.Join(obstacles, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// checkStore tries the store once, and sets the readiness. So a replica that could
// only answer 503 does not take over from one that works, as in a rollout with a
// wrong password. It returns an error only for a store on which plangate cannot count.
func (r replica) checkStore(ctx context.Context) (works bool, unsuitable error) {
	err := r.stores.probe(ctx, r.engines.namespace)
	descriptors := r.engines.descriptors
	if err == nil && descriptors != nil && descriptors.namespace != r.engines.namespace {
		err = r.stores.probe(ctx, descriptors.namespace)
	}
	if err == nil {
		r.ready.release(storeNotReached)
		return true, nil
	}
	if errors.Is(err, redisstore.ErrUnsuitable) {
		return false, fmt.Errorf("--store: %w", err)
	}
	if ctx.Err() == nil {
		r.common.sampled.Error("cannot reach the store; trying again", zap.Error(err))
	}
	// Descriptor files have no on_store_error.
	if r.engines.descriptors != nil || r.engines.policy().OnStoreError == parsed.Deny {
		r.ready.hold(storeNotReached)
	} else {
		r.ready.release(storeNotReached)
	}
	return false, nil
}

// awaitStore repeats checkStore until the store works, proves unsuitable, or ctx ends.
func (r replica) awaitStore(ctx context.Context) (unsuitable error) {
	for sleep(ctx, probeEvery) {
		works, err := r.checkStore(ctx)
		if works || err != nil {
			return err
		}
	}
	return nil
}
