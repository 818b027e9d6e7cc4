package gate

import (
	"context"
	"net/http"

	"github.com/plangate/plangate/gate/middleware"
)

// Middleware does for a handler what Envoy and the service do for an API. Unless
// there is an Options.Observe, each Decision.Err goes to Options.Failed.
func (g *Gate) Middleware(next http.Handler) http.Handler {
	m := middleware.Middleware{Gate: g, Failed: g.options.Failed, ReportsDecisions: g.options.Observe == nil}
	return m.Wrap(next)
}

// CallerFrom returns who made a request that Middleware admitted.
func CallerFrom(ctx context.Context) (Caller, bool) { return middleware.CallerFrom(ctx) }

// FromHTTP returns the gate's view of a request. It has no body, claims or metadata.
func FromHTTP(r *http.Request) *Request { return middleware.FromHTTP(r) }
