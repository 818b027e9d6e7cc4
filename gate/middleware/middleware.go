// Package middleware does for a net/http handler what Envoy and the service do for an API.
package middleware

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans"
)

// Gate is what the middleware needs of a gate.Gate.
type Gate interface {
	Policy() *plans.Policy
	Decide(context.Context, *message.Request) *answer.Decision
	Rewrite(*message.Request, message.Caller) message.Rewrite
}

// Middleware puts handlers behind a gate.
type Middleware struct {
	Gate Gate
	// Failed hears of failures to settle.
	Failed func(error)
	// ReportsDecisions has Failed hear of each Decision.Err too.
	ReportsDecisions bool
}

type callerKey struct{}

// CallerFrom returns who made a request that Middleware admitted.
func CallerFrom(ctx context.Context) (message.Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(message.Caller)
	return caller, ok
}

// FromHTTP returns the gate's view of a request. It has no body, claims or metadata.
func FromHTTP(r *http.Request) *message.Request {
	request := &message.Request{
		Method:        r.Method,
		Host:          r.Host,
		Target:        r.RequestURI,
		Peer:          message.ParseAddress(r.RemoteAddr),
		HasAllHeaders: true,
		Declared:      message.DeclaresAll,
	}
	if !strings.HasPrefix(request.Target, "/") {
		request.Target = r.URL.RequestURI()
	}
	for name, values := range r.Header {
		for _, value := range values {
			request.Headers = append(request.Headers, message.Header{Name: strings.ToLower(name), Value: value})
		}
	}
	return request
}

// Wrap returns a handler that calls next for the requests that the gate admits.
func (m Middleware) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := FromHTTP(r)
		request.Inline = true
		request.MayWait = true
		request.BodyOnRequest = r.Body != nil && r.Body != http.NoBody
		body := r.Body
		d := m.Gate.Decide(r.Context(), request)
		if d.Reason == answer.NeedsBody {
			body = m.readBody(r, request)
			d = m.Gate.Decide(r.Context(), request)
		}
		if d.Reason == answer.MustWait {
			body = readAhead(body, request)
			d = d.Waiter.Wait(r.Context())
		}
		if d.Err != nil && m.ReportsDecisions {
			m.Failed(d.Err)
		}
		if !d.Allowed() {
			setHeaders(w, d.Headers)
			w.WriteHeader(d.HTTPStatus())
			_, _ = io.WriteString(w, d.Body) // The client may have gone.
			return
		}
		// The handler may read the limit headers. CORS headers wait until it has set its own.
		for _, h := range d.Headers {
			if h.Merge() == message.Replace {
				w.Header().Set(h.Name, h.Value)
			}
		}
		r = forHandler(r, d, m.Gate.Rewrite(request, d.Caller))
		r.Body = body
		m.serve(next, w, r, d, request.Body)
	})
}

// readBody gives the gate a request's body. It returns the body for the handler,
// which still has all of its bytes.
func (m Middleware) readBody(r *http.Request, request *message.Request) io.ReadCloser {
	request.BodyOnRequest = false
	limit := int64(m.Gate.Policy().MaxBody)
	var err error
	request.Body, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	request.BodyIsCut = err != nil || int64(len(request.Body)) > limit
	if request.BodyIsCut {
		return readCloser{io.MultiReader(bytes.NewReader(request.Body), r.Body), r.Body}
	}
	return readCloser{bytes.NewReader(request.Body), r.Body}
}

// readAhead reads a small body before its request waits, as net/http sees a client
// leave only after that. It returns the body for the handler.
func readAhead(body io.ReadCloser, request *message.Request) io.ReadCloser {
	length := request.StatedLength()
	if !request.BodyOnRequest || length == 0 || length > message.UnreadBodyHeld {
		return body
	}
	read, _ := io.ReadAll(body) // The handler meets the same error after these bytes.
	return readCloser{io.MultiReader(bytes.NewReader(read), body), body}
}

// serve runs the handler for an admitted request, and follows it if it holds anything. body is nil unless the gate has read it.
func (m Middleware) serve(next http.Handler, w http.ResponseWriter, r *http.Request, d *answer.Decision, body []byte) {
	writer := &responseWriter{ResponseWriter: w, headers: d.Headers}
	// This stands if the handler panics.
	ending := settle.Aborted
	if d.Follower != nil {
		defer func() {
			err := d.Follower.End(r.Context(), ending)
			if err != nil {
				m.Failed(err)
			}
		}()
		writer.follower = d.Follower
		showRequest(d.Follower, r, body)
	}

	next.ServeHTTP(writer, r)
	if r.Context().Err() == nil {
		writer.finish()
		ending = settle.Completed
	} else if writer.wroteAll() {
		ending = settle.Completed
	}
}

// showRequest gives a follower what it needs of the handler's request.
func showRequest(follower *settle.Follower, r *http.Request, body []byte) {
	needs := follower.Needs()
	if needs.PlainBody {
		r.Header.Set("Accept-Encoding", "identity")
		r.Header.Del("Range")
	}
	if needs.EditRequest {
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

type inputWriter struct{ follower *settle.Follower }

func (w inputWriter) Write(part []byte) (int, error) {
	w.follower.CountInput(part)
	return len(part), nil
}

func setHeaders(w http.ResponseWriter, headers []message.Header) {
	for _, h := range headers {
		switch {
		case h.Merge() == message.Append:
			w.Header().Add(h.Name, h.Value)
		case h.Merge() == message.Replace || w.Header().Get(h.Name) == "":
			w.Header().Set(h.Name, h.Value)
		}
	}
}

// forHandler returns a copy of the request, as the API would get it from Envoy.
func forHandler(r *http.Request, d *answer.Decision, rewrite message.Rewrite) *http.Request {
	r = r.Clone(context.WithValue(r.Context(), callerKey{}, d.Caller))
	for name := range r.Header {
		lower := strings.ToLower(name)
		if slices.Contains(rewrite.RemoveHeaders, lower) || d.Sets(lower) {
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
