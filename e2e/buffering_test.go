package e2e

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold that Envoy buffers a request's body where a rule reads it, and nowhere else.

const bufferingRules = `
  - name: large
    match: {path: [/v1/chat, "/teams/{team}/ask", /legacy.php], method: POST, body: {model: large}}
    limits: 1/h
  - {name: hosted, match: {path: /run, host: "*.models.example"}, by: "body:model", limits: 1/h}
`

// postBody sends a body to a target, byte for byte. A reader of unknown length is sent in chunks.
func (c client) postBody(target string, body io.Reader) reply {
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, "http://"+c.address, body)
	noError(c.t, err)
	request.URL = &url.URL{Scheme: "http", Host: c.address, Opaque: "//" + c.address + target}
	for i := 0; i < len(c.headers); i += 2 {
		request.Header.Add(c.headers[i], c.headers[i+1])
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}
}

// postChunks sends a body without its length, and returns the status.
func (c client) postChunks(target string, body io.Reader) int {
	response, err := c.openWith(c.ctx, target, io.MultiReader(body))
	noError(c.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func askingFor(model string, padding int) *strings.Reader {
	return strings.NewReader(`{"messages": "` + strings.Repeat("a", padding) + `", "model": "` + model + `"}`)
}

// arrivals is an API that tells of each request as soon as its headers are there.
type arrivals chan string

func (a arrivals) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if r.Header.Get("x-announce") != "" {
		a <- r.RequestURI
	}
	_, _ = io.Copy(io.Discard, r.Body)
}

func TestBodiesAreBufferedOnlyWhereARuleMayReadThem(t *testing.T) {
	forDoors(t, ownBodyDoors, expectBufferingOnlyForRules)
}

// Envoy counts twice what it buffered during the first call of ext_authz.
func TestABodyThatOvertakesTheFirstDecisionIsReadWhole(t *testing.T) {
	s := start(t, setup{policy: "max_body: 100000\n" + withRules(bufferingRules), door: "extauthz"})
	signalReplicas := func(signal syscall.Signal) {
		for _, replica := range s.replicas {
			replica.Signal(signal)
		}
	}
	// post sends all but the body's end while plangate is frozen.
	post := func(padding int) int {
		signalReplicas(syscall.SIGSTOP)
		body, sender := io.Pipe()
		go func() {
			_, _ = io.CopyN(sender, askingFor("large", padding), int64(padding))
			time.Sleep(200 * time.Millisecond)
			signalReplicas(syscall.SIGCONT)
			time.Sleep(200 * time.Millisecond)
			_, _ = io.WriteString(sender, `", "model": "large"}`)
			sender.Close()
		}()
		return s.postChunks("/v1/chat", body)
	}
	equal(t, "a body of over half of max_body", post(90_000), 200)
	equal(t, "a second", post(90_000), 429)
	equal(t, "a body past max_body", post(110_000), 413)
}

func expectBufferingOnlyForRules(t *testing.T, door string) {
	arrived := make(arrivals, 1)
	upstream := httptest.NewServer(arrived)
	t.Cleanup(upstream.Close)
	c := startInFront(t, "max_body: 4000000\n"+withRules(bufferingRules), "--door", door, "--upstream", upstream.URL).patient()

	equal(t, "a large request", c.postBody("/v1/chat", askingFor("large", 3_000_000)).status, 200)
	for _, spelling := range []string{
		"/v1/chat?a=b", "/V1/Chat/", "/v1/chat.json", "/v1/chat.", "/v1./chat", "/v1/chat%20", "/v1/%20chat", "//v1//chat",
		"/v1/./chat", "/upload/../v1/chat", "/upload/%2e%2e/v1/chat", "/upload/..;/v1/chat", "/v1;a=b/chat;c",
		"/v1%2fchat", "/v1%252fchat", `/v1\chat`, "/%76%31/%63hat", "/v1/%2563hat", "/v1/chat%00.png", "/v1/chat%3fa",
		"/teams/a/ask", "/teams/a%2fb/ask", "/teams/a/as%E2%84%AA", "/legacy.php/more",
	} {
		equal(t, "a large model at "+spelling, c.postBody(spelling, askingFor("large", 0)).status, 429)
	}
	equal(t, "another model", c.postBody("/v1/chat", askingFor("small", 0)).status, 200)
	overridden := c.with("x-forwarded-host", "EU.models.example")
	equal(t, "a first call by another host", overridden.postBody("/run", askingFor("small", 0)).status, 200)
	equal(t, "a second call by another host", overridden.postBody("/run", askingFor("small", 0)).status, 429)

	tooLarge := func() io.Reader { return askingFor("small", 4_000_001) }
	equal(t, "a body past max_body", c.postBody("/v1/chat", tooLarge()).status, 413)
	equal(t, "one of unknown length", c.postBody("/v1/chat", io.MultiReader(tooLarge())).status, 413)
	for _, c := range []client{c, c.overHTTP2()} {
		atTheLimit := askingFor("small", 4_000_000-askingFor("small", 0).Len())
		equal(t, "a body of max_body", c.postChunks("/v1/chat", atTheLimit), 200)
	}

	for _, upload := range []string{"/upload", "/v1/chat/files", "/v1/chats", "/v1/files/my%20notes.txt", "/run"} {
		body, sender := io.Pipe()
		status := make(chan int)
		go func() { status <- c.with("x-announce", "yes").postBody(upload, body).status }()
		_, err := io.WriteString(sender, "the start")
		noError(t, err)
		testenv.Eventually(t, upload+" reaches the API before its body ends", func() bool { return len(arrived) == 1 })
		<-arrived
		_, err = io.Copy(sender, tooLarge())
		noError(t, err)
		noError(t, sender.Close())
		equal(t, "an upload past max_body to "+upload, <-status, 200)
	}
}

// Such a body can fill Envoy's buffer while plangate still looks at the headers.
func TestAFastBodyPastASmallMaxBodyIsRefused(t *testing.T) {
	forDoors(t, ownBodyDoors, func(t *testing.T, door string) {
		c := startInFront(t, "max_body: 1000\n"+withRules(bufferingRules), "--door", door, "--upstream", startNamedAPI(t, "api").URL).patient()
		for _, padding := range []int{1000, 1 << 20, 3 << 20} {
			equal(t, "the status", c.overHTTP2().postChunks("/v1/chat", askingFor("small", padding)), 413)
		}
	})
}

func TestTheRateLimitDoorCannotReadBodies(t *testing.T) {
	t.Parallel()
	policy := testenv.WriteFile(t, "policy.yaml", withRules(bufferingRules))
	command := testenv.Command(t, "envoy", "--policy", policy, "--upstream", "127.0.0.1:1", "--door", "both")
	output, err := command.CombinedOutput()
	if err == nil {
		t.Error("plangate envoy wrote a config")
	}
	contains(t, string(output), "rule large reads the request's body", "--door extproc")
	lacks(t, string(output), "static_resources")
}

func TestSlowDownloadsAreNotBuffered(t *testing.T) {
	const (
		downloads = 5
		size      = 256 << 20
		// mostInFlight is for one download: Envoy's buffers of 1 MiB, and those of two TCP connections.
		mostInFlight = 32 << 20
	)
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		var sent, stalled atomic.Int64
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			defer stalled.Add(1)
			w.Header().Set("content-type", "application/json")
			sent.Add(writeUntilStalled(w, size))
		}))
		t.Cleanup(upstream.Close)
		const rules = "  - {name: tokens, match: {path: /chat}, limits: 1000/h, charge: {response_json: usage.total_tokens}}"
		c := startInFront(t, withRules(rules), "--door", door, "--upstream", upstream.URL)

		// The second path is followed, and its response read.
		for _, path := range []string{"/files", "/chat"} {
			sent.Store(0)
			stalled.Store(0)
			for range downloads {
				conn, err := net.Dial("tcp", c.address)
				noError(t, err)
				t.Cleanup(func() { _ = conn.Close() })
				_, err = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: api\r\n\r\n")
				noError(t, err)
			}
			testenv.Eventually(t, "the API can send no more", func() bool { return stalled.Load() == downloads })
			between(t, "the bytes taken of each download from "+path, int(sent.Load()/downloads), 1, mostInFlight)
		}
	})
}

// writeUntilStalled sends up to size spaces, and stops when the reader takes none for a second.
func writeUntilStalled(w http.ResponseWriter, size int64) (sent int64) {
	part := bytes.Repeat([]byte(" "), 64<<10)
	for sent < size {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second)) // This server has deadlines.
		n, err := w.Write(part)
		sent += int64(n)
		if err != nil {
			break
		}
	}
	return sent
}
