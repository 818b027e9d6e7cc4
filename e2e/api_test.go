package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plangate/plangate/internal/echo"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// api is the echo API, which a request's headers can make answer otherwise.
type api struct {
	calls, waiting atomic.Int64
	mu             sync.Mutex
	released       chan struct{}
}

// The request headers that steer the API.
const (
	answerStatus = "x-answer-status"
	answerHeader = "x-answer-header"
	// answerBody has "|" for each line break.
	answerBody = "x-answer-body"
	// answerPadding is a number of spaces to send before the body.
	answerPadding = "x-answer-padding"
	// answerLate waits for release: "before" the response, or "after" its body.
	answerLate = "x-answer-late"
)

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.calls.Add(1)
	a.waitIf(r, "before")
	for _, line := range r.Header.Values(answerHeader) {
		name, value, _ := strings.Cut(line, ":")
		w.Header().Set(name, value)
	}
	body, out := r.Header.Get(answerBody), io.Writer(w)
	if body != "" && strings.Contains(r.Header.Get("accept-encoding"), "gzip") {
		w.Header().Set("content-encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		out = zipped
	}
	status, err := strconv.Atoi(r.Header.Get(answerStatus))
	if err == nil {
		w.WriteHeader(status)
	}
	if body == "" {
		echo.Serve(w, r)
		return
	}
	padding, _ := strconv.Atoi(r.Header.Get(answerPadding))
	_, _ = io.WriteString(out, strings.Repeat(" ", padding)+strings.ReplaceAll(body, "|", "\n"))
	w.(http.Flusher).Flush()
	a.waitIf(r, "after")
}

func (a *api) waitIf(r *http.Request, when string) {
	if r.Header.Get(answerLate) != when {
		return
	}
	a.mu.Lock()
	if a.released == nil {
		a.released = make(chan struct{})
	}
	released := a.released
	a.mu.Unlock()
	a.waiting.Add(1)
	defer a.waiting.Add(-1)
	select {
	case <-released:
	case <-r.Context().Done():
	}
}

// release lets the waiting requests go on.
func (a *api) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.released != nil {
		close(a.released)
		a.released = nil
	}
}

// overlap sends n requests at once, and keeps those that reach the API waiting
// there. It returns how many do, and a function that lets them finish.
func (s *stack) overlap(c client, line string, n int) (reached int, finish func()) {
	s.t.Helper()
	var all sync.WaitGroup
	var answered atomic.Int64
	before := s.api.waiting.Load()
	for range n {
		all.Go(func() {
			c.with(answerLate, "before").do(line)
			answered.Add(1)
		})
	}
	testenv.Eventually(s.t, "each request is refused or waits in the API", func() bool {
		return answered.Load()+s.api.waiting.Load()-before == int64(n)
	})
	return n - int(answered.Load()), func() { s.api.release(); all.Wait() }
}

func (c client) answering(status int) client { return c.with(answerStatus, strconv.Itoa(status)) }

func (c client) answeringJSON(body string) client {
	return c.with(answerHeader, "content-type:application/json; charset=utf-8", answerBody, body)
}

func (c client) answeringEvents(body string) client {
	return c.with(answerHeader, "content-type:text/event-stream; charset=utf-8", answerBody, body)
}
