package meter

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/smithy-go/eventstream"
)

const amazonType = "application/vnd.amazon.eventstream"

// headers takes names and values in turn.
func headers(pairs ...string) func(string) string {
	values := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return func(name string) string { return values[name] }
}

// used describes each use, with an estimate of 5 input tokens.
func used(reading Reading) string {
	var uses []string
	for _, use := range reading.Usage.Uses(5) {
		words := strings.Fields(use.Model)
		for kind := range KindCount {
			if use.Tokens[kind] != 0 {
				words = append(words, fmt.Sprintf("%s=%d", kind, use.Tokens[kind]))
			}
		}
		for _, item := range Items {
			if use.Items[item] != 0 {
				words = append(words, fmt.Sprintf("%s=%d", item, use.Items[item]))
			}
		}
		uses = append(uses, strings.Join(words, " "))
	}
	return strings.Join(uses, "; ")
}

// optionsFor tells a stream of events from a JSON document.
func optionsFor(body string) ResponseOptions {
	if strings.HasPrefix(body, "{") {
		return ResponseOptions{ContentType: jsonType}
	}
	return ResponseOptions{ContentType: eventsType}
}

func TestWhatAnAnswerUsed(t *testing.T) {
	const plain = `"input_tokens":90,"output_tokens":40`
	const chat = `"prompt_tokens":90,"completion_tokens":40`
	const search = `{"type":"web_search_call","action":{"type":"search"}}`
	const drawn = `"output":[{"type":"image_generation_call","result":"AAAA"}]`
	for want, bodies := range map[string][]string{
		"input=90 output=40": {
			events(chatWord, `{"choices":[{"finish_reason":"stop"}],"x_groq":{"usage":{`+chat+`}}}`),
			`{"usage":{"billed_units":{` + plain + `},"tokens":{"input_tokens":600},"cached_tokens":500}}`,
			`{"text":"Hi","meta":{"billed_units":{` + plain + `}}}`,
			events(`{"type":"content-delta","delta":{"message":{"content":{"text":"Hi"}}}}`,
				`{"type":"message-end","delta":{"usage":{"billed_units":{`+plain+`}}}}`),
			events(`{"event_type":"stream-end","response":{"meta":{"billed_units":{` + plain + `}}}}`),
			`{"usage":{` + plain + `,"iterations":[{"type":"message",` + plain + `}]}}`,
			`{"usage":{` + chat + `},"duration":12}`,
			`{"inputTextTokenCount":90,"results":[{"tokenCount":40,"outputText":"Hi"}]}`,
			`{"output":[` + search + `],"tool_usage":{"image_gen":{"input_tokens":0},"web_search":{"num_requests":0}},"usage":{` + plain + `}}`,
			events(`{"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":21,"totalTokenCount":30}}`,
				`{"usageMetadata":{"promptTokenCount":90,"thoughtsTokenCount":40,"totalTokenCount":130}}`),
		},
		"input=90": {
			`{"data":[{"embedding":[0.1]}],"usage":{"total_tokens":90}}`,
			`{"data":[{"relevance_score":0.1}],"usage":{"total_tokens":90}}`,
			`{"results":[{"relevance_score":0.1}],"usage":{"total_tokens":90}}`,
			`{"predictions":[{"embeddings":{"statistics":{"token_count":50}}},{"embeddings":{"statistics":{"token_count":40}}}]}`,
			`{"embedding":[0.1],"inputTextTokenCount":90}`,
		},
		"input=60 cached_input=30 output=40": {
			`{"usage":{` + chat + `,"prompt_cache_hit_tokens":30,"prompt_tokens_details":{"cached_tokens":0}}}`,
			`{"usage":{` + chat + `,"num_cached_tokens":30}}`,
			`{"usage":{` + chat + `,"cached_tokens":30}}`,
			`{"usage":{"inputTokens":60,"cacheReadInputTokens":30,"cacheReadInputTokenCount":30,"outputTokens":40,"totalTokens":130}}`,
			`{"usage":{"inputTokens":60,"cacheReadInputTokenCount":30,"outputTokens":40}}`,
			events(`{"event_type":"interaction.completed","interaction":{"usage":{"total_input_tokens":80,"total_tool_use_tokens":10,` +
				`"total_cached_tokens":30,"total_output_tokens":25,"total_thought_tokens":15}}}`),
		},
		"input=60 cache_write=30 output=40": {
			`{"usage":{` + chat + `,"prompt_tokens_details":{"cache_write_tokens":30}}}`,
			`{"usage":{"inputTokens":60,"cacheWriteInputTokenCount":30,"outputTokens":40}}`,
		},
		"input=60 cache_write=10 cache_write_1h=20 output=40": {
			`{"usage":{` + plain + `,"input_tokens_details":{"cache_write_tokens":30,"cache_write_tokens_details":{"ttl_12h_tokens":20}}}}`,
			events(`{"type":"message_start","message":{"usage":{"input_tokens":60,"cache_creation_input_tokens":30,`+
				`"cache_creation":{"ephemeral_1h_input_tokens":20}}}}`, `{"usage":{"cache_creation_input_tokens":30,"output_tokens":40}}`),
			`{"usage":{"inputTokens":60,"cacheWriteInputTokens":30,"outputTokens":40,` +
				`"cacheDetails":[{"inputTokens":10,"ttl":"5m"},{"inputTokens":20,"ttl":"1h"}]}}`,
		},
		"input=60 audio_input=20 image_input=10 output=10 audio_output=25 image_output=5": {
			`{"usage":{` + chat + `,"prompt_tokens_details":{"audio_tokens":20,"image_tokens":10},` +
				`"completion_tokens_details":{"audio_tokens":25,"image_tokens":5}}}`,
			`{"usage":{` + plain + `,"input_tokens_details":{"audio_tokens":20,"image_tokens":10},` +
				`"output_tokens_details":{"audio_tokens":25,"image_tokens":5}}}`,
		},
		"input=50 cached_input=10 audio_input=15 cached_audio_input=5 image_input=10 output=10 image_output=30": {
			`{"usageMetadata":{"promptTokenCount":80,"toolUsePromptTokenCount":10,"cachedContentTokenCount":15,"candidatesTokenCount":40,` +
				`"promptTokensDetails":[{"modality":"TEXT","tokenCount":50},{"tokenCount":20,"modality":"AUDIO"},{"modality":"IMAGE","tokenCount":10}],` +
				`"toolUsePromptTokensDetails":[{"modality":"IMAGE","tokenCount":4}],` +
				`"cacheTokensDetails":[{"modality":"AUDIO","tokenCount":5},{"modality":"IMAGE","tokenCount":4}],` +
				`"candidatesTokensDetails":[{"modality":"AUDIO"},{"tokenCount":30,"modality":"IMAGE"}]}}`,
			`{"usage":{"total_input_tokens":90,"total_cached_tokens":15,"total_output_tokens":40,` +
				`"input_tokens_by_modality":[{"modality":"audio","tokens":20}],"tool_use_tokens_by_modality":[{"modality":"image","tokens":10}],` +
				`"cached_tokens_by_modality":[{"modality":"audio","tokens":5}],"output_tokens_by_modality":[{"modality":"image","tokens":30}]}}`,
		},
		"input=90 output=40 web_search=2": {
			`{"usage":{` + plain + `,"server_tool_use":{"web_search_requests":2,"web_fetch_requests":7}}}`,
			`{"usage":{` + chat + `,"server_tool_use_details":{"web_search_requests":2}}}`,
			`{"usage":{` + plain + `},"output":[` + search + `],"tool_usage":{"web_search":{"num_requests":2}}}`,
			`{"usage":{` + plain + `},"output":[` + search + `,{"type":"web_search_call"},` +
				`{"action":{"type":"open_page"},"type":"web_search_call"},{"type":"web_search_call","action":{"type":"find_in_page"}}]}`,
			events(`{"type":"response.web_search_call.completed"}`, `{"type":"response.web_search_call.completed"}`,
				`{"type":"response.completed","response":{"usage":{`+plain+`},"output":[`+search+`,`+search+`]}}`),
			`{"usage":{` + chat + `},"choices":[{"message":{"executed_tools":[{"type":"search"},{"type":"visit"},{"type":"search"}]}}]}`,
			`{"usage":{` + plain + `,"grounding_tool_count":[{"type":"google_search","count":2}]}}`,
			`{"usage":{` + plain + `},"modelVersion":"gemini-3-pro","candidates":[{"groundingMetadata":{"webSearchQueries":["a","","b"]}}]}`,
		},
		"input=90 output=40 web_search=1": {
			`{"usage":{` + plain + `},"modelVersion":"gemini-2.5-pro","candidates":[{"groundingMetadata":{"webSearchQueries":["a","b"]}}]}`,
		},
		"input=90 output=40 file_search=1 code_session=1": {
			`{"usage":{` + plain + `},"output":[{"type":"file_search_call"},{"type":"code_interpreter_call"},{"type":"code_interpreter_call"}]}`,
		},

		"input=90 output=40; input=100 cached_input=50000 output=80; large input=2500 output=20": {
			`{"usage":{"iterations":[{"type":"compaction","input_tokens":100,"cache_read_input_tokens":50000,"output_tokens":80},` +
				`{"type":"message",` + plain + `},{"input_tokens":2500,"output_tokens":20,"model":"large","type":"advisor_message"}],` + plain + `}}`,
		},
		"large input=90 output=40; small input=80 output=3": {
			`{"usage":{` + plain + `,"iterations":[{"type":"message","model":"small","input_tokens":80,"output_tokens":3},` +
				`{"type":"message","model":"medium","input_tokens":80,"output_tokens":0},{"type":"fallback_message","model":"large",` + plain + `}]}}`,
		},
		"input=90 output=40; gpt-image-1 image=1": {`{"usage":{` + plain + `},` + drawn + `}`},
		"input=90 output=40; painter input=7 cached_input=2 image_input=1 image_output=900": {
			`{"usage":{` + plain + `},` + drawn + `,"tools":[{"model":"painter"}],"tool_usage":{"image_gen":{"input_tokens":10,"cached_tokens":2,` +
				`"input_tokens_details":{"image_tokens":3},"cached_tokens_details":{"cached_image_tokens":2},"output_tokens":900}}}`,
		},
		"input=90 output=40; large input=7 output=8": {
			`{"usage":{` + plain + `},"svg_usage":{"model":"large","input_tokens":7,"output_tokens":8}}`,
			`{"usage":{` + plain + `},"output":[{"svg_usage":{"model":"large","input_tokens":7,"output_tokens":8}}]}`,
		},

		"input=90 image_output=40": {
			`{"data":[{"b64_json":"AAAA"}],"usage":{` + plain + `}}`,
			events(`{"type":"image_generation.completed","usage":{` + plain + `}}`),
			events(`{"type":"image_edit.completed","usage":{` + plain + `}}`),
		},
		"image=2": {
			`{"data":[{"url":"https://example.com/a"},{"b64_json":"AAAA","url":null}]}`,
			`{"predictions":[{"bytesBase64Encoded":"AAAA"},{"bytesBase64Encoded":"AAAA"}]}`,
			`{"meta":{"billed_units":{"images":2}}}`,
		},
		"input=2 image_input=88":   {`{"meta":{"billed_units":{"input_tokens":2,"image_tokens":88}}}`},
		"input=90 audio_output=40": {events(`{"type":"speech.audio.done","usage":{` + plain + `}}`)},
		"input=10 audio_input=80 output=40": {
			events(`{"type":"transcript.text.done","text":"Hi","usage":{` + plain + `,"input_token_details":{"audio_tokens":80}}}`),
		},
		"audio_second=9": {`{"text":"Hi","usage":{"type":"duration","seconds":9}}`, `{"duration":8.47,"text":"Hi"}`},
		"search_unit=2":  {`{"results":[{"relevance_score":0.1}],"meta":{"billed_units":{"search_units":2}}}`},
	} {
		for _, body := range bodies {
			inChunks(optionsFor(body), body, true, func(reading Reading, _ string) {
				equal(t, body, used(reading), want)
				equal(t, body+": counted", reading.Usage.Counted(), true)
			})
		}
	}
}

func TestToolsThatRanBeforeAStreamWasCutAreCounted(t *testing.T) {
	for want, body := range map[string]string{
		"input=5 web_search=1 file_search=1 code_session=1": events(`{"type":"response.web_search_call.completed"}`,
			`{"type":"response.file_search_call.completed"}`, `{"type":"response.code_interpreter_call.completed"}`),
		"input=5; gpt-image-1 image_output=4160": events(`{"type":"response.image_generation_call.generating"}`),
		"input=9 output=1; advisor input=9": events(`{"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1}}}`,
			`{"type":"content_block_start","content_block":{"type":"advisor_tool_result"}}`),
		"input=9 output=1 web_search=1": events(
			`{"type":"message_start","message":{"usage":{"input_tokens":9,"output_tokens":1,"server_tool_use":{"web_search_requests":0}}}}`,
			`{"type":"content_block_start","content_block":{"type":"web_search_tool_result"}}`),
	} {
		inChunks(optionsFor(body), body, false, func(reading Reading, _ string) { equal(t, body, used(reading), want) })
	}
}

func TestTheModelAndTierThatAnswered(t *testing.T) {
	for want, bodies := range map[string][]string{
		"large, , false": {`{"model":"large"}`, `{"modelVersion":"large","service_tier":null}`, `{"model":"large","service_tier":""}`},
		", , true": {
			`{"service_tier":"default"}`, `{"usage":{"service_tier":"standard","inference_geo":"not_available"}}`,
			`{"usageMetadata":{"trafficType":"ON_DEMAND"}}`,
		},
		", flex, true": {
			`{"usageMetadata":{"trafficType":"ON_DEMAND_FLEX"}}`, `{"usageMetadata":{"serviceTier":"flex"}}`, `{"serviceTier":{"type":"flex"}}`,
			events(`{"type":"response.created","response":{"service_tier":"auto"}}`, `{"type":"response.completed","response":{"service_tier":"flex"}}`),
		},
		"large, fast, true": {
			events(`{"type":"message_start","message":{"model":"large","usage":{"inference_geo":"us","service_tier":"standard","speed":"fast"}}}`, messageWord),
		},
		", us, true":        {`{"usage":{"service_tier":"standard","inference_geo":"us"}}`},
		", optimized, true": {`{"performanceConfig":{"latency":"optimized"}}`},
		", , false":         {`{"metadata":{"model":"small","service_tier":"flex"},"response":{"service_tier":"flex"}}`},
	} {
		for _, body := range bodies {
			inChunks(optionsFor(body), body, true, func(reading Reading, _ string) {
				usage := reading.Usage
				equal(t, body, fmt.Sprintf("%s, %s, %t", usage.Model, usage.Tier, usage.StatesTier), want)
			})
		}
	}
}

func TestFailuresUnderStatus200(t *testing.T) {
	for body, want := range map[string]bool{
		`{"error":{"message":"overloaded"}}`: true,
		`{"error":"overloaded"}`:             true,
		`{"promptFeedback":{"blockReason":"SAFETY"},"usageMetadata":{"trafficType":"ON_DEMAND"}}`:                true,
		events(`{"type":"response.created"}`, `{"type":"response.failed","response":{"error":{},"usage":null}}`): true,
		events(`{"type":"error","message":"overloaded"}`):                                                        true,
		events(`{"x_groq":{"error":"overloaded"}}`):                                                              true,
		events(`{"choices":[{"error":{"code":502}}]}`):                                                           true,
		events(`{"type":"message-end","delta":{"error":"overloaded"}}`):                                          true,
		"":               true,
		": waiting\n\n":  true,
		events("[DONE]"): true,

		`{"error":null,"metadata":{"error":"x"}}`:   false,
		`{"error":"","output":[{"error":{"a":1}}]}`: false,
		events(`{"piece":" word"}`, "[DONE]"):       false,
		events("a word", "[DONE]"):                  false,
	} {
		inChunks(optionsFor(body), body, true, func(reading Reading, _ string) {
			equal(t, body, reading.Failed, want)
			equal(t, body+": found", reading.Usage.Found(), false)
		})
	}
	inChunks(optionsFor(""), "", false, func(reading Reading, _ string) { equal(t, "a client that left", reading.Failed, false) })
}

func amazonMessage(t *testing.T, messageType, eventType, payload string) string {
	t.Helper()
	message := eventstream.Message{Payload: []byte(payload)}
	message.Headers.Set(":message-type", eventstream.StringValue(messageType))
	message.Headers.Set(":event-type", eventstream.StringValue(eventType))
	var encoded bytes.Buffer
	err := eventstream.NewEncoder().Encode(&encoded, message)
	if err != nil {
		t.Fatal(err)
	}
	return encoded.String()
}

func TestBedrocksEventStream(t *testing.T) {
	chunk := func(event string) string {
		return amazonMessage(t, "event", "chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`","p":"abc"}`)
	}
	word := amazonMessage(t, "event", "contentBlockDelta", `{"delta":{"text":" word"}}`)
	finish := amazonMessage(t, "event", "messageStop", `{"stopReason":"end_turn"}`)
	usage := amazonMessage(t, "event", "metadata", `{"usage":{"inputTokens":90,"outputTokens":40,"totalTokens":130}}`)
	metrics := chunk(`{"amazon-bedrock-invocationMetrics":` +
		`{"inputTokenCount":60,"cacheReadInputTokenCount":20,"cacheWriteInputTokenCount":10,"outputTokenCount":40}}`)
	for name, c := range map[string]struct {
		body, want           string
		ended, whole, failed bool
	}{
		"Converse":     {body: word + finish + usage, want: "input=90 output=40", whole: true},
		"InvokeModel":  {chunk(`{"generation":" word"}`) + metrics, "input=60 cached_input=20 cache_write=10 output=40", true, true, false},
		"cut":          {body: word + word + usage[:30], want: "input=5 output=2"},
		"an exception": {amazonMessage(t, "exception", "", `{"message":"slow down"}`), "input=5", true, true, true},
		"damaged":      {body: word + strings.Replace(usage, "90", "10", 1), want: "input=5 output=1", ended: true},
		"not a stream": {body: `{"usage":{"inputTokens":1}}`, want: "input=5", ended: true},
	} {
		inChunks(ResponseOptions{ContentType: amazonType}, c.body, c.ended, func(reading Reading, passed string) {
			equal(t, name, used(reading), c.want)
			equal(t, name+": whole", reading.Whole, c.whole)
			equal(t, name+": failed", reading.Failed, c.failed)
			equal(t, name+": unchanged", passed == c.body, true)
		})
	}
}

func TestBedrocksHeaders(t *testing.T) {
	options := ResponseOptions{Header: headers(
		"x-amzn-bedrock-input-token-count", "60", "x-amzn-bedrock-cache-read-input-token-count", "20",
		"x-amzn-bedrock-cache-write-input-token-count", "10", "x-amzn-bedrock-output-token-count", "40",
		"x-amzn-bedrock-service-tier", "priority")}
	for _, body := range []string{`{"generation":"Hi"}`, `{"inputTextTokenCount":60,"results":[{"outputText":"Hi"}]}`} {
		inChunks(options, body, true, func(reading Reading, _ string) {
			equal(t, body, used(reading), "input=60 cached_input=20 cache_write=10 output=40")
			equal(t, body+": counted", reading.Usage.Counted(), true)
			equal(t, body+": tier", reading.Usage.Tier, "priority")
		})
	}
}

func TestEachVendorsTextIsEstimated(t *testing.T) {
	const text = `"one two three four"`
	for _, body := range []string{
		`{"output":{"message":{"content":[{"text":` + text + `}]}}}`, `{"delta":{"toolUse":{"input":` + text + `}}}`,
		`{"delta":{"reasoningContent":{"text":` + text + `}}}`, `{"contentBlockDelta":{"delta":{"text":` + text + `}}}`,
		`{"outputText":` + text + `}`, `{"message":{"content":[{"text":` + text + `}]}}`, `{"delta":{"message":{"tool_plan":` + text + `}}}`,
		`{"delta":{"message":{"content":{"thinking":` + text + `}}}}`, `{"choices":[{"delta":{"reasoning_content":` + text + `}}]}`,
		`{"delta":{"message":{"tool_calls":{"function":{"arguments":` + text + `}}}}}`,
	} {
		inChunks(optionsFor(body), body, true, func(reading Reading, _ string) { equal(t, body, used(reading), "input=5 output=4") })
	}
}

func TestNoTwoRowsGiveAPathDifferentMeanings(t *testing.T) {
	all := answerFields()
	for _, v := range vendors {
		for path, role := range v.fields {
			equal(t, path, all[path].role, role)
			equal(t, path+" in the tree", vendorPlaces.add(path).isWrapped, false)
		}
		for path, role := range v.usageFields {
			equal(t, path, all["usage."+path].role, role)
		}
	}
}
