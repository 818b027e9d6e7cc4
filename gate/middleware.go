package gate

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type callerKey struct{}

// CallerFrom returns who made a request that Middleware admitted.
func CallerFrom(ctx context.Context) (Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(Caller)
	return caller, ok
}

// FromHTTP returns the gate's view of a request. It has no body, claims or metadata.
func FromHTTP(r *http.Request) *Request {
	request := &Request{
		Method:        r.Method,
		Host:          r.Host,
		Target:        r.RequestURI,
		Peer:          ParseAddress(r.RemoteAddr),
		HasAllHeaders: true,
		Declared:      DeclaresAll,
	}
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
		request.Declared = followsAll
		body := g.readBody(r, request)
		d := g.Decide(r.Context(), request)
		if d.Err != nil && g.options.Observe == nil {
			g.options.Failed(d.Err)
		}
		if !d.Allowed() {
			setHeaders(w, d.Headers)
			w.WriteHeader(d.Status)
			_, _ = io.WriteString(w, d.Body) // The client may have gone.
			return
		}
		// The handler may read the limit headers. CORS headers wait until it has set its own.
		for _, h := range d.Headers {
			if h.Merge() == Replace {
				w.Header().Set(h.Name, h.Value)
			}
		}
		r = forHandler(r, d, g.Rewrite(request, d.Caller))
		r.Body = body
		g.serve(next, w, r, d)
	})
}

// readBody gives the gate a request's body, if a rule may need it. It returns the
// body for the handler, which still has all of its bytes.
func (g *Gate) readBody(r *http.Request, request *Request) io.ReadCloser {
	if r.Body == nil || r.Body == http.NoBody {
		return r.Body
	}
	// A body that is not read must not pass for an empty one, even if a reload adds a rule now.
	request.BodyIsCut = true
	limit := int64(g.Policy().MaxBody)
	if r.ContentLength > limit || !g.NeedsBody(request) {
		return r.Body
	}
	var err error
	request.Body, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	request.BodyIsCut = err != nil || int64(len(request.Body)) > limit
	if request.BodyIsCut {
		return readCloser{io.MultiReader(bytes.NewReader(request.Body), r.Body), r.Body}
	}
	return readCloser{bytes.NewReader(request.Body), r.Body}
}

// serve runs the handler for an admitted request, and follows it if it holds anything.
func (g *Gate) serve(next http.Handler, w http.ResponseWriter, r *http.Request, d *Decision) {
	writer := &responseWriter{ResponseWriter: w, headers: d.Headers}
	// This stands if the handler panics.
	ending := Aborted
	if d.Ticket != "" {
		follower, err := g.Follow(d.Ticket)
		if err != nil {
			g.options.Failed(err)
			http.Error(w, "The rate limiter has failed.", http.StatusServiceUnavailable)
			return
		}
		defer func() {
			err := follower.End(r.Context(), ending)
			if err != nil {
				g.options.Failed(err)
			}
		}()
		writer.follower = follower
		showRequest(follower, r)
	}

	next.ServeHTTP(writer, r)
	if r.Context().Err() == nil {
		writer.finish()
		ending = Completed
	} else if writer.wroteAll() {
		ending = Completed
	}
}

// showRequest gives a follower what it needs of the handler's request.
func showRequest(follower *Follower, r *http.Request) {
	needs := follower.Needs()
	if needs.PlainBody {
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Range")
	}
	if needs.EditRequest {
		body, _ := io.ReadAll(r.Body) // The gate has read this body into memory.
		body = follower.EditRequest(body)
		r.Body = readCloser{bytes.NewReader(body), r.Body}
		r.GetBody = nil
		r.TransferEncoding = nil
		r.ContentLength = int64(len(body))
		r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	if needs.CountInput && r.Body != nil && r.Body != http.NoBody {
		r.Body = readCloser{io.TeeReader(r.Body, inputWriter{follower}), r.Body}
	}
}

type readCloser struct {
	io.Reader
	io.Closer
}

type inputWriter struct{ follower *Follower }

func (w inputWriter) Write(part []byte) (int, error) {
	w.follower.CountInput(part)
	return len(part), nil
}

func setHeaders(w http.ResponseWriter, headers []Header) {
	for _, h := range headers {
		switch {
		case h.Merge() == Append:
			w.Header().Add(h.Name, h.Value)
		case h.Merge() == Replace || w.Header().Get(h.Name) == "":
			w.Header().Set(h.Name, h.Value)
		}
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
	return r
}
