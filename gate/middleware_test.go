package gate

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type served struct {
	StatusCode int
	Header     http.Header
	Body       string
}

// serve sends a GET, with headers as NAME:VALUE, through the middleware to a handler.
func (r *rig) serve(handler http.HandlerFunc, target string, headers ...string) served {
	request, recorder := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ":")
		request.Header.Add(name, value)
	}
	r.Middleware(handler).ServeHTTP(recorder, request)
	response := recorder.Result()
	defer response.Body.Close()
	return served{response.StatusCode, response.Header, recorder.Body.String()}
}

// used is what a peek shows of the first limit.
func (r *rig) used() int64 {
	return r.Decide(r.t.Context(), &Request{Method: "GET", Target: "/", Address: ParseAddress("192.0.2.1"), HasAllHeaders: true, Declared: DeclaresAll, Peek: true}).Limits()[0].Used
}

func answering(status int, header string, parts ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if name, value, found := strings.Cut(header, ":"); found {
			w.Header().Add(name, value)
		}
		if status != 0 {
			w.WriteHeader(status)
		}
		for _, part := range parts {
			_, _ = io.WriteString(w, part)
		}
	}
}

func TestMiddlewareLimitsAndOwnsItsHeaders(t *testing.T) {
	r := newRig(t, "{anonymous: free, plans: {free: {limits: 3/h}}}")
	const own = "X-RateLimit-Remaining:99"
	for i, handler := range []http.HandlerFunc{answering(0, own), answering(201, own), answering(0, own, "body")} {
		equal(t, fmt.Sprint(r.serve(handler, "/").Header.Values("x-ratelimit-remaining")), fmt.Sprint([]int{2 - i}))
	}
	refusal := r.serve(func(http.ResponseWriter, *http.Request) { t.Error("a refused request reached the handler") }, "/")
	equal(t, refusal.StatusCode, 429)
	equal(t, refusal.Header.Get("retry-after"), "3600")
	equal(t, refusal.Header.Get("content-type"), "application/problem+json")
	equal(t, strings.Contains(refusal.Body, "is used up"), true)

	refusal = newRig(t, "plans: {pro: {limits: 3/h}}").serve(answering(200, ""), "/")
	equal(t, refusal.StatusCode, 401)
	equal(t, refusal.Header.Get("www-authenticate"), `ApiKey header="x-api-key"`)
}

func TestMiddlewareTellsTheHandlerWhoCalls(t *testing.T) {
	var seen *http.Request
	handler := func(_ http.ResponseWriter, r *http.Request) { seen = r }
	for _, strip := range []bool{false, true} {
		r := newHookedRig(t, fmt.Sprintf(`
identity: {key_query: key, strip_key: %t}
anonymous: free
plans: {free: {limits: 9/h}, pro: {limits: 9/h}}
rules: [{name: health, match: {path: /health}, exempt: true}]`, strip), Options{Keys: customers})
		forged := []string{"X-Plangate-Plan:pro", "X-Plangate-Account:boss", "x-plangate-other:1"}
		r.serve(handler, "/", forged...)
		equal(t, fmt.Sprint(seen.Header), "map[X-Plangate-Plan:[free]]")
		r.serve(handler, "/health", forged...)
		equal(t, len(seen.Header), 0)

		r.serve(handler, "/a%2Fb?x=%20&key=acme-key&monkey=1", append(forged, "x-api-key:acme-key")...)
		caller, _ := CallerFrom(seen.Context())
		equal(t, fmt.Sprintln(caller.Plan, caller.Account, caller.Address, seen.Header.Values(AccountHeader)), "pro acme 192.0.2.1 [acme]\n")
		if strip {
			equal(t, seen.Header.Get("x-api-key")+seen.RequestURI, "/a%2Fb?x=%20&monkey=1")
		} else {
			equal(t, seen.Header.Get("x-api-key")+seen.URL.Query().Get("key"), "acme-keyacme-key")
		}
	}
}

func TestMiddlewareSettles(t *testing.T) {
	const (
		byStatus = "{status: 401}"
		byHeader = "{response_header: X-Tokens, reserve: 100}"
		byJSON   = "{response_json: usage.tokens, reserve: 100}"
		usage    = `{"usage":{"tokens":7}}`
		events   = "Content-Type:Text/Event-Stream; charset=utf-8"
	)
	filler := strings.Repeat(" ", 1<<20)
	for name, c := range map[string]struct {
		charge  string
		handler http.HandlerFunc
		want    int64
	}{
		"a listed status": {byStatus, answering(401, ""), 1},
		"no status":       {byStatus, answering(0, ""), 0},
		"a status too late": {byStatus, func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			w.WriteHeader(http.StatusUnauthorized)
		}, 0},
		"a header":           {byHeader, answering(200, "x-tokens:250"), 250},
		"a header alone":     {byHeader, answering(0, "x-tokens:3"), 3},
		"no header":          {byHeader, answering(200, ""), 100},
		"JSON in parts":      {byJSON, answering(0, "", usage[:9], "\n\n", usage[9:]), 7},
		"a sum":              {"{response_json: [a, b], reserve: 100}", answering(0, "", `{"a":3,"b":4.5}`), 8},
		"null":               {byJSON, answering(0, "", `{"usage":{"tokens":null}}`), 100},
		"a negative amount":  {byJSON, answering(0, "", `{"usage":{"tokens":-5}}`), 100},
		"HTML":               {byJSON, answering(0, "", "<p>"), 100},
		"an error":           {byJSON, answering(502, "", "{}"), 0},
		"a large body":       {byJSON, answering(0, "", filler, usage, filler), 7},
		"plain text":         {byJSON, answering(0, "content-type:text/plain", usage), 100},
		"odd JSON":           {byJSON, answering(0, "", `{"seed":18446744073709551615,"a":"\ud83d","b":NaN,`, usage[1:]), 7},
		"JSON Lines":         {byJSON, answering(0, "content-type:application/x-ndjson", "{}\n", usage, "\n"), 7},
		"the last event":     {byJSON, answering(0, events, "data: {\"usage\":{\"tokens\":1}}\n\ndata: "+usage+"\n\ndata: {\"usage\":null}\n\ndata: [DONE]\n\n"), 7},
		"an event, bytewise": {byJSON, answering(0, events, strings.Split("event: end\r\ndata:{\"usage\":\r\n: ping\r\ndata: {\"tokens\":7}}\r\n\r\n", "")...), 7},
		"a very long stream": {byJSON, answering(0, events, "data: "+usage+"\n\n", ":", filler, "\n\n:", filler, "\n\n"), 7},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSettlingRig(t, c.charge)
			before := r.used()
			r.serve(c.handler, "/", "x-tokens:0")
			equal(t, r.used()-before, c.want)
		})
	}
}

func newSettlingRig(t *testing.T, charge string) *rig {
	return newRig(t, "{anonymous: free, plans: {free: {unlimited: true}}, rules: [{name: r, limits: 1000/h, charge: "+charge+"}]}")
}

func TestMiddlewareAsksForAPlainBody(t *testing.T) {
	var seen string
	newSettlingRig(t, "{response_json: tokens, reserve: 1}").serve(func(_ http.ResponseWriter, r *http.Request) {
		seen = r.Header.Get("accept-encoding") + r.Header.Get("range")
	}, "/", "accept-encoding:gzip", "range:bytes=0-1")
	equal(t, seen, "identity")
}

func TestMiddlewareStreamsAndKeepsTheReserveOfAnAbort(t *testing.T) {
	r, done := newSettlingRig(t, "{response_json: tokens, reserve: 100}"), make(chan struct{})
	before := r.used()
	limited := r.Middleware(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		answering(0, "content-type:text/event-stream", "data: {\"tokens\":1}\n\n")(w, request)
		equal(t, http.NewResponseController(w).Flush(), nil)
		<-request.Context().Done()
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		defer close(done)
		request.RemoteAddr = "192.0.2.1:1"
		limited.ServeHTTP(w, request)
	}))
	defer server.Close()
	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	equal(t, line, "data: {\"tokens\":1}\n")
	abort()
	<-done
	equal(t, r.used()-before, 100)
}

func TestMiddlewareHoldsASlotUntilTheHandlerEndsOrPanics(t *testing.T) {
	r := newRig(t, "{anonymous: free, plans: {free: {concurrent: 1}}}")
	equal(t, r.serve(func(http.ResponseWriter, *http.Request) {
		equal(t, r.serve(answering(200, ""), "/").StatusCode, 429)
	}, "/").StatusCode, 200)
	func() {
		defer func() { equal(t, recover(), "broken") }()
		r.serve(func(http.ResponseWriter, *http.Request) { panic("broken") }, "/")
	}()
	equal(t, r.serve(answering(200, ""), "/").StatusCode, 200)
}
