// Package server runs plangate as a service.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/plangate/plangate/extauthz"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
)

// Config is what the service runs with.
type Config struct {
	Policy                     *plans.Policy
	Store, GRPC, Admin, Domain string
	Log                        *zap.Logger
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	log := config.Log
	// What happens per request is logged once a second for each message.
	sampled := log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 1, 0)
	}))
	counters, err := openStore(config.Store, sampled)
	if err != nil {
		return err
	}
	defer counters.Close()
	tuneGC()
	g := gate.New(config.Policy, counters, gate.Options{Observe: func(_ *gate.Request, d *gate.Decision) {
		if d.Err != nil {
			sampled.Error("cannot decide a request", zap.Error(d.Err))
		}
		if len(d.Shadowed) > 0 {
			sampled.Info("a shadow limit would have refused", zap.Strings("limits", d.Shadowed))
		}
	}})
	grpcServer := newGRPCServer()
	extauthz.Register(grpcServer, g)
	ratelimit.Register(grpcServer, g, ratelimit.Options{Domain: config.Domain, Log: sampled})
	healthServer := health.NewServer()
	healthpb.RegisterHealthServer(grpcServer, healthServer)
	reflection.Register(grpcServer)

	grpcListener, err := net.Listen("tcp", config.GRPC)
	if err != nil {
		return fmt.Errorf("--grpc: %w", err)
	}
	defer grpcListener.Close()
	adminListener, err := net.Listen("tcp", config.Admin)
	if err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	mux := http.NewServeMux()
	ok := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
	mux.HandleFunc("GET /healthz", ok)
	mux.HandleFunc("GET /readyz", ok)
	admin := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	failed := make(chan error, 2)
	go func() { failed <- grpcServer.Serve(grpcListener) }()
	go func() { failed <- admin.Serve(adminListener) }()
	log.Info("serving", zap.Stringer("grpc", grpcListener.Addr()), zap.Stringer("admin", adminListener.Addr()))
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	healthServer.Shutdown()
	grpcServer.GracefulStop()
	return errors.Join(err, admin.Close())
}
