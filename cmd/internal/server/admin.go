package server

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/dashboard"
	"github.com/plangate/plangate/gate"
)

// newAdminRoutes returns all that the admin port serves.
func newAdminRoutes(config KeysConfig, e engines, o *observers, ready *readiness, c common) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(c.metrics, promhttp.HandlerOpts{}))

	// A secret that was written to a file often ends in a line break.
	token := strings.TrimSpace(config.AdminToken)
	if e.descriptors != nil {
		e.descriptors.mount(mux, token)
	}
	if token == "" {
		mux.Handle("/v1/", problem(http.StatusNotFound, "this server has no admin API; start it with PLANGATE_ADMIN_TOKEN set"))
		return mux
	}
	mux.Handle("/v1/", admin.RequireToken(token, newAdminAPI(e.gate, c.log)))
	mux.Handle("GET /debug/pprof/profile", admin.RequireToken(token, http.HandlerFunc(pprof.Profile)))
	mux.Handle("GET /dashboard/activity", admin.RequireToken(token, overviewHandler{e, o, c.watcher}))
	dashboard.Mount(mux)
	return mux
}

func newAdminAPI(g *gate.Gate, log *zap.Logger) http.Handler {
	if g == nil {
		return problem(http.StatusConflict,
			"this server has no policy, and keys, usage, resets and bans do not apply to descriptor files")
	}
	// Changes are logged whatever the log's level.
	audit := log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return everyLevel{core} }))
	return admin.Handler(g, audit)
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
