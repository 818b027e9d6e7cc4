package server

import (
	"cmp"
	"context"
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
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/ratelimit"
	"github.com/plangate/plangate/ratelimit/descriptors"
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

func (s *service) openDescriptors(context.Context) error {
	if s.Descriptors == "" {
		return nil
	}
	if err := s.checkDescriptorFlags(); err != nil {
		return err
	}
	limiter := descriptors.New(s.counters, descriptors.Options{
		Namespace: s.descriptorsNamespace,
		Shadow:    s.DescriptorsShadow, Quota: s.DescriptorsQuota, Overdraft: s.DescriptorsOverdraft,
		NearRatio: s.DescriptorsNearRatio, Log: s.sampled,
	})
	s.metrics.MustRegister(limiter)
	if err := s.watcher.Add(s.descriptorSource(limiter)); err != nil {
		return err
	}
	options := ratelimit.FilesOptions{Metadata: s.DescriptorsMetadata, Log: s.sampled, Metrics: s.metrics}
	if s.DescriptorsHeaders {
		options.Headers = s.DescriptorsHeaderNames
	}
	s.rateLimitOptions.Files = ratelimit.NewFiles(limiter, options)
	s.mux.Handle("POST /json", s.rateLimitOptions.Files.JSON(s.Domain))
	s.mux.HandleFunc("GET /healthcheck", s.healthcheck)
	s.health.SetServingStatus(ratelimitHealthName, healthpb.HealthCheckResponse_SERVING)
	return nil
}

func (s *service) descriptorsNamespace() string {
	return cmp.Or(s.DescriptorsNamespace, s.gate.Policy().Namespace)
}

func (s *service) descriptorSource(limiter *descriptors.Limiter) watch.Source {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(s.metrics).NewCounter(prometheus.CounterOpts{Name: "ratelimit_service_config_load_" + name, Help: help})
	}
	loaded, rejected := counter("success", "Times that the descriptor files were loaded."), counter("error", "Times that the descriptor files were rejected.")
	return watch.Source{Name: "descriptors", Paths: []string{s.Descriptors}, Load: func() (func() error, error) {
		config, err := s.LoadDescriptors(s.hasPolicy.Load())
		return func() error {
			if err != nil {
				rejected.Inc()
				return err
			}
			for _, warning := range config.Warnings {
				s.log.Warn("a descriptor file may not mean what it says", zap.String("warning", warning))
			}
			limiter.SetConfig(config)
			loaded.Inc()
			return nil
		}, nil
	}}
}

func (s *service) healthcheck(w http.ResponseWriter, r *http.Request) {
	reply, _ := s.health.Check(r.Context(), &healthpb.HealthCheckRequest{Service: ratelimitHealthName}) // Without a reply the status is unknown.
	if reply.GetStatus() != healthpb.HealthCheckResponse_SERVING {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, "OK")
}
