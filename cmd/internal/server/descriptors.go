package server

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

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

// descriptorService is the engine for envoyproxy/ratelimit's descriptors, and its door.
type descriptorService struct {
	config    DescriptorsConfig
	limiter   *descriptors.Limiter
	files     *ratelimit.Files
	namespace string
	// besidePolicy says that a policy answers for config.Domain.
	besidePolicy bool
	ready        *readiness
	// ports are those that it serves beside gRPC and the admin port.
	ports []port
}

// descriptorParts is what the engine is built from.
type descriptorParts struct {
	// policy is the one at the start, or nil.
	policy   *plans.Policy
	counters store.Store
	observe  door.Observer
	ready    *readiness
}

// newDescriptorService returns nil if there are no descriptors.
func newDescriptorService(config DescriptorsConfig, parts descriptorParts, c common) (*descriptorService, error) {
	err := config.checkDescriptorFlags()
	if err != nil {
		return nil, err
	}
	if !config.HasDescriptors() {
		return nil, nil
	}
	metrics, err := newDescriptorMetrics(config, c)
	if err != nil {
		return nil, err
	}
	namespace := config.descriptorsNamespace(parts.policy)
	limiter := descriptors.New(parts.counters, descriptors.Options{
		Namespace:   namespace,
		Shadow:      config.DescriptorsShadow,
		Quota:       config.DescriptorsQuota,
		Overdraft:   config.DescriptorsOverdraft,
		SpareOthers: config.DescriptorsSpareOthers,
		Metrics:     metrics,
		Observe:     parts.observe,
		Log:         c.sampled,
	})
	d := &descriptorService{
		config:       config,
		limiter:      limiter,
		files:        ratelimit.NewFiles(limiter, config.filesOptions()),
		namespace:    namespace,
		besidePolicy: parts.policy != nil,
		ready:        parts.ready,
		ports:        newDescriptorPorts(config, limiter, c),
	}
	d.ready.health.SetServingStatus(ratelimitHealthName, healthpb.HealthCheckResponse_SERVING)
	d.updateReadiness()
	if config.XDS != "" {
		return d, d.followXDS(c)
	}
	return d, d.watchFiles(c)
}

// limiterOrNil may be called on the nil service of a server without descriptors.
func (d *descriptorService) limiterOrNil() *descriptors.Limiter {
	if d == nil {
		return nil
	}
	return d.limiter
}

// watchFiles loads the descriptor files now, and again whenever they change.
func (d *descriptorService) watchFiles(c common) error {
	load := func() (apply func() error, err error) {
		config, loadErr := d.config.LoadDescriptors(d.besidePolicy)
		// The watcher calls apply only if no file changed while it was read. Reporting
		// the fault there keeps a half-written file from counting as a rejected config.
		apply = func() error {
			if loadErr != nil {
				d.limiter.Metrics().ConfigsRejected.Add(1)
				return loadErr
			}
			d.logWarnings(config, c.log)
			d.setConfig(config)
			return nil
		}
		return apply, nil
	}
	return c.watcher.Add(watch.Source{Name: "descriptors", Paths: []string{d.config.Descriptors}, Load: load})
}

func (d *descriptorService) logWarnings(config *descriptors.Config, log *zap.Logger) {
	for _, warning := range config.Warnings {
		log.Warn("a descriptor file may not mean what it says", zap.String("warning", warning))
	}
	if config.IsEmpty() {
		log.Warn("there are no descriptor files, so nothing is limited", zap.String("folder", d.config.Descriptors))
	}
}

func (d *descriptorService) setConfig(config *descriptors.Config) {
	d.limiter.SetConfig(config)
	d.limiter.Metrics().ConfigsLoaded.Add(1)
	d.updateReadiness()
}

func (d *descriptorService) updateReadiness() {
	config := d.limiter.Config()
	awaitsConfig := d.config.DescriptorsReady == readyOnceLoaded && config == nil
	awaitsDomain := d.config.DescriptorsReady == readyWhileNonempty && config.IsEmpty()
	if awaitsConfig || awaitsDomain {
		d.ready.hold(noDescriptors)
	} else {
		d.ready.release(noDescriptors)
	}
}

// mount adds the endpoints that envoyproxy/ratelimit has on its HTTP port.
func (d *descriptorService) mount(mux *http.ServeMux) {
	mux.Handle("POST /json", d.files.JSON(d.config.Domain))
	mux.HandleFunc("GET /healthcheck", func(w http.ResponseWriter, r *http.Request) {
		answerProbe(w, d.isHealthy(r), http.StatusInternalServerError)
	})
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		answerProbe(w, d.isHealthy(r) && d.limiter.Config() != nil, http.StatusServiceUnavailable)
	})
}

func (d *descriptorService) isHealthy(r *http.Request) bool {
	reply, err := d.ready.health.Check(r.Context(), &healthpb.HealthCheckRequest{Service: ratelimitHealthName})
	return err == nil && reply.GetStatus() == healthpb.HealthCheckResponse_SERVING
}

func answerProbe(w http.ResponseWriter, passes bool, failureStatus int) {
	if !passes {
		w.WriteHeader(failureStatus)
		return
	}
	fmt.Fprint(w, "OK")
}

// newDescriptorPorts returns the debug port and the metrics port, where they are asked for.
func newDescriptorPorts(config DescriptorsConfig, limiter *descriptors.Limiter, c common) (ports []port) {
	if config.DebugAddress != "" {
		routes := http.NewServeMux()
		routes.HandleFunc("GET /rlconfig", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			limiter.Config().Dump(w)
		})
		ports = append(ports, newHTTPPort("debug-address", config.DebugAddress, routes, nil, c.log))
	}
	if config.MetricsAddress != "" {
		metrics := promhttp.HandlerFor(c.metrics, promhttp.HandlerOpts{})
		routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != config.MetricsPath {
				http.NotFound(w, r)
				return
			}
			metrics.ServeHTTP(w, r)
		})
		ports = append(ports, newHTTPPort("metrics-address", config.MetricsAddress, routes, nil, c.log))
	}
	return ports
}
