// Package server runs plangate as a service.
package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/plangate/plangate/extauthz"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/store"
)

// Config is the flags of plangate serve.
type Config struct {
	Policy string `default:"plangate.yaml" placeholder:"FILE" help:"The policy (default: ${default})."`
	Store  string `default:"memory" placeholder:"URL" help:"Where to count: memory, sqlite:PATH, redis://HOST:PORT, rediss://HOST:PORT or unix:///PATH (default: ${default})."`
	GRPC   string `name:"grpc" default:"127.0.0.1:8081" placeholder:"IP:PORT" help:"Where Envoy calls (default: ${default})."`
	Admin  string `default:"127.0.0.1:8080" placeholder:"IP:PORT" help:"The admin port, with /healthz, /readyz and /metrics (default: ${default})."`
	Domain string `default:"plangate" help:"The rate limit domain for which the policy answers."`

	AdminConfig
	DescriptorsConfig
	ObserveConfig
}

// service is the parts of a running replica. Each step of Run adds to it.
type service struct {
	Config
	log *zap.Logger
	// sampled writes each message at most once a second, for what happens per request.
	sampled *zap.Logger
	metrics *prometheus.Registry
	// watcher reloads the sources that the steps add, once all have run.
	watcher *watch.Watcher

	// policy is the one loaded at the start; the gate has the one in force.
	policy *plans.Policy
	// backend is the store itself, and counters the same behind its guards.
	backend, counters store.Store
	gate              *gate.Gate
	gateOptions       gate.Options
	rateLimitOptions  ratelimit.Options
	grpcOptions       []grpc.ServerOption
	health            *health.Server
	// mux is the admin port.
	mux *http.ServeMux
	// closers run at the end, the last first.
	closers []func() error
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config, log *zap.Logger) (err error) {
	s := &service{Config: config, log: log, metrics: prometheus.NewRegistry(), health: health.NewServer(), mux: http.NewServeMux()}
	s.sampled = log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 1, 0)
	}))
	s.watcher = watch.New(log, s.metrics)
	s.rateLimitOptions = ratelimit.Options{Domain: config.Domain, Log: s.sampled}
	defer func() {
		for _, closer := range slices.Backward(s.closers) {
			err = errors.Join(err, closer())
		}
	}()
	tuneGC()
	for _, step := range []func(context.Context) error{
		s.loadPolicy, s.openStore, s.observe, s.openKeys, s.openGate, s.openDescriptors, s.mountAdmin, s.mountDashboard, s.serve,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) loadPolicy(context.Context) (err error) {
	s.policy, err = plans.Load(s.Policy)
	if errors.Is(err, fs.ErrNotExist) {
		if s.policy = s.policyWithoutFile(); s.policy != nil {
			return nil
		}
		return fmt.Errorf("there is no policy at %s; name one with --policy, or write one with plangate init", s.Policy)
	}
	return err
}

func (s *service) openGate(context.Context) error {
	s.gate = gate.New(s.policy, s.counters, s.gateOptions)
	return nil
}

func (s *service) serve(ctx context.Context) error {
	grpcServer := newGRPCServer(s.grpcOptions...)
	extauthz.Register(grpcServer, s.gate)
	ratelimit.Register(grpcServer, s.gate, s.rateLimitOptions)
	healthpb.RegisterHealthServer(grpcServer, s.health)
	reflection.Register(grpcServer)

	grpcListener, err := net.Listen("tcp", s.GRPC)
	if err != nil {
		return fmt.Errorf("--grpc: %w", err)
	}
	defer grpcListener.Close()
	adminListener, err := net.Listen("tcp", s.Admin)
	if err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	ok := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
	s.mux.HandleFunc("GET /healthz", ok)
	s.mux.HandleFunc("GET /readyz", ok)
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	admin := &http.Server{Handler: s.mux, ReadHeaderTimeout: 10 * time.Second}

	go s.watcher.Run(ctx)
	failed := make(chan error, 2)
	go func() { failed <- grpcServer.Serve(grpcListener) }()
	go func() { failed <- admin.Serve(adminListener) }()
	s.log.Info("serving", zap.Stringer("grpc", grpcListener.Addr()), zap.Stringer("admin", adminListener.Addr()))
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.health.Shutdown()
	grpcServer.GracefulStop()
	return errors.Join(err, admin.Close())
}
