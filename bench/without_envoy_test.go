package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
)

// discarded is a response whose body nobody keeps.
type discarded struct {
	header http.Header
	status int
}

func (d *discarded) Header() http.Header            { return d.header }
func (d *discarded) WriteHeader(status int)         { d.status = status }
func (d *discarded) Write(part []byte) (int, error) { return len(part), nil }

// ServeHTTP answers as the model would.
func (c *llmCall) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // The body is in memory.
	if c.events == nil {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, c.answer)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range c.events {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// throughHandler makes a call in this process, with no socket.
func (c *llmCall) throughHandler(name string, handler http.Handler) subject {
	return subject{name: name, service: os.Getpid(), call: func(int) (bool, error) {
		request, err := http.NewRequest(http.MethodPost, "/v1/chat/completions", bytes.NewReader(c.body))
		if err != nil {
			return false, err
		}
		request.RemoteAddr = "192.0.2.1:40000"
		request.Header.Set("X-Api-Key", key(anyone(meteredCallers)))
		request.Header.Set("Content-Length", fmt.Sprint(len(c.body)))
		response := &discarded{header: http.Header{}, status: http.StatusOK}
		handler.ServeHTTP(response, request)
		return response.status == http.StatusOK, nil
	}}
}

// callsInRun makes each run of a call pass about as many bytes.
func (c *llmCall) callsInRun() int {
	size := len(c.body) + 300*len(c.events)
	return max(*calls*500/(size+10_000), 2)
}

// BenchmarkMeteredMiddleware has calls of each size, on the memory store.
func BenchmarkMeteredMiddleware(b *testing.B) {
	manyPrices, longAllow := policiesWithLongLists()
	plain, withPrices, withAllow := gateInMemory(b, meteredPolicy("", "")), gateInMemory(b, manyPrices), gateInMemory(b, longAllow)
	for _, call := range slices.Concat(usualCalls(), largeCalls()) {
		b.Run(call.name, func(b *testing.B) {
			compare(b, "The Go middleware, "+call.name, 2, call.callsInRun(),
				call.throughHandler("one price", plain.Middleware(&call)),
				call.throughHandler("5,000 prices", withPrices.Middleware(&call)),
				call.throughHandler("a long allow", withAllow.Middleware(&call)),
				call.throughHandler("the handler alone", &call))
		})
	}
}

// throughCheck has a replica decide a call at /v1/check, and then settles it.
func (c *llmCall) throughCheck(b *testing.B, name string, s service) subject {
	body, err := json.Marshal(string(c.body))
	if err != nil {
		b.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	b.Cleanup(client.CloseIdleConnections)
	row := s.subject(name, load.Plan{})
	row.call = func(int) (bool, error) {
		request := fmt.Sprintf(`{"method":"POST","path":"/v1/chat/completions","key":%q,"body":%s}`, key(anyone(meteredCallers)), body)
		decision, err := post[struct{ Ticket string }](client, "http://"+s.Admin+"/v1/check", request)
		if err != nil {
			return false, err
		}
		amounts := fmt.Sprintf(`{"ticket":%q,"amounts":{"tokens":350,"spend":"0.0015"}}`, decision.Ticket)
		settlement, err := post[struct{ Settled bool }](client, "http://"+s.Admin+"/v1/settle", amounts)
		return settlement.Settled, err
	}
	return row
}

// BenchmarkMeteredCheck has prompts up to nearly the 4 MiB that the admin API takes.
func BenchmarkMeteredCheck(b *testing.B) {
	start := func(policy string) service { return withBooks(b, policy, "--admin-token", checkToken) }
	manyPrices, longAllow := policiesWithLongLists()
	plain, withPrices, withAllow := start(meteredPolicy("", "")), start(manyPrices), start(longAllow)
	for _, call := range []llmCall{plainCall("1KB", 1000, 1), plainCall("100KB", 100_000, 1), plainCall("3MB", 3_000_000, 1)} {
		b.Run(call.name, func(b *testing.B) {
			compare(b, "/v1/check and /v1/settle, "+call.name, 8, call.callsInRun()/2,
				call.throughCheck(b, "one price", plain),
				call.throughCheck(b, "5,000 prices", withPrices),
				call.throughCheck(b, "a long allow", withAllow))
		})
	}
}
