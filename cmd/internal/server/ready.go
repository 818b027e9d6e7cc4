package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/health"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

const (
	storeNotReached = "the store has not answered yet; the log says why"
	draining        = "draining"
	probeEvery      = 250 * time.Millisecond
)

// readiness answers /readyz and gRPC's health check alike. A later outage of the
// store does not change it: every replica would drop out at once, and none be
// left to apply on_store_error.
type readiness struct {
	health *health.Server
	mu     sync.Mutex
	// obstacle is "" when ready.
	obstacle string
}

func (r *readiness) set(obstacle string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.obstacle == draining {
		return
	}
	switch r.obstacle = obstacle; obstacle {
	case "":
		r.health.Resume()
	default:
		r.health.Shutdown()
	}
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	obstacle := r.obstacle
	r.mu.Unlock()
	if obstacle != "" {
		http.Error(w, obstacle, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// awaitStore keeps a replica that could only answer 503 from taking over from
// one that works, such as in a rollout with a wrong password.
func (s *service) awaitStore(ctx context.Context, ready *readiness) {
	probe := func() bool {
		err := s.probeStore(ctx, s.gate.Policy().Namespace)
		if err == nil && s.Descriptors != "" {
			err = s.probeStore(ctx, s.descriptorsNamespace())
		}
		if err != nil && ctx.Err() == nil {
			s.sampled.Error("cannot reach the store; trying again", zap.Error(err))
		}
		// Descriptor files have no on_store_error.
		if err != nil && (s.gate.Policy().OnStoreError == plans.Deny || s.Descriptors != "") {
			ready.set(storeNotReached)
		} else {
			ready.set("")
		}
		return err == nil
	}
	if probe() {
		return
	}
	go func() {
		for reached := false; !reached && ctx.Err() == nil; reached = probe() {
			time.Sleep(probeEvery)
		}
	}()
}

// probeStore runs the script, and writes nothing. Its record's owner is random, so
// that it can find a live shard.
func (s *service) probeStore(ctx context.Context, namespace string) error {
	record := store.Key{Name: fmt.Sprintf("%s:{probe:%d}", namespace, rand.Uint32())}
	if _, err := s.backend.Decide(ctx, store.Txn{Peek: true, Charges: []store.Charge{{Record: record, Terms: new(store.Terms)}}}); err != nil {
		return fmt.Errorf("in the namespace %s: %w", namespace, err)
	}
	return nil
}
