package middleware

import (
	"bufio"
	"net"
	"net/http"
	"strconv"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/settle"
)

// responseWriter passes a handler's response on at once. It adds the gate's
// headers, and shows the response to the request's follower.
type responseWriter struct {
	http.ResponseWriter
	headers []message.Header
	// follower is nil if the request holds nothing.
	follower *settle.Follower
	began    bool
	written  int
}

// begin is called before the headers are sent. The gate's replace the handler's own.
func (w *responseWriter) begin(status int) {
	if w.began {
		return
	}
	w.began = true
	if w.follower != nil {
		w.follower.ReadHeaders(status, w.Header().Get)
		if w.follower.ChangesBody() {
			w.Header().Del("Content-Length")
		}
	}
	setHeaders(w, w.headers)
}

func (w *responseWriter) WriteHeader(status int) {
	// A 1xx response other than 101 comes before the real one.
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *responseWriter) Write(data []byte) (int, error) {
	w.begin(http.StatusOK)
	w.written += len(data)
	if w.follower == nil {
		return w.ResponseWriter.Write(data)
	}
	n, err := w.ResponseWriter.Write(w.follower.ReadBody(data, false))
	if err != nil {
		return min(n, len(data)), err
	}
	return len(data), nil
}

// finish is called when the handler has returned, and its client is still there.
func (w *responseWriter) finish() {
	w.begin(http.StatusOK)
	if w.follower != nil && w.follower.ChangesBody() {
		_, _ = w.ResponseWriter.Write(w.follower.ReadBody(nil, true)) // The client may have gone.
	}
}

// wroteAll reports whether the body has the length that the headers state.
func (w *responseWriter) wroteAll() bool {
	return w.began && w.Header().Get("Content-Length") == strconv.Itoa(w.written)
}

func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) Flush() { _ = w.FlushError() }

func (w *responseWriter) FlushError() error {
	w.begin(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffer, err
}
