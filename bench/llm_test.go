package bench

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/internal/testing/load"
)

// llmCall is a call to OpenAI's chat API, and its answer.
type llmCall struct {
	name string
	body []byte
	// answer is the JSON of the response, unless that is a stream of events.
	answer string
	events []string
	// slowness divides the number of calls in a run, so that each takes about as long.
	slowness int
}

func (c *llmCall) response() load.Response {
	if c.events != nil {
		return load.EventResponse(c.events)
	}
	return load.JSONResponse(c.answer)
}

// largeCalls are far past the usual sizes.
func largeCalls() []llmCall {
	streamedPrompt := streamedCall("8MBstreamed", 100, 1)
	streamedPrompt.body = chatRequest(8_000_000, `"stream":true,`)
	return []llmCall{plainCall("8MB", 8_000_000, 1), streamedPrompt, streamedCall("20000events", 20_000, 1)}
}

func usualCalls() []llmCall {
	return []llmCall{plainCall("1KB", 1000, 1), plainCall("100KB", 100_000, 3), streamedCall("100events", 100, 4)}
}

// Every answer states this usage, whatever its size.
const statedUsage = `"usage":{"prompt_tokens":250,"completion_tokens":100,"total_tokens":350,` +
	`"prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0}}`

// chargesOfACall is that usage, at the prices of meteredPolicy.
var chargesOfACall = charges{tokens: 350, millionths: 250*2 + 100*10}

// sentence has escapes, as prompts with quotations or code do.
const sentence = `The quarterly report says that \"sales rose by 12%\", mostly in the north, and asks what we should do next.\n`

// chatRequest is a conversation of about so many bytes, in messages of up to 2 KB.
func chatRequest(size int, fields string) []byte {
	content := strings.Repeat(sentence, min(size, 2000)/len(sentence))
	body := fmt.Appendf(nil, `{"model":"large-2","max_tokens":200,%s"messages":[{"role":"system","content":"Be brief."}`, fields)
	for turn := 0; len(body) < size; turn++ {
		body = fmt.Appendf(body, `,{"role":%q,"content":"%s"}`, [...]string{"user", "assistant"}[turn%2], content)
	}
	return append(body, "]}"...)
}

func answerOfType(object, fields string) string {
	return `{"id":"chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT","object":"` + object + `","created":1741569952,"model":"large-2",` +
		`"service_tier":"default","system_fingerprint":"fp_44709d6fcb",` + fields + "}"
}

func plainCall(name string, size, slowness int) llmCall {
	message := `{"role":"assistant","content":"` + strings.Repeat(sentence, 4) + `"}`
	answer := answerOfType("chat.completion", `"choices":[{"index":0,"message":`+message+`,"finish_reason":"stop"}],`+statedUsage)
	return llmCall{name: name, body: chatRequest(size, ""), answer: answer, slowness: slowness}
}

// streamedCall does not ask for its usage, so whoever meters it must.
func streamedCall(name string, words, slowness int) llmCall {
	chunk := func(fields string) string { return answerOfType("chat.completion.chunk", fields) }
	var events []string
	for range words {
		events = append(events, chunk(`"choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}],"usage":null`))
	}
	events = append(events,
		chunk(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}],"usage":null`),
		chunk(`"choices":[],`+statedUsage),
		"[DONE]")
	return llmCall{name: name, body: chatRequest(1000, `"stream":true,`), events: events, slowness: slowness}
}
