package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/internal/watch"
)

// slowStart is how long a start may take before the admin port says why.
const slowStart = 2 * time.Second

const startingReason = "the first start on these books copies the store into them, and needs both; the log says how that goes"

// answerProbes opens the admin port for /healthz and /readyz alone if a start is slow, so that
// the replica is not killed as dead while it copies or waits. Calling stop frees the port.
func answerProbes(config Config, env process.Env) (stop func()) {
	if config.module != nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if process.Sleep(ctx, slowStart) {
			serveProbes(ctx, config, env)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// serveProbes leaves it to the true admin port to report what is wrong with its flags.
func serveProbes(ctx context.Context, config Config, env process.Env) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("/", problem(http.StatusServiceUnavailable, startingReason))
	// The true port watches the same certificate later.
	env.Watcher = watch.New(env.Log, prometheus.NewRegistry())
	p, err := newAdminPort(config, mux, env)
	if err != nil {
		return
	}
	listener, err := p.listen()
	if err != nil {
		return
	}
	defer listener.Close()
	go func() { _ = p.serve(listener) }() // It ends with the port.
	<-ctx.Done()
	p.stop(ctx)
}
