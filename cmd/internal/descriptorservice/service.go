// Package descriptorservice is the part of a server that takes the place of
// envoyproxy/ratelimit: its flags, its files or xDS, its metrics and its endpoints.
package descriptorservice

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store"
)

const (
	// ratelimitHealthName is the gRPC service that probes of envoyproxy/ratelimit ask about.
	ratelimitHealthName = "ratelimit"
	// noDescriptors is a reason not to be ready.
	noDescriptors = "no descriptor config has arrived, or it has no domain"
)

// Service is the engine for envoyproxy/ratelimit's descriptors, and its door.
type Service struct {
	// Files answers the calls for the descriptors' domains.
	Files *ratelimit.Files
	// Namespace starts the names of the descriptors' records.
	Namespace string
	// Ports are those to serve beside gRPC and the admin port.
	Ports []Port

	config  Flags
	limiter *descriptors.Limiter
	// besidePolicy says that a policy answers for config.Domain.
	besidePolicy bool
	ready        *process.Readiness
}

// Port is an HTTP port that a flag asks for.
type Port struct {
	// Flag is without its dashes.
	Flag    string
	Address string
	Routes  http.Handler
}

// Parts is what the engine is built from.
type Parts struct {
	// Policy is the one at the start, or nil.
	Policy   *plans.Policy
	Counters store.Store
	Observe  door.Observer
	Ready    *process.Readiness
}

// New returns nil if there are no descriptors.
func New(config Flags, parts Parts, env process.Env) (*Service, error) {
	err := config.check()
	if err != nil {
		return nil, err
	}
	if !config.HasDescriptors() {
		return nil, nil
	}
	metrics, err := newMetrics(config, env)
	if err != nil {
		return nil, err
	}
	namespace := config.NamespaceBeside(parts.Policy)
	limiter := descriptors.New(parts.Counters, descriptors.Options{
		Namespace:   namespace,
		Shadow:      config.DescriptorsShadow,
		Quota:       config.DescriptorsQuota,
		Overdraft:   config.DescriptorsOverdraft,
		SpareOthers: config.DescriptorsSpareOthers,
		Metrics:     metrics,
		Observe:     parts.Observe,
		Log:         env.Sampled,
	})
	d := &Service{
		config:       config,
		limiter:      limiter,
		Files:        ratelimit.NewFiles(limiter, config.filesOptions()),
		Namespace:    namespace,
		besidePolicy: parts.Policy != nil,
		ready:        parts.Ready,
		Ports:        newPorts(config, limiter, env),
	}
	d.ready.Health.SetServingStatus(ratelimitHealthName, healthpb.HealthCheckResponse_SERVING)
	d.updateReadiness()
	if config.XDS != "" {
		return d, d.followXDS(env)
	}
	return d, d.watchFiles(env)
}

// Limiter may be called on the nil service of a server without descriptors.
func (d *Service) Limiter() *descriptors.Limiter {
	if d == nil {
		return nil
	}
	return d.limiter
}

// watchFiles loads the descriptor files now, and again whenever they change.
func (d *Service) watchFiles(env process.Env) error {
	load := func() (apply func() error, err error) {
		config, loadErr := d.config.LoadDescriptors(d.besidePolicy)
		// The watcher calls apply only if no file changed while it was read. Reporting
		// the fault there keeps a half-written file from counting as a rejected config.
		apply = func() error {
			if loadErr != nil {
				d.limiter.Metrics().ConfigsRejected.Add(1)
				return loadErr
			}
			d.logWarnings(config, env.Log)
			d.setConfig(config)
			return nil
		}
		return apply, nil
	}
	return env.Watcher.Add(watch.Source{Name: "descriptors", Paths: []string{d.config.Descriptors}, Load: load})
}

func (d *Service) logWarnings(config *descriptors.Config, log *zap.Logger) {
	for _, warning := range config.Warnings {
		log.Warn("a descriptor file may not mean what it says", zap.String("warning", warning))
	}
	if config.IsEmpty() {
		log.Warn("there are no descriptor files, so nothing is limited", zap.String("folder", d.config.Descriptors))
	}
}

func (d *Service) setConfig(config *descriptors.Config) {
	d.limiter.SetConfig(config)
	d.limiter.Metrics().ConfigsLoaded.Add(1)
	d.updateReadiness()
}

func (d *Service) updateReadiness() {
	config := d.limiter.Config()
	awaitsConfig := d.config.DescriptorsReady == readyOnceLoaded && config == nil
	awaitsDomain := d.config.DescriptorsReady == readyWhileNonempty && config.IsEmpty()
	if awaitsConfig || awaitsDomain {
		d.ready.Hold(noDescriptors)
	} else {
		d.ready.Release(noDescriptors)
	}
}

// Mount adds the endpoints that envoyproxy/ratelimit has on its HTTP port.
func (d *Service) Mount(mux *http.ServeMux) {
	mux.Handle("POST /json", d.Files.JSON(d.config.Domain))
	mux.HandleFunc("GET /healthcheck", func(w http.ResponseWriter, r *http.Request) {
		answerProbe(w, d.isHealthy(r), http.StatusInternalServerError)
	})
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		answerProbe(w, d.isHealthy(r) && d.limiter.Config() != nil, http.StatusServiceUnavailable)
	})
}

func (d *Service) isHealthy(r *http.Request) bool {
	reply, err := d.ready.Health.Check(r.Context(), &healthpb.HealthCheckRequest{Service: ratelimitHealthName})
	return err == nil && reply.GetStatus() == healthpb.HealthCheckResponse_SERVING
}

func answerProbe(w http.ResponseWriter, passes bool, failureStatus int) {
	if !passes {
		w.WriteHeader(failureStatus)
		return
	}
	fmt.Fprint(w, "OK")
}

// newPorts returns the debug port and the metrics port, where they are asked for.
func newPorts(config Flags, limiter *descriptors.Limiter, env process.Env) (ports []Port) {
	if config.DebugAddress != "" {
		routes := http.NewServeMux()
		routes.HandleFunc("GET /rlconfig", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			limiter.Config().Dump(w)
		})
		ports = append(ports, Port{Flag: "debug-address", Address: config.DebugAddress, Routes: routes})
	}
	if config.MetricsAddress != "" {
		metrics := promhttp.HandlerFor(env.Metrics, promhttp.HandlerOpts{})
		routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != config.MetricsPath {
				http.NotFound(w, r)
				return
			}
			metrics.ServeHTTP(w, r)
		})
		ports = append(ports, Port{Flag: "metrics-address", Address: config.MetricsAddress, Routes: routes})
	}
	return ports
}
