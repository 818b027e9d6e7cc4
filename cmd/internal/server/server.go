// Package server runs plangate as a service.
package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/store"
)

// Config is the flags of plangate serve.
type Config struct {
	Policy string `default:"plangate.yaml" placeholder:"FILE" help:"The policy (default: ${default})."`
	Store  string `default:"memory" placeholder:"URL" help:"Where to count: memory, sqlite:PATH, redis://HOST:PORT, unix:///PATH, redis+cluster://HOST:PORT or redis+sentinel://HOST:PORT?master_name=NAME; rediss for TLS (default: ${default})."`
	GRPC   string `name:"grpc" default:"127.0.0.1:8081" placeholder:"IP:PORT" help:"Where Envoy calls, or unix:PATH (default: ${default})."`
	Admin  string `default:"127.0.0.1:8080" placeholder:"IP:PORT" help:"The admin port, with /healthz, /readyz and /metrics (default: ${default})."`

	Drain       time.Duration `default:"2s" placeholder:"DURATION" help:"How long to go on answering after SIGTERM, while health checks fail (default: ${default})."`
	MaxInFlight int           `default:"4096" placeholder:"N" help:"Turn calls away past this many in flight. Half may wait for the store (default: ${default})."`

	RedisConfig
	TLSConfig
	AdminConfig
	DescriptorsConfig
	ObserveConfig
}

// Validate says which flag is out of range.
func (c *Config) Validate() error {
	switch {
	case c.Drain < 0:
		return errors.New("--drain cannot be negative")
	case c.MaxInFlight < 1:
		return errors.New("--max-in-flight must be at least 1")
	case c.StoreTimeout <= 0:
		return errors.New("--store-timeout must be above 0")
	case c.GRPCTLSClientCA != "" && c.GRPCTLSCert == "":
		return errors.New("--grpc-tls-client-ca needs --grpc-tls-cert and --grpc-tls-key")
	case (c.GRPCTLSCert == "") != (c.GRPCTLSKey == ""), (c.AdminTLSCert == "") != (c.AdminTLSKey == ""), (c.StoreTLSCert == "") != (c.StoreTLSKey == ""):
		return errors.New("each -tls-cert flag needs its -tls-key, and each key its certificate")
	}
	return nil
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
	// hasPolicy is false while descriptor files stand alone.
	hasPolicy atomic.Bool
	// backend is the store itself, and counters the same behind its guards.
	backend, counters store.Store
	storeKind         string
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

// Run serves until ctx ends, and then drains.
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
	// What the steps start in the background lasts through the drain.
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	tuneGC()
	for _, step := range []func(context.Context) error{
		s.loadPolicy, s.openStore, s.observe, s.openKeys, s.openGate, s.openDescriptors, s.mountAdmin, s.mountDashboard,
	} {
		if err := step(running); err != nil {
			return err
		}
	}
	return s.serve(running, ctx.Done())
}

func (s *service) openGate(context.Context) error {
	s.gate = gate.New(s.policy, s.counters, s.gateOptions)
	return nil
}
