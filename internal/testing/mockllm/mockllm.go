// Package mockllm answers as the APIs of OpenAI, Anthropic, Gemini and Ollama
// do, for tests. An answer is the word " word", repeated; each is one token.
package mockllm

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// The request headers that steer an answer.
const (
	// Input is the count of input tokens, 900 by default. Cached, 0 by default, is part of it.
	Input  = "x-mock-input"
	Cached = "x-mock-cached"
	// Output is the count of words, 40 by default.
	Output = "x-mock-output"
	// NoUsage, if set, leaves usage out of an OpenAI chat stream even if it was asked for.
	NoUsage = "x-mock-no-usage"
	// Interval is the time between a stream's words, such as "10ms".
	Interval = "x-mock-interval"
	// Stall makes the API wait for the client to leave: at the "start", or in a
	// stream after the "words", or in OpenAI's chat stream after "finish" or "done".
	Stall = "x-mock-stall"
	// Fail makes the API fail under status 200: with an error "object", with an
	// "event" that says so, with an "empty" stream, or with a body that is "cut".
	Fail = "x-mock-fail"
)

// API is the handler. Its zero value is ready for use.
type API struct {
	// Calls counts the requests, and Stalled those that now wait for their client to leave.
	Calls, Stalled atomic.Int64
	// Book, if set, gets the work of OpenAI's and Anthropic's APIs.
	Book *Book
}

// call is one request and its answer.
type call struct {
	api                   *API
	writer                http.ResponseWriter
	request               *http.Request
	body                  requestBody
	input, cached, output int
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.Calls.Add(1)
	c := &call{api: a, writer: w, request: r}
	c.input = c.number(Input, 900)
	c.cached = c.number(Cached, 0)
	c.output = c.number(Output, 40)
	path := r.URL.Path
	if runsNoModel.MatchString(path) {
		_, _ = io.Copy(io.Discard, r.Body)
		c.sendJSON(storedObject)
		return
	}
	err := c.body.read(r)
	if err != nil {
		c.record(Run{Unseen: r.Method + " " + path})
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Azure runs the deployment, whatever the body names.
	deployed, isAzure := strings.CutPrefix(path, "/openai/deployments/")
	if isAzure {
		c.body.Model, path, _ = strings.Cut(deployed, "/")
		path = "/v1/" + path
	}
	c.stallAt("start")
	c.answer(path)
}

func (c *call) answer(path string) {
	switch failure := c.request.Header.Get(Fail); {
	case failure != "":
		c.fail(failure)
	case string(c.body.Background) == "true":
		c.record(Run{Unseen: "background " + path})
		c.sendJSON(`{"id":"resp_1","object":"response","status":"queued","output":[],"usage":null}`)
	case path == "/v1/chat/completions", path == "/v1/completions":
		c.chat()
	case path == "/v1/embeddings":
		c.embeddings()
	case path == "/v1/responses", path == "/v1/responses/compact", path == "/v1/decisions":
		c.responses()
	case path == "/v1/messages":
		c.messages()
	case strings.HasPrefix(path, "/v1/images/"):
		c.image()
	case path == "/v1/audio/speech":
		c.speech()
	case path == "/v1/audio/transcriptions", path == "/v1/audio/translations":
		c.transcript(path == "/v1/audio/translations")
	case strings.HasPrefix(path, "/v1beta/models/"):
		c.gemini()
	case path == "/api/chat":
		c.ollama()
	default:
		c.record(Run{Unseen: c.request.Method + " " + path})
		http.NotFound(c.writer, c.request)
	}
}

func (c *call) number(header string, otherwise int) int {
	n, err := strconv.Atoi(c.request.Header.Get(header))
	if err != nil {
		return otherwise
	}
	return n
}

func (c *call) stallAt(point string) {
	if c.request.Header.Get(Stall) != point {
		return
	}
	c.api.Stalled.Add(1)
	defer c.api.Stalled.Add(-1)
	<-c.request.Context().Done()
	panic(http.ErrAbortHandler)
}

// text is the whole answer.
func (c *call) text() string { return strings.Repeat(" word", c.output) }

func (c *call) sendJSON(body string) {
	c.writer.Header().Set("content-type", "application/json")
	_, _ = io.WriteString(c.writer, body)
}

// sendPart sends part of a stream at once.
func (c *call) sendPart(contentType, part string) {
	c.writer.Header().Set("content-type", contentType)
	_, _ = io.WriteString(c.writer, part)
	_ = http.NewResponseController(c.writer).Flush()
}

func (c *call) sendData(data string) { c.sendPart("text/event-stream", "data: "+data+"\n\n") }

// sendEvent sends an event whose name is also its field "type".
func (c *call) sendEvent(name, fields string) {
	c.sendPart("text/event-stream", "event: "+name+"\ndata: {\"type\":\""+name+"\""+fields+"}\n\n")
}

// eachWord calls send for each word of a stream.
func (c *call) eachWord(send func()) {
	interval, _ := time.ParseDuration(c.request.Header.Get(Interval))
	for i := 0; i < c.output && c.request.Context().Err() == nil; i++ {
		send()
		time.Sleep(interval)
	}
	c.stallAt("words")
}
