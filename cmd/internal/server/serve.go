package server

import (
	"context"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/stores"
)

// finishWithin is how long a port that closes waits for its calls in flight. It needs
// a bound, as a gRPC health watch never ends.
const finishWithin = 5 * time.Second

// port is a server that has not started yet.
type port struct {
	// name is its flag, without the dashes.
	name   string
	listen func() (net.Listener, error)
	serve  func(net.Listener) error
	// stop lets the calls in flight finish, and cuts them when ctx ends.
	stop func(ctx context.Context)
}

// replica is a server whose parts are all built.
type replica struct {
	// ports open in order. Probes ask the admin port, so it comes after gRPC's.
	ports   []port
	store   stores.Stores
	storage *storage
	engines engines
	ready   *process.Readiness
	// drain is how long it goes on answering after it was told to stop.
	drain time.Duration
	// module is set inside Envoy.
	module *Module
	env    process.Env
}

// serve answers until ctx ends, and then drains.
func serve(ctx context.Context, r replica) error {
	failed := make(chan error, len(r.ports)+2)
	works, err := r.checkStore(ctx)
	if err != nil {
		return err
	}
	inBackground := func(await func(context.Context) error) {
		r.env.Background.Start(func(ctx context.Context) {
			err := await(ctx)
			if err != nil {
				failed <- err
			}
		})
	}
	if !works {
		inBackground(r.awaitStore)
	}
	if r.storage.release != nil {
		r.ready.Hold(booksNotReached)
		inBackground(r.awaitBooks)
	}

	defer stopPorts(r.ports)
	var fields []zap.Field
	for _, p := range r.ports {
		listener, err := p.listen()
		if err != nil {
			return fmt.Errorf("--%s: %w", p.name, err)
		}
		fields = append(fields, zap.Stringer(p.name, listener.Addr()))
		go func() { failed <- p.serve(listener) }()
	}
	r.env.Log.Info("serving", append(fields,
		zap.String("store", r.store.Kind),
		zap.String("books", r.storage.kind()),
		zap.String("namespace", r.engines.namespace),
		zap.Bool("policy", r.engines.gate != nil))...)

	if r.module != nil {
		r.module.serve(ctx, failed)
		return nil
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	r.ready.Hold(draining)
	if r.engines.gate != nil {
		r.engines.gate.StopWaiting()
	}
	r.env.Log.Info("draining; a second signal ends it at once", zap.Stringer("for", r.drain))
	time.Sleep(r.drain)
	return nil
}

func stopPorts(ports []port) {
	for _, p := range ports {
		ctx, cancel := context.WithTimeout(context.Background(), finishWithin)
		p.stop(ctx)
		cancel()
	}
}
