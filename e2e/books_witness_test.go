package e2e

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/mockllm"
)

// The seller's prices, in millionths.
const (
	inputPrice  = 3
	outputPrice = 15
	exportFee   = 10_000
)

// exportPath, and then a tag, is a request with a fixed fee.
const exportPath = "/export/"

// tagHeader names a call to the model. The call's body has the same tag as its user.
const tagHeader = "x-test-tag"

// witness is the seller's API, with its own book of all that it has served. It knows nothing of plangate's.
type witness struct {
	mu sync.Mutex
	// calls has the requests that cost money, by tag. requests has when each of any kind arrived, by account.
	calls    map[string]witnessedCall
	requests map[string][]time.Time
}

type witnessedCall struct {
	account string
	// cost is that of the whole answer.
	cost int
	// words has the time at which each word of a stream was sent.
	words []time.Time
}

func newWitness() *witness {
	return &witness{calls: map[string]witnessedCall{}, requests: map[string][]time.Time{}}
}

func (w *witness) ServeHTTP(writer http.ResponseWriter, r *http.Request) {
	account := r.Header.Get(gate.AccountHeader)
	w.arrive(account)
	exportTag, isExport := strings.CutPrefix(r.URL.Path, exportPath)
	switch {
	case isExport:
		w.change(exportTag, func(c *witnessedCall) { *c = witnessedCall{account: account, cost: exportFee} })
		_, _ = io.WriteString(writer, "exported")
	case r.URL.Path == chatPath:
		w.chat(writer, r, account)
	default:
		_, _ = io.WriteString(writer, "hello")
	}
}

func (w *witness) arrive(account string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests[account] = append(w.requests[account], time.Now())
}

func (w *witness) chat(writer http.ResponseWriter, r *http.Request, account string) {
	tag := r.Header.Get(tagHeader)
	model := &mockllm.API{Book: &mockllm.Book{}}
	model.ServeHTTP(watchedWriter{writer, func(part []byte) {
		// The model has booked its run before it writes.
		run := model.Book.Of(account)[0]
		w.change(tag, func(c *witnessedCall) {
			c.account = account
			c.cost = run.Input*inputPrice + run.Output*outputPrice
			if bytes.Contains(part, []byte(`"delta":{"content"`)) {
				c.words = append(c.words, time.Now())
			}
		})
	}}, r)
}

func (w *witness) change(tag string, change func(*witnessedCall)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	call := w.calls[tag]
	change(&call)
	w.calls[tag] = call
}

// book returns a copy of the calls so far.
func (w *witness) book() map[string]witnessedCall {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.calls)
}

func (w *witness) requestsOf(account string) int { return w.requestsBy(account, time.Now()) }

func (w *witness) requestsBy(account string, limit time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return countBy(w.requests[account], limit)
}

// countBy counts the times that are not after a limit.
func countBy(times []time.Time, limit time.Time) (count int) {
	for _, at := range times {
		if !at.After(limit) {
			count++
		}
	}
	return count
}

// watchedWriter shows each part of an answer to a function before it sends it.
type watchedWriter struct {
	http.ResponseWriter
	watch func(part []byte)
}

func (w watchedWriter) Write(part []byte) (int, error) {
	w.watch(part)
	return w.ResponseWriter.Write(part)
}

func (w watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
