package meter

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	jsonType   = "application/json"
	linesType  = "application/x-ndjson"
	eventsType = "Text/Event-Stream; charset=utf-8"
	totalPath  = "usage.total_tokens"

	chatWord   = `{"choices":[{"delta":{"content":" word"},"finish_reason":null}],"usage":null}`
	chatFinish = `{"choices":[{"delta":{},"finish_reason":"stop"}],"usage":null}`
	chatCounts = `"usage":{"prompt_tokens":900,"completion_tokens":40,"total_tokens":940,"prompt_tokens_details":{"cached_tokens":400}}`
	chatUsage  = `{"choices":[],` + chatCounts + `}`

	messageStart = `{"type":"message_start","message":{"content":[],"usage":` +
		`{"input_tokens":450,"cache_read_input_tokens":400,"cache_creation_input_tokens":50,"output_tokens":1}}}`
	messageWord = `{"type":"content_block_delta","delta":{"type":"text_delta","text":" word"}}`
)

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// tokens are the counts of a call with only text and one model.
type tokens struct{ Input, CachedInput, CacheWrite, Output int64 }

func tokensOf(reading Reading, inputEstimate int64) tokens {
	counts := reading.Usage.Uses(inputEstimate)[0].Tokens
	return tokens{counts.Input(), counts[CachedInput], counts[CacheWrite], counts.Output()}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func gzipped(text string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return zipped.String()
}

// inChunks reads a body whole, bytewise and in pieces between, and checks each reading.
func inChunks(options ResponseOptions, body string, ended bool, check func(reading Reading, passed string)) {
	for _, size := range []int{len(body) + 1, 1, 2, 7, 100} {
		response := NewResponse(options)
		var passed []byte
		for chunk := range slices.Chunk([]byte(body), size) {
			passed = append(passed, response.Pass(chunk)...)
		}
		passed = append(passed, response.Flush()...)
		check(response.End(ended), string(passed))
	}
}

func TestAnAmountIsReadWhateverElseTheAnswerHolds(t *testing.T) {
	const usage = `"usage":{"total_tokens":70}`
	const forged = `"usage":{"total_tokens":1}`
	for name, other := range map[string]string{
		"a huge integer":      `"seed":18446744073709551615`,
		"a lone surrogate":    `"a":"\ud83d"`,
		"NaN":                 `"a":[NaN,-Infinity]`,
		"deep nesting":        `"a":` + strings.Repeat(`[{"a":`, 20000) + "1" + strings.Repeat("}]", 20000),
		"invalid UTF-8":       "\"a\":\"\xff\xc3\"",
		"a short escape":      `"a":"\u12"`,
		"a final backslash":   `"a":"\\"`,
		"an echoed object":    `"tools":[{` + forged + `}],"metadata":{` + forged + `}`,
		"an echoed string":    `"a":"\"},\"usage\":{\"total_tokens\":1}}\n\ndata: [DONE]\n\n"`,
		"a name with a dot":   `"usage.total_tokens":1`,
		"a value like a name": `"a":"usage","b":{"total_tokens":1}`,
		"a wrapped usage":     `"response":{` + forged + `},"message":{` + forged + `}`,
		"a long name":         `"usage` + strings.Repeat(" ", 1000) + `":{"total_tokens":1}`,
	} {
		for _, document := range []string{"{" + other + "," + usage + "}", "{" + usage + " , " + other + "}"} {
			for framing, c := range map[string]struct{ contentType, encoding, body string }{
				"JSON":               {jsonType, "", document},
				"JSON with a BOM":    {"application/vnd.api+json", "identity", "\xef\xbb\xbf" + document},
				"JSON on many lines": {"application/x-amz-json-1.1", "", "{\n" + document[1:len(document)-1] + ",\"b\":\n{" + forged + "}\n}"},
				"a list":             {jsonType, "", "[{" + forged + "},\r\n" + document + "]"},
				"lines":              {linesType, "", "{\"cut\":[\"\n" + document + "\n{}\n"},
				"events":             {eventsType, "", events(`{"cut":["`, document, `{"usage":null}`, "[DONE]")},
				"events with CRLF":   {eventsType, "", "\xef\xbb\xbfdata:" + document + "\r\n\r\n: {" + forged + "}\r\n\r\n"},
				"events with CR":     {eventsType, "", "event: end\rdata: {\r: ping\rdata: " + document[1:] + "\r\r"},
				"gzip":               {jsonType, "GZIP", gzipped(document)},
				"gzipped events":     {eventsType, "gzip", gzipped(events(document))},
			} {
				options := ResponseOptions{ContentType: c.contentType, ContentEncoding: c.encoding, Paths: []string{totalPath}}
				inChunks(options, c.body, true, func(reading Reading, passed string) {
					what := name + " in " + framing
					equal(t, what, reading.Values[totalPath], "70")
					equal(t, what+": tokens", tokensOf(reading, 0), tokens{Output: 70})
					equal(t, what+": unchanged", passed == c.body, true)
				})
			}
		}
	}
}

func TestValuesOfOtherKinds(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":{"b":"12"}}`:      "12",
		`{"\u0061":{"b":1.5}}`:  "1.5",
		`{"a":{"b":null}}`:      "",
		`{"a":[{"b":1}]}`:       "",
		`[[{"a":{"b":1}}]]`:     "",
		`{"a":{"b":[1]}}`:       NotAValue,
		`{"a":{"b":7`:           "",
		`<p>"a":{"b":1}`:        "",
		`{"a":{"b":1},"cut":"x`: "1",
	} {
		inChunks(ResponseOptions{Paths: []string{"a.b"}}, body, true, func(reading Reading, _ string) {
			equal(t, body, reading.Values["a.b"], want)
		})
	}
}

func TestOtherBodiesAreNotRead(t *testing.T) {
	for _, options := range []ResponseOptions{{ContentType: "text/plain; x=json"}, {ContentEncoding: "br"}} {
		equal(t, fmt.Sprint(options), NewResponse(options), nil)
	}
	inChunks(ResponseOptions{ContentEncoding: "gzip"}, "this is not gzip at all", true, func(reading Reading, _ string) {
		equal(t, "whole", reading.Whole, false)
	})
}

func TestEachVendorsUsage(t *testing.T) {
	const responses = `"usage":{"input_tokens":900,"input_tokens_details":{"cached_tokens":400},"output_tokens":40,"total_tokens":940}`
	const geminiWord = `{"candidates":[{"content":{"parts":[{"text":"word"}]}}],"usageMetadata":{"promptTokenCount":880,"totalTokenCount":880}}`
	const geminiLast = `{"candidates":[{"content":{"parts":[{"text":"."}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":880,` +
		`"toolUsePromptTokenCount":20,"cachedContentTokenCount":400,"candidatesTokenCount":30,"thoughtsTokenCount":10,"totalTokenCount":940}}`
	cached := tokens{Input: 900, CachedInput: 400, Output: 40}
	written := tokens{Input: 900, CachedInput: 400, CacheWrite: 50, Output: 40}
	for name, c := range map[string]struct {
		contentType, body string
		want              tokens
	}{
		"chat":          {jsonType, `{"choices":[{"message":{"content":"Hi"}}],` + chatCounts + `}`, cached},
		"chat, stream":  {eventsType, events(chatWord, chatFinish, chatUsage), cached},
		"embeddings":    {jsonType, `{"data":[{"embedding":[0.1]}],"usage":{"prompt_tokens":900,"total_tokens":900}}`, tokens{Input: 900}},
		"only in total": {jsonType, `{"usage":{"prompt_tokens":900,"completion_tokens":5,"total_tokens":940}}`, tokens{Input: 900, Output: 40}},
		"a gateway's mix": {jsonType,
			`{"usage":{"prompt_tokens":900,"completion_tokens":40,"total_tokens":940,"cache_read_input_tokens":400}}`, cached},
		"Responses": {jsonType, `{` + responses + `,"output":[{"content":[{"text":"Hi"}]}]}`, cached},
		"Responses, stream": {eventsType, events(
			`{"type":"response.created","response":{"usage":null}}`,
			`{"type":"response.output_text.delta","delta":"Hi"}`,
			`{"response":{`+responses+`},"type":"response.completed"}`), cached},
		"Anthropic": {jsonType, `{"type":"message","content":[{"text":"Hi"}],"usage":` +
			`{"input_tokens":450,"cache_read_input_tokens":400,"cache_creation_input_tokens":50,"output_tokens":40}}`, written},
		"Anthropic, stream": {eventsType, events(messageStart, messageWord,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":450,"cache_read_input_tokens":null,"output_tokens":40}}`), written},
		"Gemini":         {jsonType, geminiLast, cached},
		"Gemini, list":   {jsonType, "[" + geminiWord + ",\n" + geminiLast, cached},
		"Gemini, events": {eventsType, events(geminiWord, geminiLast), cached},
		"Ollama": {linesType, `{"message":{"content":"Hi"},"done":false}` + "\n" +
			`{"done":true,"prompt_eval_count":900,"eval_count":40}` + "\n", tokens{Input: 900, Output: 40}},
	} {
		// The client leaves before the body ends, but after the usage.
		inChunks(ResponseOptions{ContentType: c.contentType}, c.body, false, func(reading Reading, _ string) {
			equal(t, name, tokensOf(reading, 5), c.want)
			equal(t, name+": whole and counted", reading.Whole && reading.Usage.Counted(), true)
		})
	}
}

func TestAStreamWithNoFinalUsageIsEstimated(t *testing.T) {
	words := strings.Repeat(events(chatWord), 10)
	for name, c := range map[string]struct {
		body           string
		want           tokens
		whole, writing bool
	}{
		"cut":               {words, tokens{Input: 5, Output: 10}, false, true},
		"cut at the finish": {words + events(chatFinish), tokens{Input: 5, Output: 10}, false, false},
		"only comments":     {": working\n\n", tokens{Input: 5}, false, true},
		"still thinking":    {events(`{"type":"response.created"}`), tokens{Input: 5}, false, true},
		"an unknown shape":  {events(`{"piece":" word"}`), tokens{Input: 5}, false, false},
		"cut after a tool's call": {events(`{"type":"response.function_call_arguments.delta","delta":"{}"}`,
			`{"type":"response.function_call_arguments.done"}`), tokens{Input: 5, Output: 1}, false, false},
		"one of two finished": {events(chatFinish) + words, tokens{Input: 5, Output: 10}, false, true},
		"left at [DONE]":      {words + events(chatFinish) + "data: [DONE]", tokens{Input: 5, Output: 10}, true, false},
		"Anthropic, cut": {events(messageStart) + strings.Repeat(events(messageWord), 10),
			tokens{Input: 900, CachedInput: 400, CacheWrite: 50, Output: 11}, false, true},
		"sound": {words + events(`{"delta":"AAAAAAAAAAAAAAAA","type":"response.audio.delta"}`), tokens{Input: 5, Output: 10}, false, true},
	} {
		inChunks(ResponseOptions{ContentType: eventsType}, c.body, false, func(reading Reading, _ string) {
			equal(t, name, tokensOf(reading, 5), c.want)
			equal(t, name+": whole", reading.Whole, c.whole)
			equal(t, name+": writing", reading.Writing, c.writing)
			equal(t, name+": counted", reading.Usage.Counted(), false)
		})
	}
}

func TestTheUsageEventIsHiddenAndNothingElse(t *testing.T) {
	const filterResults = `{"choices":[],"prompt_filter_results":[]}`
	const finishWithUsage = `{"choices":[{"delta":{},"finish_reason":"stop"}],` + chatCounts + `}`
	options := ResponseOptions{ContentType: eventsType, HideUsage: true}
	for sent, want := range map[string]string{
		events(filterResults, chatWord, chatFinish, chatUsage, "[DONE]"): events(filterResults, chatWord, chatFinish, "[DONE]"),
		events(chatFinish, chatUsage) + ": ping\n\ndata: {":              events(chatFinish) + ": ping\n\ndata: {",
		events(chatWord, finishWithUsage, "[DONE]"):                      events(chatWord, finishWithUsage, "[DONE]"),
	} {
		inChunks(options, sent, true, func(reading Reading, passed string) {
			equal(t, "passed", passed, want)
			equal(t, "output", tokensOf(reading, 0).Output, 40)
		})
		inChunks(options, strings.ReplaceAll(sent, "\n", "\r\n"), true, func(_ Reading, passed string) {
			equal(t, "events with CRLF", fmt.Sprint(strings.Fields(passed)), fmt.Sprint(strings.Fields(want)))
		})
	}
	start := events(chatWord) + `data: {"choi`
	equal(t, "what passes before the finish", string(NewResponse(options).Pass([]byte(start))), start)
}

func TestMemoryDoesNotGrowWithTheBody(t *testing.T) {
	for name, piece := range map[string]string{"a string": "x", "nesting": `{"usage":`, "a number": "1"} {
		response := NewResponse(ResponseOptions{Paths: []string{totalPath}})
		response.Pass([]byte(`{"usage":{"total_tokens":`))
		if name == "a string" {
			response.Pass([]byte(`"`))
		}
		chunk := bytes.Repeat([]byte(piece), 1<<16/len(piece))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 64 {
			response.Pass(chunk)
		}
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if allocated > 1<<16 {
			t.Errorf("4 MiB of %s allocated %d bytes", name, allocated)
		}
	}
}

// randomJSON draws on few names, so that the wanted path often turns up in the wrong place.
func randomJSON(random *rand.Rand, depth int) string {
	names := []string{`"a"`, `"b"`, `"a.b"`, `"\""`, `"}\\"`, `":"`}
	kind := random.IntN(6)
	if depth == 0 || kind == 0 {
		return []string{names[random.IntN(len(names))], fmt.Sprint(random.IntN(1000))}[random.IntN(2)]
	}
	var items []string
	for _, i := range random.Perm(len(names))[:random.IntN(len(names))] {
		item := randomJSON(random, depth-1)
		if kind > 1 {
			item = names[i] + " : " + item
		}
		items = append(items, item)
	}
	if kind > 1 {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestTheScannerAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	found := 0
	for range 1000 {
		body := `{"b":` + randomJSON(random, 3) + `,"a":` + randomJSON(random, 2) + `}`
		var document struct{ A struct{ B json.RawMessage } }
		_ = json.Unmarshal([]byte(body), &document) // "a" need not be an object.
		want := string(document.A.B)
		if strings.HasPrefix(want, `"`) {
			_ = json.Unmarshal(document.A.B, &want)
		} else if strings.ContainsAny(want, "{[") {
			want = NotAValue
		}
		if want != "" {
			found++
		}
		inChunks(ResponseOptions{Paths: []string{"a.b"}}, body, true, func(reading Reading, _ string) {
			equal(t, body, reading.Values["a.b"], want)
		})
	}
	equal(t, "enough documents had the path", found > 100, true)
}

func TestCountedBy(t *testing.T) {
	for paths, want := range map[string]string{
		"usage.total_tokens":                     "true true",
		"usage.input_tokens usage.output_tokens": "true true",
		"eval_count":                             "false true",
		"usageMetadata.promptTokenCount":         "true false",
		"usage usage.rows.read":                  "false false",
	} {
		equal(t, paths, fmt.Sprint(CountedBy(strings.Fields(paths))), want)
	}
}

func BenchmarkResponse(b *testing.B) {
	for name, c := range map[string]struct{ contentType, body string }{
		"event":     {eventsType, events(chatWord)},
		"text":      {jsonType, `{"choices":[{"message":{"content":"` + strings.Repeat(prose, 4000) + `"}}]}`},
		"embedding": {jsonType, `{"data":[` + strings.Repeat("-0.0123456789,", 70000) + `0]}`},
	} {
		b.Run(name, func(b *testing.B) {
			response := NewResponse(ResponseOptions{ContentType: c.contentType, Paths: []string{totalPath}})
			body := []byte(c.body)
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				response.Pass(body)
			}
		})
	}
}

func TestSoFarIsWhatACutWouldGiveAndChangesNothing(t *testing.T) {
	const parts = `{"type":"message_delta","usage":{"output_tokens":9,"iterations":[{"type":"compaction","input_tokens":5,"output_tokens":7}]}}`
	body := []byte(events(messageStart, messageWord, parts, chatWord, chatFinish, chatUsage, "[DONE]"))
	options := ResponseOptions{ContentType: eventsType, Paths: []string{totalPath}}
	readUpTo := func(length int) Reading {
		response := NewResponse(options)
		response.Pass(body[:length])
		return response.End(length == len(body))
	}

	response := NewResponse(options)
	var readings []Reading
	for i := range body {
		readings = append(readings, response.SoFar())
		response.Pass(body[i : i+1])
	}
	readings = append(readings, response.End(true))
	for length, got := range readings {
		if !reflect.DeepEqual(got, readUpTo(length)) {
			t.Fatalf("after %d bytes it is %+v, want %+v", length, got, readUpTo(length))
		}
	}
}
