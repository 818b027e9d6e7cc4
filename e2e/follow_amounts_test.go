package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/mockllm"
)

var (
	everyDoor = andModule("extauthz", "ratelimit", "middleware")

	// releasedTokens is written as it was before there were llm charges.
	releasedTokens = customerPolicy("{unlimited: true}", `rules:
  - {name: tokens, match: {path: /v1/**}, limits: 1000000/h, charge: {response_json: usage.total_tokens, reserve: 1000}}`)
)

// oddAnswer reports 70 tokens.
type oddAnswer struct {
	contentType, body string
	gzipped           bool
}

const seventy = `"usage":{"total_tokens":70}`

func oddJSON(field string) oddAnswer {
	return oddAnswer{contentType: "application/json", body: "{" + field + "," + seventy + "}"}
}

func oddAnswers() map[string]oddAnswer {
	return map[string]oddAnswer{
		"seed":      oddJSON(`"seed":18446744073709551615`),
		"surrogate": oddJSON(`"text":"\ud83d"`),
		"nan":       oddJSON(`"logprob":NaN`),
		"nesting":   oddJSON(`"tools":` + strings.Repeat("[", 2000) + strings.Repeat("]", 2000)),
		"echo":      {contentType: "application/json", body: "{" + seventy + `,"metadata":{"usage":{"total_tokens":1}}}`},
		"large":     oddJSON(`"text":"` + strings.Repeat("x", 33<<20) + `"`),
		"events":    {contentType: "text/event-stream", body: "data: {\"seed\":NaN}\r\n\r\ndata: {" + seventy + "}\r\n\r\n"},
		"lines":     {contentType: "application/x-ndjson", body: "{}\n{" + seventy + "}\n"},
		"gzip":      {contentType: "application/json", body: "{" + seventy + "}", gzipped: true},
	}
}

func (a oddAnswer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("content-type", a.contentType)
	if !a.gzipped {
		_, _ = io.WriteString(w, a.body)
		return
	}
	w.Header().Set("content-encoding", "gzip")
	zipped := gzip.NewWriter(w)
	defer zipped.Close()
	_, _ = io.WriteString(zipped, a.body)
}

func TestWhatAnAnswerReportsIsCharged(t *testing.T) {
	answers := oddAnswers()
	routes := http.NewServeMux()
	routes.Handle("/", &mockllm.API{})
	for name, answer := range answers {
		routes.Handle("/v1/odd/"+name, answer)
	}
	inEachShop(t, everyDoor, releasedTokens, func() http.Handler { return routes }, func(t *testing.T, s shop) {
		for name, answer := range answers {
			c := s.newCustomer()
			r := c.expectPost("/v1/odd/"+name, "{}", 200)
			equal(t, name+" arrived unchanged", answer.gzipped || r.body == answer.body, true)
			equal(t, name, c.used("tokens"), 70)
		}
		c := s.newCustomer()
		c.client = c.overHTTP2()
		c.expectPost("/v1/odd/large", `{"text":"`+strings.Repeat("x", 20<<20)+`"}`, 200)
		equal(t, "a large request and answer over HTTP/2", c.used("tokens"), 70)

		expectStreamsToBeChargedByWhatPassed(t, s)
		if s.stack != nil {
			s.stack.awaitSeries(`plangate_settlements_total{amount="missing",rule="tokens"}`, 1)
			s.stack.awaitSeries(`plangate_settlements_total{amount="cut_short",rule="tokens"}`, 1)
		}
	})
}

const (
	chatPath      = "/v1/chat/completions"
	askedForUsage = `{"stream":true,"stream_options":{"include_usage":true}}`
)

func expectStreamsToBeChargedByWhatPassed(t *testing.T, s shop) {
	// The API stalls after [DONE], so this also shows that nothing is held back.
	c := s.newCustomer().with(mockllm.Input, "30", mockllm.Stall, "done")
	c.readUntil(chatPath, askedForUsage, "[DONE]", 1)
	equal(t, "leaving at [DONE]", c.used("tokens"), 70)

	c = s.newCustomer()
	c.expectPost("/v1/responses", `{"stream":true}`, 200)
	equal(t, "usage in another place than the path", c.used("tokens"), 940)

	// The truth is 1,000 words in and 2,000 out.
	prompt := `{"stream":true,"messages":[{"role":"user","content":"` + strings.Repeat(" word", 1000) + `"}]}`
	c = s.newCustomer().with(mockllm.Output, "2000")
	c.expectPost(chatPath, prompt, 200)
	between(t, "a stream with no usage", c.used("tokens"), 3000, 3500)

	c = s.newCustomer().with(mockllm.Output, "2000", mockllm.Stall, "finish")
	c.readUntil(chatPath, prompt, `"stop"`, 1)
	between(t, "leaving at finish_reason", c.used("tokens"), 3000, 3500)
}
