package process

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/health"
)

// Readiness answers /readyz and gRPC's health check alike. A later outage of the
// store does not change it: every replica would drop out at once, and none would
// be left to apply on_store_error.
type Readiness struct {
	// Health is gRPC's health service.
	Health *health.Server

	mu sync.Mutex
	// obstacles are the reasons not to be ready.
	obstacles map[string]bool
}

// NewReadiness returns one that is ready.
func NewReadiness() *Readiness {
	return &Readiness{Health: health.NewServer(), obstacles: map[string]bool{}}
}

// Hold makes the replica not ready, until the same reason is released.
func (r *Readiness) Hold(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.obstacles[reason] = true
	r.Health.Shutdown()
}

// Release removes a reason not to be ready.
func (r *Readiness) Release(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.obstacles, reason)
	if len(r.obstacles) == 0 {
		r.Health.Resume()
	}
}

func (r *Readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.mu.Lock()
	obstacles := slices.Sorted(maps.Keys(r.obstacles))
	r.mu.Unlock()
	if len(obstacles) > 0 {
		http.Error(w, strings.Join(obstacles, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
