package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store"
)

// ratelimitHealthName is the gRPC service that probes of envoyproxy/ratelimit ask about.
const ratelimitHealthName = "ratelimit"

// DescriptorFiles is the flags that say which domains envoyproxy/ratelimit files answer.
type DescriptorFiles struct {
	Domain           string `default:"plangate" help:"The rate limit domain for which the policy answers."`
	Descriptors      string `placeholder:"DIR" group:"Descriptor files" help:"A folder of envoyproxy/ratelimit files, used beside the policy, or alone if no policy is named and plangate.yaml is absent."`
	DescriptorsMerge bool   `group:"Descriptor files" help:"Let several files have one domain."`
}

// LoadDescriptors reads the files, which must leave a policy its domain.
func (f DescriptorFiles) LoadDescriptors(besidePolicy bool) (*descriptors.Config, error) {
	config, err := descriptors.Load(f.Descriptors, f.DescriptorsMerge)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return nil, errors.New("--descriptors: name the folder that the files are in, not a file")
	case err != nil:
		return nil, fmt.Errorf("--descriptors: %w", err)
	case besidePolicy && config.Has(f.Domain):
		return nil, fmt.Errorf("--descriptors: a file has the domain %q, for which the policy answers; give the policy another with --domain", f.Domain)
	}
	return config, nil
}

// StandInFor reports whether the files make up for a policy that does not exist.
// They do not for one that the user named.
func (f DescriptorFiles) StandInFor(policy string) bool {
	return f.Descriptors != "" && policy == "plangate.yaml"
}

// DescriptorsConfig is the flags for envoyproxy/ratelimit files.
type DescriptorsConfig struct {
	DescriptorFiles
	DescriptorsNamespace   string   `placeholder:"NAME" group:"Descriptor files" help:"Starts the names of their records in the store (default: the policy's namespace)."`
	DescriptorsShadow      bool     `group:"Descriptor files" help:"Count and report, but answer OK to every request."`
	DescriptorsQuota       bool     `group:"Descriptor files" help:"Put every descriptor in quota_mode."`
	DescriptorsOverdraft   bool     `group:"Descriptor files" help:"Charge a descriptor's own hits_addend even if it overruns the limit. Needed where Envoy reports usage after the response, but does not check with hits_addend 0 before it."`
	DescriptorsMetadata    bool     `group:"Descriptor files" help:"Return dynamic metadata: the request, and the metadata of the descriptors that passed."`
	DescriptorsHeaders     bool     `group:"Descriptor files" help:"Add response headers with the limit, what remains and the reset."`
	DescriptorsHeaderNames []string `default:"RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset" placeholder:"NAME" group:"Descriptor files" help:"Those three headers (default: ${default})."`
	DescriptorsNearRatio   float32  `default:"0.8" placeholder:"RATIO" group:"Descriptor files" help:"The share of a limit past which hits count as near_limit (default: ${default})."`
}

var namespacePattern = regexp.MustCompile(`^[\w.+:-]{0,64}$`)

func (c *DescriptorsConfig) checkDescriptorFlags() error {
	switch {
	case !namespacePattern.MatchString(c.DescriptorsNamespace):
		return errors.New("--descriptors-namespace: expected up to 64 letters, digits, and - _ . + or colons")
	case len(c.DescriptorsHeaderNames) != 3 || slices.ContainsFunc(c.DescriptorsHeaderNames, func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }):
		return errors.New("--descriptors-header-names: expected three header names with commas between: the limit, what remains and the reset")
	case c.DescriptorsNearRatio >= 0 && c.DescriptorsNearRatio <= 1:
		return nil
	}
	return errors.New("--descriptors-near-ratio: expected a number from 0 to 1")
}

// descriptorsNamespace starts the names of the files' records. policy may be nil.
func (c *DescriptorsConfig) descriptorsNamespace(policy *plans.Policy) string {
	if policy != nil {
		return cmp.Or(c.DescriptorsNamespace, policy.Namespace)
	}
	return cmp.Or(c.DescriptorsNamespace, "plangate")
}

// descriptorService is the engine for descriptor files, and its door.
type descriptorService struct {
	files     *ratelimit.Files
	namespace string
	// policyDomain is the domain that /json refuses.
	policyDomain string
	health       *health.Server
	// ports are those that it serves beside gRPC and the admin port.
	ports []port
}

// descriptorParts is what the engine is built from.
type descriptorParts struct {
	// policy is the one at the start, or nil.
	policy *plans.Policy
	// counters is for decisions, and backend is the same store without its guards.
	counters, backend store.Store
	observe           door.Observer
	ready             *readiness
}

// HasDescriptors reports whether the engine for descriptor files is to run.
func (c *DescriptorsConfig) HasDescriptors() bool { return c.Descriptors != "" }

// newDescriptorService returns nil if there are no descriptor files.
func newDescriptorService(config DescriptorsConfig, parts descriptorParts, c common) (*descriptorService, error) {
	if !config.HasDescriptors() {
		return nil, nil
	}
	if err := config.checkDescriptorFlags(); err != nil {
		return nil, err
	}
	namespace := config.descriptorsNamespace(parts.policy)
	limiter := descriptors.New(parts.counters, descriptors.Options{
		Namespace: func() string { return namespace },
		Shadow:    config.DescriptorsShadow,
		Quota:     config.DescriptorsQuota,
		Overdraft: config.DescriptorsOverdraft,
		NearRatio: config.DescriptorsNearRatio,
		Log:       c.sampled,
	})
	c.metrics.MustRegister(limiter)
	if err := c.watcher.Add(descriptorSource(config.DescriptorFiles, parts.policy != nil, limiter, c)); err != nil {
		return nil, err
	}
	options := ratelimit.FilesOptions{Metadata: config.DescriptorsMetadata, Log: c.sampled, Metrics: c.metrics}
	if config.DescriptorsHeaders {
		options.Headers = config.DescriptorsHeaderNames
	}
	return &descriptorService{files: ratelimit.NewFiles(limiter, options), namespace: namespace, policyDomain: config.Domain, health: parts.ready.health}, nil
}

func descriptorSource(files DescriptorFiles, besidePolicy bool, limiter *descriptors.Limiter, c common) watch.Source {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(c.metrics).NewCounter(prometheus.CounterOpts{Name: "ratelimit_service_config_load_" + name, Help: help})
	}
	loaded := counter("success", "Times that the descriptor files were loaded.")
	rejected := counter("error", "Times that the descriptor files were rejected.")
	return watch.Source{Name: "descriptors", Paths: []string{files.Descriptors}, Load: func() (func() error, error) {
		config, err := files.LoadDescriptors(besidePolicy)
		return func() error {
			if err != nil {
				rejected.Inc()
				return err
			}
			for _, warning := range config.Warnings {
				c.log.Warn("a descriptor file may not mean what it says", zap.String("warning", warning))
			}
			limiter.SetConfig(config)
			loaded.Inc()
			return nil
		}, nil
	}}
}

// mount adds the endpoints and the health name that envoyproxy/ratelimit has.
func (d *descriptorService) mount(mux *http.ServeMux, _ string) {
	d.health.SetServingStatus(ratelimitHealthName, healthpb.HealthCheckResponse_SERVING)
	mux.Handle("POST /json", d.files.JSON(d.policyDomain))
	mux.HandleFunc("GET /healthcheck", func(w http.ResponseWriter, r *http.Request) {
		// Without a reply the status is unknown.
		reply, _ := d.health.Check(r.Context(), &healthpb.HealthCheckRequest{Service: ratelimitHealthName})
		if reply.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "OK")
	})
}
