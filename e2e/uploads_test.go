package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold that nobody can fill Envoy's memory with bodies that rules read.

// largeBody is the size of an upload, which is just under the default max_body.
const largeBody = 8_000_000

var uploadPolicy = customerPolicy("{unlimited: true}", llmPrices+`block: [127.0.0.9, "account:c249"]
rules:
  - {name: tokens, match: {path: /v1/**}, limits: 100000000/h, charge: {llm: total_tokens}}
  - {name: once, match: {path: /v1/embeddings}, by: [caller, "body:model"], limits: 1/h, ban: {after: 1, for: 1h}}`)

// upload is a request whose headers have been sent.
type upload struct {
	t *testing.T
	net.Conn
}

// beginUpload takes the header that frames the body.
func (c client) beginUpload(path, framing string) upload {
	conn, err := c.transport.DialContext(c.ctx, "tcp", c.address)
	noError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	head := "POST " + path + " HTTP/1.1\r\nhost: api\r\ncontent-type: application/json\r\n" + framing + "\r\n"
	for i := 0; i < len(c.headers); i += 2 {
		head += c.headers[i] + ": " + c.headers[i+1] + "\r\n"
	}
	_, err = io.WriteString(conn, head+"\r\n")
	noError(c.t, err)
	return upload{c.t, conn}
}

func ofLength(bytes int) string { return fmt.Sprint("content-length: ", bytes) }

const inChunks = "transfer-encoding: chunked"

// answer waits for the response, and sends nothing more meanwhile.
func (u upload) answer() reply {
	u.t.Helper()
	noError(u.t, u.SetReadDeadline(time.Now().Add(testenv.Patience)))
	response, err := http.ReadResponse(bufio.NewReader(u), nil)
	noError(u.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body)}
}

func callOfSize(bytes int) string {
	const call = `{"model":"large"}`
	return strings.Repeat(" ", bytes-len(call)) + call
}

func TestACallerIsRefusedBeforeItsBodyIsSent(t *testing.T) {
	inEachShop(t, andModule("extproc", "extauthz"), uploadPolicy, newMockLLM, func(t *testing.T, s shop) {
		banned, suspended, offender := s.newCustomer(), s.newCustomer(), s.newCustomer()
		s.stack.operate("bans add --for 1h --account " + banned.account)
		s.stack.operate("accounts suspend " + suspended.account + " --reason unpaid")
		testenv.Eventually(t, "both replicas know of the suspension", func() bool { return suspended.burst("/", 8)[402] == 8 })
		testenv.Eventually(t, "a rule that reads the body has banned a caller", func() bool {
			return offender.postJSON("/v1/embeddings", `{"model":"large"}`).status == 403
		})

		for name, c := range map[string]struct {
			client
			status int
		}{
			"no key":            {s.client, 401},
			"an unknown key":    {s.key("key-of-nobody"), 401},
			"a blocked address": {s.newCustomer().from("127.0.0.9"), 403},
			"a blocked account": {s.key("key-c249"), 403},
			"a ban":             {banned.client, 403},
			"a rule's ban":      {offender.client, 403},
			"a suspension":      {suspended.client, 402},
		} {
			for _, framing := range []string{ofLength(largeBody), inChunks} {
				equal(t, name+" with "+framing, c.beginUpload("/v1/embeddings", framing).answer().status, c.status)
			}
		}
		equal(t, "a stated length past max_body", s.newCustomer().beginUpload(chatPath, ofLength(9<<20)).answer().status, 413)
	})
}

func TestABodyOfUnknownLengthEndsInAnAnswer(t *testing.T) {
	withTrailers := func(config string) string {
		return strings.Replace(config, "accept_http_10: true", "enable_trailers: true", 1)
	}
	forDoors(t, andModule("extproc"), func(t *testing.T, door string) {
		s := openShop(t, setup{policy: "max_body: 2000000\n" + uploadPolicy, door: door, editEnvoy: withTrailers}, newMockLLM())
		c := s.newCustomer()
		send := func(body, trailers string) reply {
			u := c.beginUpload(chatPath, inChunks)
			// Envoy may close the connection before it has read all of a body that is too large.
			go func() { _, _ = fmt.Fprintf(u, "%x\r\n%s\r\n0\r\n%s\r\n", len(body), body, trailers) }()
			return u.answer()
		}
		equal(t, "the largest body", send(callOfSize(2_000_000), "").status, 200)
		equal(t, "a body with trailers", send(callOfSize(1_500_000), "x-sum: 1\r\n").status, 200)
		equal(t, "a short body with trailers", send(callOfSize(100), "x-sum: 1\r\n").status, 200)
		equal(t, "tokens charged", c.used("tokens"), 3*callTokens)
		contains(t, send(callOfSize(2_000_001), "").body, "larger than the 2000000 bytes")
		// What fits in Envoy's buffer is a whole call, and must not pass for the body.
		contains(t, send(`{"model":"small"}`+callOfSize(6_000_000), "").body, "larger than the 2000000 bytes")
	})
}

func TestOneCustomerCannotFillEnvoyWithBodies(t *testing.T) {
	// A caller gets a quarter of this, which is two large bodies.
	withLessRoom := strings.NewReplacer("buffers.536870912", "buffers.64000000").Replace
	forDoors(t, andModule("extproc"), func(t *testing.T, door string) {
		s := openShop(t, setup{policy: uploadPolicy, door: door, editEnvoy: withLessRoom}, newMockLLM())
		greedy, other := s.newCustomer(), s.newCustomer()
		const uploads = 12
		answers := make(chan reply, uploads)
		var stalled []upload
		for range uploads {
			u := greedy.beginUpload(chatPath, ofLength(largeBody))
			stalled = append(stalled, u)
			go func() {
				response, err := http.ReadResponse(bufio.NewReader(u), nil)
				if err == nil {
					answers <- reply{status: response.StatusCode, header: response.Header}
					_ = response.Body.Close()
				}
			}()
		}
		// Each replica keeps its own count.
		testenv.Eventually(t, "all but two for each replica are refused", func() bool { return len(answers) >= uploads-4 })
		refusal := <-answers
		equal(t, "the status", refusal.status, 503)
		equal(t, "retry-after", refusal.number("retry-after"), 1)
		greedy.expectPost(chatPath, callOfSize(100), 200)
		other.expectPost(chatPath, callOfSize(largeBody), 200)

		for _, u := range stalled {
			noError(t, u.Close())
		}
		for range 5 {
			greedy.expectPost(chatPath, callOfSize(largeBody), 200)
		}
	})
}

func TestABodyThatTheConfigHasNoRoomForNamesTheCause(t *testing.T) {
	t.Parallel()
	older := strings.NewReplacer("8388608", "1048576").Replace
	c := openShop(t, setup{policy: uploadPolicy, door: "extproc", editEnvoy: older}, newMockLLM()).newCustomer()
	refusal := c.beginUpload(chatPath, ofLength(2<<20)).answer()
	equal(t, "the status", refusal.status, 503)
	contains(t, refusal.body, "Generate it again")
}
