package server

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/cmd/internal/dashboard"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/store"
)

// newAdminRoutes returns all that the admin port serves. api is nil without an admin token.
func newAdminRoutes(api *admin.API, e engines, o *observers, ready *process.Readiness, env process.Env) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(env.Metrics, promhttp.HandlerOpts{}))

	if e.descriptors != nil {
		e.descriptors.Mount(mux)
	}
	if api == nil {
		mux.Handle("/v1/", problem(http.StatusNotFound, "this server has no admin API; start it with PLANGATE_ADMIN_TOKEN set"))
		return mux
	}
	api.SetOverview(overviewReader{e, o, env.Watcher}.read)
	mux.Handle("/v1/", api)
	mux.Handle("GET /dashboard/activity", api)
	mux.Handle("GET /debug/pprof/profile", api.Guard(access.Admin, http.HandlerFunc(pprof.Profile)))
	dashboard.Mount(mux)
	return mux
}

// adminToken is "" if there is none. A secret that was written to a file often ends in a line break.
func (c KeysConfig) adminToken() string { return strings.TrimSpace(c.AdminToken) }

// newRefusalLog returns nil if there is no admin API to show it.
func newRefusalLog(config KeysConfig, backend store.Store, namespace string) *operator.RefusalLog {
	if config.adminToken() == "" {
		return nil
	}
	return operator.NewRefusalLog(backend.(store.Board), namespace)
}

// newAdminAPI returns nil if the server has no admin token.
func newAdminAPI(config Config, e engines, storage *storage, refusals *operator.RefusalLog, env process.Env) (*admin.API, error) {
	keepAudit := audit.DefaultKeep
	if config.KeepAudit != "" {
		var err error
		keepAudit, err = timetext.ParseDuration(config.KeepAudit)
		if err != nil {
			return nil, fmt.Errorf("--keep-audit: %w", err)
		}
	}
	if config.adminToken() == "" {
		return nil, nil
	}
	api := admin.New(admin.Config{
		Gate:                 e.gate,
		Descriptors:          e.descriptors.Limiter(),
		Store:                storage.store.Backend.(operator.Store),
		Books:                storage.books,
		Namespace:            e.namespace,
		DescriptorsNamespace: config.DescriptorsNamespace,
		RootToken:            config.adminToken(),
		Refusals:             refusals,
		KeepAudit:            keepAudit,
		// Changes are logged whatever the log's level.
		Log: env.Log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return everyLevel{core} })),
	})
	env.Background.Start(api.Run)
	return api, nil
}

// problem answers every request with the same error.
func problem(status int, detail string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { admin.WriteProblem(w, status, detail) }
}

// everyLevel is a log that ignores --log-level.
type everyLevel struct{ zapcore.Core }

func (everyLevel) Enabled(zapcore.Level) bool { return true }

func (c everyLevel) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return checked.AddCore(entry, c.Core)
}
