// Package admin is the admin API. openapi.yaml describes it.
package admin

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

//go:embed openapi.yaml
var openAPI []byte

// maxBody is the largest request, in bytes: room for a full import.
const maxBody = 4 << 20

type api struct {
	gate *gate.Gate
	log  *zap.Logger
}

// Handler serves everything under /v1/. It checks no token; see RequireToken.
func Handler(g *gate.Gate, log *zap.Logger) http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range (&api{g, log}).routes() {
		mux.Handle(pattern, handler)
	}
	return mux
}

func (a *api) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /v1/openapi.yaml": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(openAPI) // The client may have gone.
		},
		"GET /v1/policy":   answer(a.policy),
		"POST /v1/explain": exchange(a.explain),
		"POST /v1/check":   exchange(a.check),
		"POST /v1/settle":  exchange(a.settle),

		"GET /v1/usage":       answer(a.usage),
		"GET /v1/usage/daily": answer(a.dailyUsage),
		"POST /v1/reset":      exchange(a.reset),
		"GET /v1/bans":        answer(a.listBans),
		"POST /v1/bans":       exchange(a.ban),
		"POST /v1/bans/lift":  exchange(a.lift),

		"GET /v1/keys":              answer(a.listKeys),
		"POST /v1/keys":             exchange(a.createKey),
		"GET /v1/keys/{id}":         answer(a.getKey),
		"POST /v1/keys/{id}/rotate": exchange(a.rotateKey),
		"POST /v1/keys/{id}/revoke": answer(a.revokeKey),
		"POST /v1/keys/{id}/plan":   exchange(a.setPlan),
		"POST /v1/keys/{id}/edit":   exchange(a.editKey),
		"POST /v1/keys/forget":      exchange(a.forget),
		"GET /v1/keys/export":       answer(a.exportKeys),
		"POST /v1/keys/import":      exchange(a.importKeys),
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

// Problem is the body of every error.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// WriteProblem answers with an error.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	write(w, status, "application/problem+json", Problem{http.StatusText(status), status, detail})
}

func write[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

// invalid is a fault in the request.
type invalid struct{ error }

func answer[Out any](handle func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		if out, err := handle(r); err != nil {
			WriteProblem(w, statusOf(err), err.Error())
		} else {
			write(w, http.StatusOK, "application/json", out)
		}
	}
}

// exchange reads a JSON body, in which an unknown field is a fault. No body is an empty object.
func exchange[In, Out any](handle func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (out Out, err error) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&in)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
			return out, invalid{fmt.Errorf("%s cannot be this JSON %s; /v1/openapi.yaml has its type", cmp.Or(field, "the body"), wrong.Value)}
		} else if err != nil && !errors.Is(err, io.EOF) {
			return out, invalid{fmt.Errorf("the body: %w", err)}
		}
		if decoder.More() {
			return out, invalid{errors.New("the body has more than one JSON value")}
		}
		return handle(r, in)
	})
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(invalid)), errors.As(err, new(keys.InvalidError)), errors.As(err, new(gate.InvalidError)),
		errors.Is(err, store.ErrBadCursor), errors.Is(err, gate.ErrBadTicket):
		return http.StatusBadRequest
	case errors.Is(err, keys.ErrNotFound), errors.Is(err, gate.ErrNoPlan):
		return http.StatusNotFound
	case errors.Is(err, store.ErrNotDurable), errors.Is(err, operator.ErrNoHistory):
		return http.StatusConflict
	}
	return http.StatusServiceUnavailable
}

// Done answers a change that has nothing to show.
type Done struct {
	OK bool `json:"ok"`
	// Warning says why the change may have missed its target.
	Warning string `json:"warning,omitempty"`
}

// changed logs a change, unless it failed.
func (a *api) changed(r *http.Request, err error, action string, fields ...zap.Field) (Done, error) {
	if err == nil {
		a.log.Info("admin change", append(fields, zap.String("action", action), zap.String("from", r.RemoteAddr))...)
	}
	return Done{OK: err == nil}, err
}
