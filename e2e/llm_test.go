package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// bodyDoors are those that are given a request's body.
var bodyDoors = andModule("extproc", "extauthz", "middleware")

const llmPrices = `
prices:
  - {model: "large*", input: 2.50, cached_input: 0.25, output: 10}
  - {model: "small*", input: 0.10, output: 0.40}
`

var llmPolicy = customerPolicy("{unlimited: true}", llmPrices+`rules:
  - {name: tokens, match: {path: [/v1/**, /v1beta/**, /api/**], method: POST}, limits: 10000000/h, charge: {llm: total_tokens}}
  - {name: spend, match: {path: [/v1/**, /v1beta/**, /api/**], method: POST}, limits: 50.00/month, charge: {llm: cost}}
`)

func newMockLLM() http.Handler { return &mockllm.API{} }

func TestTheVendorsSDKsAreChargedWhatTheyUse(t *testing.T) {
	inEachShop(t, bodyDoors, llmPolicy, newMockLLM, func(t *testing.T, s shop) {
		calls := []string{"chat", "chat_stream", "chat_stream_with_usage", "responses", "responses_stream",
			"messages", "messages_stream", "stop_after_ten_words"}
		callers := newCustomers(s, len(calls))
		args := []string{"testdata/llm_calls.py", "http://" + s.address}
		for i, call := range calls {
			args = append(args, call+"=key-"+callers[i].account)
		}
		python := exec.Command(testenv.Tool(t, "python-llm"), args...)
		// No proxy or base URL from the environment may lead the SDKs elsewhere.
		python.Env = []string{"PATH=/usr/bin:/bin"}
		testenv.Output(t, python)

		for i, call := range calls[:len(calls)-1] {
			equal(t, call, callers[i].used("tokens"), 940)
		}
		between(t, "ten words and a short prompt", callers[len(calls)-1].used("tokens"), 12, 30)
	})
}

func TestLLMCharges(t *testing.T) {
	backend := &mockllm.API{}
	inEachShop(t, bodyDoors, llmPolicy, func() http.Handler { return backend }, func(t *testing.T, s shop) {
		expectEachShapeToBeCharged(t, s)
		expectUsageToBeAskedForHoweverTheBodyComes(t, s)
		expectEarlyEndsToBeEstimated(t, s, backend)
		expectOddBodiesToBeRefused(t, s, backend)
	})
}

func expectEachShapeToBeCharged(t *testing.T, s shop) {
	const whole, stream = `{"model":"large"}`, `{"model":"large","stream":true}`
	for _, call := range [][2]string{
		{chatPath, whole}, {chatPath, stream},
		{"/v1/responses", whole}, {"/v1/responses", stream},
		{"/v1/messages", whole}, {"/v1/messages", stream},
		{"/v1beta/models/large:generateContent", "{}"},
		{"/v1beta/models/large:streamGenerateContent", "{}"},
		{"/v1beta/models/large:streamGenerateContent?alt=sse", "{}"},
	} {
		c := s.newCustomer().with(mockllm.Cached, "400")
		c.expectPost(call[0], call[1], 200)
		equal(t, fmt.Sprint("tokens of ", call), c.used("tokens"), 940)
		equal(t, fmt.Sprint("millionths for ", call), c.used("spend"), 1750)
	}
	for _, body := range []string{whole, stream} {
		c := s.newCustomer()
		c.expectPost("/api/chat", body, 200)
		equal(t, "Ollama with "+body, c.used("tokens"), 940)
	}
	c := s.newCustomer()
	c.expectPost("/v1/embeddings", whole, 200)
	equal(t, "embeddings", c.used("tokens"), 900)
}

func expectUsageToBeAskedForHoweverTheBodyComes(t *testing.T, s shop) {
	const stream = `{"stream":true,"model":"small"}`
	const maxBody = 8 << 20
	longest := strings.Repeat(" ", maxBody-len(stream)) + stream
	for name, c := range map[string]struct {
		client client
		body   io.Reader
	}{
		"in chunks":      {s.client, io.MultiReader(strings.NewReader(stream))},
		"over HTTP/2":    {s.overHTTP2(), io.MultiReader(strings.NewReader(stream))},
		"at its longest": {s.client, strings.NewReader(longest)},
		"after expect":   {s.with("expect", "100-continue"), strings.NewReader(stream)},
	} {
		caller := s.newCustomer()
		response, err := c.client.key("key-"+caller.account).openWith(t.Context(), chatPath, c.body)
		noError(t, err)
		answer, err := io.ReadAll(response.Body)
		noError(t, err)
		noError(t, response.Body.Close())
		contains(t, string(answer), "[DONE]")
		lacks(t, string(answer), "usage")
		equal(t, "a body "+name, caller.used("tokens"), 940)
	}
}

func expectEarlyEndsToBeEstimated(t *testing.T, s shop, backend *mockllm.API) {
	const stream = `{"model":"large","stream":true,"max_tokens":4000}`
	c := s.newCustomer().with(mockllm.Output, "10", mockllm.Stall, "words")
	c.readUntil("/v1/messages", stream, " word", 10)
	equal(t, "Anthropic's stated input, and ten words", c.used("tokens"), 911)

	c = s.newCustomer().with(mockllm.Stall, "finish")
	c.readUntil(chatPath, stream, `"stop"`, 1)
	between(t, "leaving between the finish and the usage", c.used("tokens"), 4000, 4010)

	c = s.newCustomer().with(mockllm.Output, "2000", mockllm.NoUsage, "true")
	c.expectPost(chatPath, stream, 200)
	between(t, "a whole stream with no usage", c.used("tokens"), 2000, 2010)

	c = s.newCustomer().with(mockllm.Stall, "start")
	testenv.Eventually(t, "no call waits in the API", func() bool { return backend.Stalled.Load() == 0 })
	var leave context.CancelFunc
	waiting := c.client
	waiting.ctx, leave = context.WithCancel(t.Context())
	go waiting.postJSON(chatPath, `{"model":"large","input":"`+strings.Repeat(" word", 100)+`"}`)
	testenv.Eventually(t, "the call waits in the API", func() bool { return backend.Stalled.Load() == 1 })
	leave()
	between(t, "leaving before the response", c.used("tokens"), 100, 130)

	c = s.newCustomer()
	c.expectPost("/v1/unknown", stream, 404)
	equal(t, "an error", c.used("tokens")+c.used("spend"), 0)
}

func expectOddBodiesToBeRefused(t *testing.T, s shop, backend *mockllm.API) {
	c := s.newCustomer()
	calls := backend.Calls.Load()
	for body, reason := range map[string]string{
		`{"model":"small","model":"large"}`:      "twice",
		`{"model":"small","mod\u0065l":"large"}`: "twice",
		`{"model":"small","MODEL":"large"}`:      "letter case",
		`{"model":"small"}{"model":"large"}`:     "goes on",
		`{"model":"unknown"}`:                    "price",
		`model=large`:                            "JSON",
	} {
		contains(t, c.expectPost(chatPath, body, 400).body, reason)
	}
	contains(t, c.with("content-encoding", "gzip").expectPost(chatPath, `{"model":"small"}`, 400).body, "not valid gzip")
	c.expectPost("/v1beta/models/large:generateContent", `{"model":"small"}`, 400)
	equal(t, "calls to the API", backend.Calls.Load(), calls)
	equal(t, "charged", c.used("tokens"), 0)
}

func TestACallThatNeverReachesTheAPICostsNothing(t *testing.T) {
	t.Parallel()
	s := openShop(t, setup{policy: llmPolicy, door: "extauthz"}, newMockLLM())
	c := s.newCustomer()

	// Envoy drops the tickets of some of these.
	for range 50 {
		ctx, leave := context.WithCancel(t.Context())
		reader, writer := io.Pipe()
		go func() {
			_, _ = io.WriteString(writer, `{"model":"large","max_tokens":100000}`)
			_ = writer.Close()
			leave()
		}()
		response, err := c.openWith(ctx, chatPath, reader)
		if err == nil {
			_ = response.Body.Close()
		}
	}
	testenv.Eventually(t, "no reserve is left", func() bool { return c.used("tokens") < 100000 })

	s.stack.apiAddress = testenv.Loopback(testenv.FreePort())
	c = s.newCustomer()
	noAPI, _ := s.stack.startEnvoy("extauthz")
	noAPI.key("key-"+c.account).expectPost(chatPath, `{"model":"large"}`, 503)
	equal(t, "charged for Envoy's 503", c.used("tokens")+c.used("spend"), 0)
}

// Envoy does not show plangate the body of a request that offers an upgrade.
func TestAnOfferOfAWebSocketTakesNoBodyToTheAPI(t *testing.T) {
	t.Parallel()
	policy := customerPolicy("{unlimited: true}", "rules: {name: large, match: {body: {model: large}}, limits: 1/h}")
	bodies := make(chan string, 1)
	s := openShop(t, setup{policy: policy, door: "extauthz"}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	s.newCustomer().with("connection", "upgrade", "upgrade", "websocket").postJSON(chatPath, `{"model":"large"}`)
	if len(bodies) > 0 {
		equal(t, "the body that the API got", <-bodies, "")
	}
}

func TestParallelCallsDoNotOverspend(t *testing.T) {
	policy := customerPolicy("{unlimited: true}", llmPrices+
		"rules: {name: spend, match: {path: /v1/**, method: POST}, limits: 0.10/month, charge: {llm: cost}}")
	inEachShop(t, bodyDoors, policy, newMockLLM, func(t *testing.T, s shop) {
		// Each call is 900 words in and 40 out, which costs 2,650 millionths.
		body := `{"model":"large","stream":true,"max_tokens":40,"messages":[{"content":"` + strings.Repeat(" word", 900) + `"}]}`
		c := s.newCustomer().with(mockllm.Interval, "5ms")
		statuses := make([]int, 200)
		var all sync.WaitGroup
		for i := range statuses {
			all.Go(func() { statuses[i] = c.postJSON(chatPath, body).status })
		}
		all.Wait()
		counts := tally{}
		for _, status := range statuses {
			counts[status]++
		}
		equal(t, "admitted and refused", counts[200]+counts[429], 200)
		between(t, "admitted", counts[200], 20, 100_000/2650)
		equal(t, "spent", c.used("spend"), counts[200]*2650)
	})
}

func TestEachModelHasItsOwnCounter(t *testing.T) {
	policy := customerPolicy("{unlimited: true}", `
rules:
  - {name: tokens, match: {path: /v1/**}, by: [caller, "body:model"], limits: 1500/h, charge: {llm: total_tokens, reserve: 900}}
  - {name: large, match: {path: /v1/**, body: {model: "large*"}}, limits: 2/h}`)
	// This API answers an upload before it has all of it, which a buffer in front would prevent.
	routes := http.NewServeMux()
	routes.Handle("/v1/", newMockLLM())
	routes.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		_, _ = r.Body.Read(make([]byte, 1))
		w.(http.Flusher).Flush()
		_, _ = io.Copy(io.Discard, r.Body)
	})
	inEachShop(t, bodyDoors, policy, func() http.Handler { return routes }, func(t *testing.T, s shop) {
		c := s.newCustomer()
		late := func(model string) string {
			return `{"messages":"` + strings.Repeat("x", 3<<20) + `","model":"` + model + `"}`
		}
		c.expectPost(chatPath, late("large-1"), 200)
		c.expectPost(chatPath, `{"model":"l\u0061rge-1"}`, 429)
		c.expectPost(chatPath, `{"model":"LARGE-1"}`, 429)
		c.expectPost(chatPath, `{"model":"large-2"}`, 200)
		contains(t, c.expectPost(chatPath, late("large-3"), 429).body, "large/hour")
		c.expectPost(chatPath, `{"model":"small"}`, 200)
		equal(t, "tokens of three models", c.used("tokens"), 3*940)
		contains(t, c.expect("/usage", 200).body, "large-1", "large-2", "small")
		if s.stack != nil {
			contains(t, s.stack.operate("usage --account "+c.account), "large-1", "large-2", "small")
		}

		reader, writer := io.Pipe()
		defer writer.Close()
		go func() { _, _ = io.WriteString(writer, "the start") }()
		response, err := c.openWith(t.Context(), "/upload", reader)
		noError(t, err)
		defer response.Body.Close()
		equal(t, "an upload that is still running", response.StatusCode, 200)
	})
}
