package mockllm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// runsNoModel has the paths at which a POST only stores, counts or cancels something.
// At any other path that it does not know, the API is taken to start some work.
var runsNoModel = regexp.MustCompile(`/(cancel|pause|hangup|reject|count_tokens|input_tokens)$|^/v1/(` + strings.Join([]string{
	`moderations`, `chat/completions/[^/]+`, `(files|uploads|conversations|assistants|skills|vector_stores)(/.*)?`,
	`containers/[^/]+/files`, `agents(/agent_\w+)?`, `threads(/thread_\w+(/messages.*|/runs/run_\w+)?)?`,
}, "|") + `)$`)

// storedObject repeats the usage of an earlier call, as a cancelled response does.
const storedObject = `{"id":"stored_1","status":"completed","data":[],"input_tokens":900,` +
	`"usage":{"input_tokens":900,"output_tokens":40,"total_tokens":940}}`

// fail answers with status 200, though no model has run.
func (c *call) fail(how string) {
	switch how {
	case "object":
		c.sendJSON(`{"error":{"message":"The server is overloaded."}}`)
	case "event":
		c.sendEvent("response.created", `,"response":{"id":"resp_1","status":"in_progress","usage":null}`)
		c.sendEvent("response.failed", `,"response":{"id":"resp_1","status":"failed","error":{"code":"server_error"},"usage":null}`)
	case "empty":
		c.sendPart("text/event-stream", "")
	case "cut":
		c.sendPart("application/json", `{"id":"chat-1","choices":[{"mess`)
		panic(http.ErrAbortHandler)
	}
}

func (c *call) image() {
	c.record(Run{Input: c.input, Output: c.output, Image: c.output})
	c.sendJSON(fmt.Sprintf(`{"created":1,"data":[{"b64_json":"AAAA"}],"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}}`,
		c.input, c.output, c.input+c.output))
}

func (c *call) speech() {
	var text string
	_ = json.Unmarshal(c.body.Input, &text) // Anything else is no text.
	c.record(Run{Characters: len([]rune(text))})
	c.sendPart("audio/mpeg", strings.Repeat("\xff", 5000))
}

// transcript states seconds. Subtitles state nothing, and neither does a plain translation.
func (c *call) transcript(isTranslation bool) {
	const seconds = 7
	c.record(Run{Seconds: seconds})
	switch format := string(c.body.ResponseFormat); {
	case format == "srt":
		c.sendPart("text/plain", "1\n00:00:00,000 --> 00:00:07,000\nword\n")
	case format == "verbose_json":
		c.sendJSON(fmt.Sprintf(`{"text":"word","language":"english","duration":%d}`, seconds))
	case isTranslation:
		c.sendJSON(`{"text":"word"}`)
	default:
		c.sendJSON(fmt.Sprintf(`{"text":"word","usage":{"type":"duration","seconds":%d}}`, seconds))
	}
}
