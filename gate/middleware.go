package gate

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
)

type callerKey struct{}

// CallerFrom returns who made a request that Middleware admitted.
func CallerFrom(ctx context.Context) (Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(Caller)
	return caller, ok
}

// FromHTTP returns the gate's view of a request. It has no claims or metadata.
func FromHTTP(r *http.Request) *Request {
	request := &Request{Method: r.Method, Host: r.Host, Target: r.RequestURI, Peer: ParseAddress(r.RemoteAddr), HasAllHeaders: true, Declared: DeclaresAll}
	if !strings.HasPrefix(request.Target, "/") {
		request.Target = r.URL.RequestURI()
	}
	for name, values := range r.Header {
		for _, value := range values {
			request.Headers = append(request.Headers, Header{strings.ToLower(name), value})
		}
	}
	return request
}

// Middleware does for a handler what Envoy and the service do for an API. Unless
// there is an Options.Observe, each Decision.Err goes to Options.Failed.
func (g *Gate) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := FromHTTP(r)
		d := g.Decide(r.Context(), request)
		if d.Err != nil && g.options.Observe == nil {
			g.options.Failed(d.Err)
		}
		setHeaders(w, d.Headers)
		if !d.Allowed() {
			w.WriteHeader(d.Status)
			_, _ = io.WriteString(w, d.Body) // The client may have gone.
			return
		}
		r = forHandler(r, d, g.Rewrite(request, d.Caller))
		watched, returned := &watchedResponse{ResponseWriter: w, decision: d}, false
		if d.Ticket != "" {
			defer func() {
				// A handler that panics has aborted too.
				aborted := !returned || r.Context().Err() != nil && !watched.complete()
				if _, err := g.Settle(r.Context(), d.Ticket, watched.response(aborted)); err != nil {
					g.options.Failed(err)
				}
			}()
		}
		next.ServeHTTP(watched, r)
		if returned = true; r.Context().Err() == nil {
			watched.begin(http.StatusOK)
		}
	})
}

func setHeaders(w http.ResponseWriter, headers []Header) {
	for _, h := range headers {
		w.Header().Set(h.Name, h.Value)
	}
}

// forHandler returns a copy of the request, as the API would get it from Envoy.
func forHandler(r *http.Request, d *Decision, rewrite Rewrite) *http.Request {
	r = r.Clone(context.WithValue(r.Context(), callerKey{}, d.Caller))
	for name := range r.Header {
		lower := strings.ToLower(name)
		if slices.Contains(rewrite.RemoveHeaders, lower) || d.sets(lower) {
			delete(r.Header, name)
		}
	}
	for _, h := range d.Caller.Headers() {
		if h.Value != "" {
			r.Header.Set(h.Name, h.Value)
		}
	}
	if rewrite.Target != "" {
		_, r.URL.RawQuery, _ = strings.Cut(rewrite.Target, "?")
		r.RequestURI = r.URL.RequestURI()
		r.Form = nil // An earlier handler may have parsed the query, with the key in it.
	}
	if d.ReadsBody {
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Range")
	}
	return r
}
