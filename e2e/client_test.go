package e2e

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/plangate/plangate/internal/echo"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// client sends requests to one Envoy. Its methods that return a client leave it unchanged.
type client struct {
	t         *testing.T
	address   string
	headers   []string
	transport *http.Transport
	ctx       context.Context
}

func newClient(t *testing.T, address string) client {
	return client{t: t, address: address, ctx: t.Context()}.from("")
}

// from connects from another loopback address.
func (c client) from(ip string) client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	c.transport = &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: 200, DisableCompression: true}
	c.t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

func (c client) overHTTP2() client {
	c = c.from("")
	c.transport.Protocols = new(http.Protocols)
	c.transport.Protocols.SetUnencryptedHTTP2(true)
	return c
}

// with adds headers, as names and values in turn.
func (c client) with(headers ...string) client {
	c.headers = slices.Concat(c.headers, headers)
	return c
}

func (c client) key(key string) client { return c.with("x-api-key", key) }

func (c client) forwardedFor(list string) client { return c.with("x-forwarded-for", list) }

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) number(header string) int {
	n, err := strconv.Atoi(r.header.Get(header))
	if err != nil {
		return -1
	}
	return n
}

func (r reply) remaining() int { return r.number("x-ratelimit-remaining") }

// seen is what the API saw of the request.
func (r reply) seen() (seen echo.Reply) {
	_ = json.Unmarshal([]byte(r.body), &seen)
	return seen
}

// do sends "METHOD TARGET", or a TARGET alone as GET, byte for byte. A failure has status 0.
func (c client) do(line string) reply {
	method, target, found := strings.Cut(line, " ")
	if !found {
		method, target = http.MethodGet, line
	}
	request := &http.Request{Method: method, Header: http.Header{}, URL: &url.URL{Scheme: "http", Host: c.address}}
	if path, query, _ := strings.Cut(target, "?"); strings.HasPrefix(path, "//") {
		request.URL.Path, request.URL.RawQuery = path, query
	} else {
		request.URL.Opaque, request.URL.RawQuery = path, query
	}
	for header := range slices.Chunk(c.headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	request.Host = request.Header.Get("host")
	response, err := c.transport.RoundTrip(request.WithContext(c.ctx))
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body)}
}

// expect sends a request once for each status, and returns the last reply.
func (c client) expect(line string, statuses ...int) (last reply) {
	c.t.Helper()
	for i, want := range statuses {
		last = c.do(line)
		if last.status != want {
			c.t.Fatalf("%.80q with %.80q, call %d: status %d, want %d\n%v\n%.500s", line, c.headers, i+1, last.status, want, last.header, last.body)
		}
	}
	return last
}

// until repeats a request until its reply is as wanted.
func (c client) until(line string, wanted func(reply) bool) (last reply) {
	c.t.Helper()
	testenv.Eventually(c.t, line+" gets the wanted reply", func() bool {
		last = c.do(line)
		return wanted(last)
	})
	return last
}

func hasStatus(status int) func(reply) bool { return func(r reply) bool { return r.status == status } }

// tally counts replies by status.
type tally map[int]int

// burst sends a request n times, up to 200 at once.
func (c client) burst(line string, n int) tally {
	statuses, turns := make(chan int, n), make(chan struct{}, 200)
	var all sync.WaitGroup
	for range n {
		turns <- struct{}{}
		all.Go(func() { statuses <- c.do(line).status; <-turns })
	}
	all.Wait()
	counts := tally{}
	for range n {
		counts[<-statuses]++
	}
	return counts
}

func (c client) expectBurst(line string, want tally) {
	c.t.Helper()
	n := 0
	for _, count := range want {
		n += count
	}
	if got := c.burst(line, n); !maps.Equal(got, want) {
		c.t.Fatalf("%s with %q: %v, want %v", line, c.headers, got, want)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func between(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s = %d, want %d to %d", what, got, low, high)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		at := strings.Index(text, part)
		if at >= 0 {
			t.Errorf("%q appears in:\n%.3000s", part, text[max(at-1000, 0):])
		}
	}
}
