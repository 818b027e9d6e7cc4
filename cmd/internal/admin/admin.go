// Package admin is the admin API. openapi.yaml describes it.
package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	_ "embed"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
)

//go:embed openapi.yaml
var openAPI []byte

type api struct {
	gate *gate.Gate
	log  *zap.Logger
}

// Handler serves everything under /v1/. It checks no token; see RequireToken.
func Handler(g *gate.Gate, log *zap.Logger) http.Handler {
	a := &api{gate: g, log: log}
	mux := http.NewServeMux()
	for pattern, handler := range a.routes() {
		mux.Handle(pattern, handler)
	}
	return mux
}

func (a *api) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /v1/openapi.yaml": serveOpenAPI,
		"GET /v1/policy":       withoutBody(a.policy),
		"POST /v1/explain":     withBody(a.explain),
		"POST /v1/check":       withBody(a.check),
		"POST /v1/settle":      withBody(a.settle),

		"GET /v1/usage":       withoutBody(a.usage),
		"GET /v1/usage/daily": withoutBody(a.dailyUsage),
		"POST /v1/reset":      withBody(a.reset),
		"GET /v1/bans":        withoutBody(a.listBans),
		"POST /v1/bans":       withBody(a.ban),
		"POST /v1/bans/lift":  withBody(a.lift),

		"GET /v1/keys":              withoutBody(a.listKeys),
		"POST /v1/keys":             withBody(a.createKey),
		"GET /v1/keys/{id}":         withoutBody(a.getKey),
		"POST /v1/keys/{id}/rotate": withBody(a.rotateKey),
		"POST /v1/keys/{id}/revoke": withoutBody(a.revokeKey),
		"POST /v1/keys/{id}/plan":   withBody(a.setPlan),
		"POST /v1/keys/{id}/edit":   withBody(a.editKey),
		"POST /v1/keys/forget":      withBody(a.forget),
		"GET /v1/keys/export":       withoutBody(a.exportKeys),
		"POST /v1/keys/import":      withBody(a.importKeys),
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // The client may have gone.
}

// withoutBody serves a call that reads no body.
func withoutBody[Out any](handle func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out, err := handle(r)
		writeResult(w, out, err)
	}
}

// withBody serves a call that takes JSON.
func withBody[In, Out any](handle func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var out Out
		in, err := readBody[In](w, r)
		if err == nil {
			out, err = handle(r, in)
		}
		writeResult(w, out, err)
	}
}

// RequireToken lets through only requests with the bearer token. Comparing
// digests takes the same time whatever the guess, and whatever its length.
func RequireToken(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		if subtle.ConstantTimeCompare(got[:], want[:]) != 1 || token == "" || !strings.EqualFold(scheme, "bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			WriteProblem(w, http.StatusUnauthorized, "the admin token is missing or wrong")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// manager returns the manager of keys and accounts, under the policy in force.
func (a *api) manager() *keys.Manager { return a.gate.Keys().Manager() }

// logChange records a change that was made.
func (a *api) logChange(r *http.Request, action string, fields ...zap.Field) {
	a.log.Info("admin change", append(fields, zap.String("action", action), zap.String("from", r.RemoteAddr))...)
}
