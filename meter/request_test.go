package meter

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// prose has 44 words.
const prose = "The ferry left the harbour a little after seven, and by the time it had cleared the breakwater most of " +
	"the passengers were asleep. Only the cook stayed on deck, watching the lights of the town sink behind a " +
	"bank of low cloud. "

const chatPath = "/v1/chat/completions"

func mustRead(t *testing.T, target, body string) Request {
	t.Helper()
	request, err := ReadRequest([]byte(body), RequestOptions{Method: "POST", Target: target, LLM: true})
	if err != nil {
		t.Fatalf("%.100s: %v", body, err)
	}
	return request
}

func TestFieldsHaveOneSpelling(t *testing.T) {
	for body, want := range map[string]string{
		``:                                 "map[]",
		`{"model":"large","a":{"b":true}}`: "map[a.b:true model:large]",
		`{"mod\u0065l":"l\u0061rge"}`:      "map[model:large]",
		"\xef\xbb\xbf\r\n{\"model\" : \"large\"}\r\n":       "map[model:large]",
		`{"x":{"model":"small"},"x":"\ud83d","model":null}`: "map[]",
		`{"a":{"b":1.0e2},"_a":1}`:                          "map[a.b:100]",
		`{"a":{"b":-0.0}}`:                                  "map[a.b:0]",
		`{"a":{"b":18446744073709551615}}`:                  "map[a.b:18446744073709551615]",
		`{"a":"b","a.b":1}`:                                 "map[]",
	} {
		request, err := ReadRequest([]byte(body), RequestOptions{Paths: []string{"model", "a.b"}})
		equal(t, body+": error", err, nil)
		equal(t, body, fmt.Sprint(request.Fields), want)
	}
}

func TestRawFields(t *testing.T) {
	options := RequestOptions{Target: "/v1/models/large:run", RawPaths: []string{"model", "a", "a.b", "c"}}
	request, err := ReadRequest([]byte(`{"a": {"b": [1, "x"]}}`), options)
	equal(t, "error", err, nil)
	equal(t, "fields", fmt.Sprint(request.Raw), `map[a:{"b": [1, "x"]} a.b:[1, "x"] model:"large"]`)
}

func TestAmbiguousRequestsAreRefused(t *testing.T) {
	const small = `{"model":"small"}`
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		options    RequestOptions
		body, want string
	}{
		{body: `{"model":"small","model":"large"}`, want: `"model" twice`},
		{body: `{"model":"small","mod\u0065l":"large"}`, want: `"model" twice`},
		{body: `{"model":"small","Model":"large"}`, want: `"model" in another spelling`},
		{body: `{"MODEL":"large"}`, want: `"model" in another spelling`},
		{body: `{"model\u0000x":"large"}`, want: `"model" in another spelling`},
		{body: `{"model\ud800":"large"}`, want: `"model" in another spelling`},
		{body: `{"ſtream":true}`, want: `"stream" in another spelling`},
		{body: `{"maxTokens":9999}`, want: `"max_tokens" in another spelling`},
		{body: `{"generationConfig":{},"generation_config":{}}`, want: "twice"},
		{body: `{"stream_options":{"include_usage":true,"include_usage":false}}`, want: "twice"},
		{body: `{"stream":"true"}`, want: "true or false"},
		{body: `{"model":["large"]}`, want: "must be a string"},
		{body: `{"model":"small\u0000"}`, want: "printable"},
		{body: `{"model":" large"}`, want: "no space"},
		{body: `{"model":"` + strings.Repeat("x", 257) + `"}`, want: "at most 256"},
		{body: small + `{"model":"large"}`, want: "goes on"},
		{body: `[` + small + `]`, want: "a JSON object"},
		{body: "{\x00\"\x00", want: "not valid JSON at byte 1"},
		{body: `{"model":"small"/*,"model":"large"*/}`, want: "not valid JSON"},
		{body: `{"model":"small"`, want: "not valid JSON"},
		{body: `{"model":`, want: "not valid JSON"},
		{RequestOptions{Paths: []string{"user"}}, `{"user":["a"]}`, `"user" in the body must be`},
		{RequestOptions{RawPaths: []string{"user"}}, `{"user":[{"a":1,"a":2}]}`, `twice inside "user"`},
		{RequestOptions{ContentEncoding: "gzip"}, small, "not valid gzip"},
		{RequestOptions{ContentEncoding: "gzip"}, gzipped(small)[:20], "not valid gzip"},
		{RequestOptions{ContentEncoding: "gzip"}, gzipped(small) + gzipped(small), "goes on"},
		{RequestOptions{ContentEncoding: "zstd"}, gzipped(small), "not valid zstd"},
		{RequestOptions{ContentEncoding: "gzip,gzip"}, gzipped(gzipped(small)), "only once"},
		{RequestOptions{ContentEncoding: "br"}, small, "gzip or zstd"},
		{body: `{"Service_Tier":"flex"}`, want: "another spelling"},
		{body: `{"service_tier":"flex","serviceTier":"priority"}`, want: "twice"},
		{body: `{"background":"true"}`, want: "true or false"},
		{body: `{"models":["large "]}`, want: "no space"},
		{body: `{"models":["` + strings.Repeat("x", 257) + `"]}`, want: "at most 256"},
		{body: `{"models":["a","b","c","d","e"],"fallbacks":["f","g","h","i"]}`, want: "more than 8"},
		{RequestOptions{ContentType: "application/json; charset=utf-7"}, small, "UTF-8"},
		{RequestOptions{ContentType: "application/json," + form}, small, "repeated"},
		{RequestOptions{ContentType: "multipart/form-data; boundary=x"}, small, "multipart"},
		{RequestOptions{ContentType: form}, `{"model":"small","x":"&m%6fdel=large&"}`, "application/json"},
		{RequestOptions{Target: "/v1beta/models/large:generateContent"}, small, "different models"},
		{RequestOptions{Target: "/openai/deployments/large/responses"}, small, "different models"},
		{RequestOptions{Target: chatPath + "/openai/deployments/large/completions"}, small, "different models"},
		{RequestOptions{Target: "/model/large/invoke"}, small, "different models"},
		{RequestOptions{Target: chatPath + ";/embeddings"}, small, "more than one way"},
		{RequestOptions{Target: "/v1/files/../batches"}, small, "more than one way"},
		{RequestOptions{Target: "/v1/b%2561tches"}, small, "more than one way"},
		{RequestOptions{Target: "/v1/models/small:x/models/large:x"}, `{}`, "different models"},
		{RequestOptions{Target: "/v1/engines/large/completions"}, small, "different models"},
		{RequestOptions{Target: chatPath + "?model=large"}, small, "the query"},
	} {
		c.options.LLM = true
		_, err := ReadRequest([]byte(c.body), c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %+v: %v, want an error with %q", c.body, c.options, err, c.want)
		}
	}
	_, err := ReadRequest([]byte(`{"model":"small","x":"a=b&c=d"}`), RequestOptions{ContentType: form, LLM: true})
	equal(t, "JSON as curl sends it", err, nil)
}

func TestTheModelMayBeInThePath(t *testing.T) {
	for target, body := range map[string]string{
		"/v1beta/models/large-2:streamGenerateContent?alt=sse": `{}`,
		"/v1beta/models/l%61rge-2%3AgenerateContent":           `{"model":"models/large-2"}`,
		"/openai/deployments/large-2/chat/completions":         `{"model":"any-name"}`,
		"/bedrock/model/large-2/converse-stream":               `{}`,
		"/v1/models/other":                                     `{"model":"large-2"}`,
	} {
		request := mustRead(t, target, body)
		equal(t, target, request.Model, "large-2")
		equal(t, target+": field", request.Fields["model"], "large-2")
	}
	equal(t, "an ARN", mustRead(t, "/model/arn%3Aaws%3Aprofile%2Fa1/converse", `{}`).Model, "arn:aws:profile/a1")
}

func TestTheOutputLimitCoversEveryAnswer(t *testing.T) {
	for body, want := range map[string]int64{
		``:                               0,
		`{}`:                             1024,
		`{"max_tokens":null,"n":2}`:      2048,
		`{"options":{"num_predict":-1}}`: 1024,
		`{"max_tokens":5,"max_completion_tokens":"50"}`:                    50,
		`{"max_output_tokens":1e2}`:                                        100,
		`{"max_tokens":10,"n":2,"best_of":3,"prompt":["a",[1,2]]}`:         60,
		`{"max_tokens":10,"prompt":[1,2,3]}`:                               10,
		`{"generation_config":{"maxOutputTokens":10,"candidate_count":4}}`: 40,
		`{"max_tokens":1e999,"n":1e999}`:                                   maxTokens,
		`{"inferenceConfig":{"maxTokens":7}}`:                              7,
		`{"inferenceConfig":{"max_new_tokens":7}}`:                         7,
		`{"textGenerationConfig":{"maxTokenCount":7}}`:                     7,
		`{"max_gen_len":7}`:                                                7,
		`{"max_tokens_to_sample":7}`:                                       7,
		`{"reasoning_effort":"high"}`:                                      4096,
		`{"reasoning":{"effort":"high"},"max_output_tokens":7}`:            7,
		`{"reasoning":{"effort":"high"}}`:                                  4096,
		`{"generationConfig":{"thinkingConfig":{}}}`:                       4096,
		`{"tools":[{"type":"image_generation"}]}`:                          1024 + 4160,
		`{"max_tokens":"NaN"}`:                                             1024,
	} {
		equal(t, body, mustRead(t, chatPath, body).MaxOutput, want)
	}
	equal(t, "embeddings", mustRead(t, "/v1/embeddings", `{"input":"a"}`).MaxOutput, 0)
}

func TestTheInputEstimate(t *testing.T) {
	image := strings.Repeat("Ab3/", 64000)
	for _, c := range []struct {
		content   string
		low, high int64
	}{
		{`"` + strings.Repeat(prose, 100) + `"`, 4400, 6600},
		{`"` + strings.Repeat(`你\u597d`, 500) + `"`, 1000, 1020},
		{`[{"image_url":{"url":"data:image/png;base64,` + image + `"}}]`, 2600, 2650},
		{`[{"image_url":{"url":"https://example.com/a.png"}}]`, 1600, 1650},
		{`[{"image":{"source":{"bytes":"` + image + `"}}}]`, 2600, 2650},
		{`[{"signature":"` + image + `"}]`, 42000, 43000},
		// Text cannot pass for an attachment.
		{`"data:image/png;base64,` + image + `"`, 64000, 128000},
		{`[{"data":"` + image + ` and more"}]`, 64000, 128000},
		{`[{"url":""},"` + image + `"]`, 64000, 128000},
		{`[{"type":"tool_use","input":{"data":"` + image + `"}}]`, 64000, 128000},
		{`""}],"tools":[{"url":"` + image + `"`, 64000, 128000},
		// Nor does a tool's short argument, or hide an attachment that follows it.
		{`[{"input":{"url":"https://example.com"}},{"file_id":"file-1"}]`, 1600, 1650},
	} {
		request := mustRead(t, chatPath, `{"model":"m","messages":[{"role":"user","content":`+c.content+`}]}`)
		if request.InputEstimate < c.low || request.InputEstimate > c.high {
			t.Errorf("%.50s: %d tokens, want %d to %d", c.content, request.InputEstimate, c.low, c.high)
		}
		equal(t, "the reserve has a margin", request.MaxInput > request.InputEstimate*5/4, true)
	}
}

func TestOnlyJSONCountsAsInput(t *testing.T) {
	for body, want := range map[string]int64{
		"\xef\xbb\xbf\r\n" + `{"prompt":"word word"}`:                3,
		"--boundary\r\n\r\n" + strings.Repeat("{\"\xff\":[1,", 1000): 0,
	} {
		var input InputCounter
		for part := range slices.Chunk([]byte(body), 2) {
			input.Add(part)
		}
		equal(t, body[:20], input.Tokens(), want)
	}
}

func TestAUsageEditChangesNothingElse(t *testing.T) {
	for body, want := range map[string]string{
		` { "stream": true, "seed": 18446744073709551615}`:            ` {"stream_options":{"include_usage":true}, "stream": true, "seed": 18446744073709551615}`,
		`{"stream":true,"stream_options": null }`:                     `{"stream":true,"stream_options": {"include_usage":true} }`,
		"\xef\xbb\xbf" + `{"stream":true,"stream_options" : { }}`:     "\xef\xbb\xbf" + `{"stream":true,"stream_options" : {"include_usage":true }}`,
		`{"stream_options":{"a":1},"stream":true}`:                    `{"stream_options":{"include_usage":true,"a":1},"stream":true}`,
		`{"stream":true,"stream_options":{"include_usage" : false }}`: `{"stream":true,"stream_options":{"include_usage" : true }}`,
	} {
		equal(t, body+" omits usage", mustRead(t, chatPath, body).OmitsUsage, true)
		for _, edit := range []UsageEdit{mustRead(t, chatPath, body).UsageEdit, {}} {
			asked, err := edit.Apply([]byte(body))
			equal(t, "error", err, nil)
			equal(t, "body", string(asked), want)
		}
		equal(t, want+" omits usage", mustRead(t, chatPath, want).OmitsUsage, false)
	}
	equal(t, "no stream", mustRead(t, chatPath, `{"stream":false}`).OmitsUsage, false)
	equal(t, "Anthropic's stream", mustRead(t, "/v1/messages", `{"stream":true}`).OmitsUsage, false)
}

func BenchmarkReadRequest(b *testing.B) {
	message := `{"role":"user","content":"` + prose + `\n"},`
	for _, size := range []int{1 << 10, 8 << 20} {
		body := []byte(`{"messages":[` + strings.Repeat(message, size/len(message)) + `{}],"model":"large"}`)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			b.ReportAllocs()
			for b.Loop() {
				_, err := ReadRequest(body, RequestOptions{Target: chatPath, LLM: true})
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
