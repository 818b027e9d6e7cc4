package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// awaitRemaining repeats a request that ends up uncharged, until earlier ones have settled.
func (c client) awaitRemaining(line string, want int) {
	c.t.Helper()
	c.until(line, func(r reply) bool { return r.remaining() == want })
}

func TestOnlyFailedLoginsCount(t *testing.T) {
	policy := withRules("  - {name: logins, limits: 5/15min, charge: {status: 401}}")
	everywhere(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.answering(401).expectBurst("POST /login", tally{401: 5, 429: 195})
		equal(t, "calls to the API", s.api.calls.Load(), 5)
		honest := s.from("127.0.0.2")
		for range 200 {
			// Each refund follows its response, so a busy machine may need a moment.
			if honest.expect("POST /login", 200).remaining() < 3 {
				honest.awaitRemaining("POST /login", 4)
			}
		}
	})
}

func TestGuessingURLs(t *testing.T) {
	policy := withRules("  - {name: guesses, limits: 20/min, charge: {status: 404, reserve: 0}}")
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		for left := 19; left >= 0; left-- {
			s.answering(404).expect("/guess", 404)
			s.awaitRemaining("/", left)
		}
		s.until("/", hasStatus(429))
		s.from("127.0.0.2").expectBurst("/", tally{200: 300})
	})
}

// The rule tokens has a budget of 1,000. A request that ends with 500 is refunded,
// and its headers show the budget less its own reserve.
const tokenRules = `
  - {name: tokens, match: {path: /chat}, limits: 1000/h, charge: {response_json: usage.total_tokens, reserve: 100}}
  - {name: parts, match: {path: /parts}, limits: 1000/h, charge: {response_json: [usage.input, usage.output], reserve: 100}}
  - {name: header, match: {path: /header}, limits: 1000/h, charge: {response_header: X-Tokens, reserve: 100}}
`

func (c client) awaitBudget(line string, want int) {
	c.t.Helper()
	c.answering(500).awaitRemaining(line, want-100)
}

func TestTokenBudget(t *testing.T) {
	everywhere(t, setup{policy: withRules(tokenRules)}, func(t *testing.T, s *stack) {
		reached, finish := s.overlap(s.answeringJSON(`{"usage":{"total_tokens":40}}`), "/chat", 20)
		equal(t, "admitted", reached, 10)
		finish()
		s.awaitBudget("/chat", 600)
		s.answeringJSON(`{"usage":{"total_tokens":1200}}`).expect("/chat", 200)
		r := s.answering(500).until("/chat", hasStatus(429))
		between(t, "retry-after", r.number("retry-after"), 3500, 3600)
	})
}

func TestWhatAResponseIsCharged(t *testing.T) {
	onRedis(t, setup{policy: withRules(tokenRules)}, func(t *testing.T, s *stack) {
		usage := `{"usage":{"total_tokens":7}}`
		for i, c := range []struct {
			name, path string
			client     client
			charged    int
		}{
			{"gzip asked for", "/chat", s.answeringJSON(usage).with("accept-encoding", "gzip"), 7},
			{"a large body", "/chat", s.answeringJSON(usage).with(answerPadding, "3000000"), 7},
			{"events", "/chat", s.answeringEvents(`data: {"usage":null}||data: ` + usage + `||data: [DONE]||`), 7},
			{"an error with usage", "/chat", s.answeringJSON(usage).answering(400), 7},
			{"a sum", "/parts", s.answeringJSON(`{"usage":{"input":3,"output":4.5}}`), 8},
			{"a header", "/header", s.with(answerHeader, "x-tokens:250"), 250},
			{"a client's header", "/header", s.with("x-tokens", "0"), 100},
			{"nothing", "/chat", s.answeringJSON(`{}`), 100},
			{"a negative amount", "/chat", s.answeringJSON(`{"usage":{"total_tokens":-5}}`), 100},
			{"text", "/chat", s.answeringJSON(`{"usage":{"total_tokens":"many"}}`), 100},
			{"null", "/chat", s.answeringJSON(`{"usage":{"total_tokens":null}}`), 100},
			{"a truth value", "/chat", s.answeringJSON(`{"usage":{"total_tokens":false}}`), 100},
			{"an error", "/chat", s.answeringJSON(`{}`).answering(502), 0},
		} {
			t.Log(c.name)
			caller := s.from(testIP(i))
			caller.with(c.client.headers...).do(c.path)
			// A kept reserve looks like one in flight, so a later charge shows that settling is past.
			caller.answeringJSON(`{"usage":{"total_tokens":1,"input":1}}`).with(answerHeader, "x-tokens:1").expect(c.path, 200)
			caller.awaitBudget(c.path, 999-c.charged)
		}
		equal(t, "encoding elsewhere", s.answeringJSON(usage).with("accept-encoding", "gzip").expect("/other", 200).header.Get("content-encoding"), "gzip")
	})
}

func TestAnAbortKeepsTheReserve(t *testing.T) {
	policy := withRules("  - {name: tokens, concurrent: 1, limits: 1000/h, charge: {response_json: usage.total_tokens, reserve: 100}}")
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		for i, c := range []client{
			s.with(answerLate, "before"),
			s.answeringEvents(`data: {"usage":{"total_tokens":1}}||`).with(answerLate, "after"),
			s.overHTTP2().answeringEvents(`data: {"usage":{"total_tokens":1}}||`).with(answerLate, "after"),
		} {
			var abort context.CancelFunc
			c.ctx, abort = context.WithCancel(t.Context())
			go c.until("/", func(r reply) bool { return r.status != 429 })
			testenv.Eventually(t, "the call is in the API", func() bool { return s.api.waiting.Load() == 1 })
			time.Sleep(50 * time.Millisecond) // Lets the event pass Envoy.
			abort()
			testenv.Eventually(t, "the call has left the API", func() bool { return s.api.waiting.Load() == 0 })
			equal(t, "remaining", s.answering(500).until("/", hasStatus(500)).remaining(), 800-100*i)
		}
	})
}

func TestConcurrency(t *testing.T) {
	everywhere(t, setup{policy: anonymous("{concurrent: 2}")}, func(t *testing.T, s *stack) {
		for range 2 {
			reached, finish := s.overlap(s.client, "/", 3)
			equal(t, "admitted", reached, 2)
			contains(t, s.expect("/", 429).body, "free/concurrent")
			finish()
			s.awaitFreeSlots(2)
		}
	})
}

// awaitFreeSlots waits until some calls can run at once, and then until they have surely settled.
func (s *stack) awaitFreeSlots(n int) {
	testenv.Eventually(s.t, "the slots are free", func() bool {
		reached, finish := s.overlap(s.client, "/", n)
		finish()
		return reached == n
	})
	time.Sleep(300 * time.Millisecond)
}

func TestAPlanCanLeaveErrorsUncharged(t *testing.T) {
	onRedis(t, setup{policy: anonymous(`{limits: 10/h, charge: {status: "!5xx"}}`)}, func(_ *testing.T, s *stack) {
		s.answering(502).expect("/", 502, 502, 502)
		s.expect("/", 200)
		s.answering(500).awaitRemaining("/", 8)
	})
}

func TestLargeAmountsAreExact(t *testing.T) {
	policy := withRules("  - {name: tokens, limits: 9_000_000_000/h, charge: {response_json: tokens, reserve: 100}}")
	onRedis(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
		s.answeringJSON(`{"tokens":5123456789}`).expect("/", 200)
		s.awaitBudget("/", 9_000_000_000-5123456789)
	})
}
