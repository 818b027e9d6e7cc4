package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/keys/sqlsource"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/sqlitestore"
)

// AdminConfig is the flags of the admin API.
type AdminConfig struct {
	AdminToken string `placeholder:"TOKEN" help:"The admin API's token; without one there is no admin API and no dashboard. Prefer the variable, which other users cannot see."`
}

func openSQLite(path string) (store.Store, error) {
	return sqlitestore.Open(strings.TrimPrefix(path, "//"), sqlitestore.Options{})
}

func (s *service) openKeys(context.Context) error {
	lookups := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "plangate_key_lookups_total", Help: "Questions to the key source."}, []string{"result"})
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "plangate_key_lookup_seconds", Help: "Time that the key source took."})
	s.metrics.MustRegister(lookups, latency)
	found, unknown, failed := lookups.WithLabelValues("found"), lookups.WithLabelValues("unknown"), lookups.WithLabelValues("error")

	options := &s.gateOptions
	options.Inspector, _ = s.backend.(store.Inspector)
	options.Keys.Vault, _ = s.backend.(store.Vault)
	options.Keys.OpenSQL = sqlsource.Open
	options.Keys.Observe = func(answer *keys.Answer, err error, took time.Duration) {
		switch latency.Observe(took.Seconds()); {
		case err != nil:
			failed.Inc()
			s.sampled.Error("the key lookup failed", zap.Error(err))
		case answer == nil:
			unknown.Inc()
		default:
			found.Inc()
		}
	}
	options.Failed = func(err error) { s.sampled.Error("the store failed outside a decision", zap.Error(err)) }
	return s.policyChanged(s.policy)
}

// policyChanged says why this replica cannot take on a policy.
func (s *service) policyChanged(policy *plans.Policy) error {
	if policy.Namespace != s.policy.Namespace {
		return errors.New("a new namespace has other counters and keys, so it takes a restart")
	}
	source := policy.Lookup.Source
	if source.DSN == "" {
		return nil
	}
	_, closer, err := sqlsource.Open(source.DSN, source.Query)
	if err != nil {
		return fmt.Errorf("keys.lookup: %w", err)
	}
	return closer()
}

func (s *service) mountAdmin(ctx context.Context) error {
	// Revocations must still arrive while the replica drains.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go s.gate.Watch(ctx)
	s.closers = append(s.closers, func() error { stop(); return nil })

	// A secret that was written to a file often ends in a line break.
	if s.AdminToken = strings.TrimSpace(s.AdminToken); s.AdminToken == "" {
		s.mux.HandleFunc("/v1/", func(w http.ResponseWriter, _ *http.Request) {
			admin.WriteProblem(w, http.StatusNotFound, "this server has no admin API; start it with PLANGATE_ADMIN_TOKEN set")
		})
		return nil
	}
	// Changes are logged whatever the log's level.
	audit := s.log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return everyLevel{core} }))
	s.mux.Handle("/v1/", admin.RequireToken(s.AdminToken, s.needsPolicy(admin.Handler(s.gate, audit))))
	s.mux.Handle("GET /debug/pprof/profile", admin.RequireToken(s.AdminToken, http.HandlerFunc(pprof.Profile)))
	return nil
}

type everyLevel struct{ zapcore.Core }

func (everyLevel) Enabled(zapcore.Level) bool { return true }

func (c everyLevel) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c.Core)
}
