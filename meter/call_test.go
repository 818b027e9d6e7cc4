package meter

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// asks describes what a call asks for besides text from its own model.
func asks(call Call) string {
	var words []string
	for _, word := range []string{
		fmt.Sprint("or ", call.Fallbacks), fmt.Sprint("with ", call.Helpers), "tier " + call.Tier,
		fmt.Sprintf("%v", call.Kinds), fmt.Sprint(call.Items), fmt.Sprint("implied ", call.Implied),
	} {
		if !strings.HasSuffix(word, "[]") && word != "tier " {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func TestWhatARequestAsksFor(t *testing.T) {
	const hour = `{"cache_control":{"type":"ephemeral","ttl":"1h"}}`
	const point = `{"cachePoint":{"ttl":"1h"}}`
	for want, fields := range map[string][]string{
		"": {
			`"service_tier":"auto","speed":"standard","inference_geo":"global"`, `"service_tier":null,"web_search_options":null`,
			`"models":["small"],"fallbacks":"default"`, `"cache_control":{"ttl":"5m"}`, `"modalities":["text"]`,
			`"tools":[{"type":"function","name":"web_search","parameters":{"properties":{"model":{"type":"string"}}}}]`,
			`"metadata":{"models":["large"]},"messages":[{"content":[{"input":{"cache_control":{"ttl":"1h"}}}]}]`,
		},
		"or [large]": {
			`"models":["small","large"]`, `"fallbacks":["large"]`, `"fallbacks":[{"model":"large","speed":"standard"}]`,
			`"fallbacks":[{"small":["large"]}]`, `"context_window_fallbacks":[{"small":["large"]}]`,
			`"content_policy_fallbacks":[{"small":["large"]}]`,
			`"Models":["l\u0061rge"]`, `"models":["large"],"models":[]`, `"models":"large"`, `"models":[["large"]]`,
		},
		"with [large]": {
			`"tools":[{"type":"advisor_20260301","model":"large"}]`, `"tools":[{"model":"large","type":"image_generation"}]`,
			`"tools":[{"type":"openrouter:advisor","parameters":{"model":"large"}}]`,
		},
		"with [gpt-image-1]": {
			`"tools":[{"type":"image_generation"}]`,
		},
		"with [large gpt-image-1]": {
			`"tools":[{"type":"image_generation"},{"model":"large"}]`, `"tools":[{"model":"large"},{"type":"image_generation"}]`,
		},
		"tier priority":  {`"service_tier":" Priority"`, `"serviceTier":"PRIORITY"`, `"serviceTier":{"type":"priority"}`},
		"tier fast":      {`"speed":"fast","service_tier":"auto"`},
		"tier us":        {`"inference_geo":"us"`},
		"tier optimized": {`"performanceConfig":{"latency":"optimized"}`},
		"[cache_write_1h]": {
			hour[1 : len(hour)-1], `"system":[` + hour + `]`, `"tools":[` + hour + `]`, `"tools":[{"caching":{"ttl":"1h"}}]`,
			`"messages":[` + hour + `]`, `"messages":[{"content":[` + hour + `]}]`, `"messages":[{"content":[{"content":[` + hour + `]}]}]`,
			`"messages":[{"content":[{"source":{"content":[` + hour + `]}}]}]`, `"prompt_cache_options":{"ttl":"12h"}`,
			`"system":[` + point + `]`, `"messages":[{"content":[` + point + `]}]`, `"toolConfig":{"tools":[` + point + `]}`,
		},
		"[audio_input]": {`"messages":[{"content":[{"input_audio":{}}]}]`, `"input":[{"content":[{"input_audio":{}}]}]`},
		"[audio_output]": {
			`"modalities":["text","audio"]`, `"generationConfig":{"responseModalities":["AUDIO"]}`,
			`"generationConfig":{"responseModalities":[3]}`, `"response_modalities":["audio"]`,
		},
		"[image_output]": {
			`"modalities":["image"]`, `"generation_config":{"response_modalities":["TEXT","IMAGE"]}`,
			`"generationConfig":{"responseModalities":[2]}`, `"response_modalities":["image"]`,
		},
		"map[web_search:3]": {
			`"tools":[{"type":"web_search_preview"}]`, `"tools":[{"googleSearch":{}}]`, `"tools":{"google_search_retrieval":{}}`,
			`"tools":[{"type":"google_search"}]`, `"tools":[{"type":"openrouter:web_search"}]`, `"tools":[{"type":"browser_search"}]`,
		},
		"map[web_search:8]":                      {`"tools":[{"type":"web_search_20250305","max_uses":8}]`},
		"map[web_search:1] implied [web_search]": {`"web_search_options":{}`, `"plugins":[{"id":"web"}]`},
		"map[code_session:1 file_search:3]":      {`"tools":[{"type":"file_search"},{"type":"code_interpreter"}]`},
	} {
		for _, field := range fields {
			equal(t, field, asks(mustRead(t, chatPath, `{"model":"small",`+field+`}`).Call), want)
		}
	}
}

func TestAHeaderMayAskForATier(t *testing.T) {
	for _, name := range []string{"x-amzn-bedrock-service-tier", "x-amzn-bedrock-performanceconfig-latency", "x-vertex-ai-llm-shared-request-type"} {
		request, err := ReadRequest([]byte(`{}`), RequestOptions{LLM: true, Header: headers(name, "Priority")})
		equal(t, "error", err, nil)
		equal(t, name, request.Tier, "priority")
	}
}

func TestARuleOnTheModelSeesAllOfThem(t *testing.T) {
	request, err := ReadRequest([]byte(`{"models":["a"],"tools":[{"model":"b"}]}`), RequestOptions{Paths: []string{"model"}})
	equal(t, "error", err, nil)
	equal(t, "models", asks(request.Call), "or [a] with [b]")
}

func TestWhatAnEndpointProduces(t *testing.T) {
	for _, c := range []struct {
		target, body, want string
		output             int64
	}{
		{"/v2/embed", `{}`, "", 0},
		{"/v1beta/models/m:embedContent", `{}`, "", 0},
		{"/v1beta/models/m:batchEmbedContents", `{}`, "", 0},
		{"/v2/rerank", `{}`, "map[search_unit:1]", 0},
		{"/v1/images/generations", `{"n":2}`, "[image_output] map[image:2]", 8320},
		{"/v1/audio/speech", `{"input":"Grüß dich, du!","speed":"2"}`, "map[character:14]", 0},
		{"/v1/audio/speech", `{"input":"Grüß dich, du!","stream_format":"sse"}`, "[audio_output] map[character:14]", 20},
	} {
		request := mustRead(t, c.target, c.body)
		equal(t, c.target, asks(request.Call), c.want)
		equal(t, c.target+": output", request.MaxOutput, c.output)
	}
}

func TestTheReserveHasInputThatTheRequestDoesNotShow(t *testing.T) {
	for want, fields := range map[int64][]string{
		0:   {`"prompt":"a"`},
		80:  {`"messages":[{}]`, `"input":[{}]`},
		200: {`"tools":[{"type":"function"}]`, `"functions":[{}]`},
		800: {
			`"tools":[{"input_schema":{}},{"input_schema":{}}]`, `"tools":[{"function":{}}]`, `"toolConfig":{"tools":[{}]}`,
			`"output_config":{"format":{}}`, `"output_format":{"schema":{}}`, `"outputConfig":{"textFormat":{}}`,
		},
		1500: {`"tools":[{"type":"memory_1"}]`, `"tools":[{"type":"computer_1"}]`, `"tools":[{"type":"text_editor_1"}]`, `"tools":[{"type":"bash_1"}]`},
		4000: {
			`"previous_response_id":"r"`, `"conversation":"c"`, `"prompt":{"id":"p"}`, `"thread":{"previous_message_id":"m"}`,
			`"cachedContent":"c"`, `"previous_interaction_id":"i"`,
		},
	} {
		for _, field := range fields {
			request := mustRead(t, chatPath, "{"+field+"}")
			equal(t, field, request.MaxInput-request.InputEstimate*3/2, want)
		}
	}
}

func zstdOf(t *testing.T, text string) string {
	t.Helper()
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoder.EncodeAll([]byte(text), nil))
}

func TestACompressedBodyIsReadAndEdited(t *testing.T) {
	const body = `{"model":"large","stream":true,"max_tokens":7}`
	for encoding, compressed := range map[string]string{"gzip": gzipped(body), "X-Gzip": gzipped(body), "zstd": zstdOf(t, body)} {
		options := RequestOptions{Target: chatPath, ContentEncoding: encoding, LLM: true}
		request, err := ReadRequest([]byte(compressed), options)
		equal(t, encoding+": error", err, nil)
		equal(t, encoding, fmt.Sprint(request.Model, request.MaxOutput, request.OmitsUsage), "large7 true")

		asked, err := request.UsageEdit.Apply([]byte(compressed))
		equal(t, encoding+": error in asking", err, nil)
		request, err = ReadRequest(asked, options)
		equal(t, encoding+": error after asking", err, nil)
		equal(t, encoding+" after asking", fmt.Sprint(request.Model, request.MaxOutput, request.OmitsUsage), "large7 false")
	}
}

func TestACompressedBodyExpandsOnlySoFar(t *testing.T) {
	body := `{"model":"` + strings.Repeat("x", 100) + `"}`
	spaces := strings.Repeat(" ", 1<<20)
	for encoding, compress := range map[string]func(string) string{"gzip": gzipped, "zstd": func(text string) string { return zstdOf(t, text) }} {
		options := RequestOptions{ContentEncoding: encoding, MaxBody: len(body), LLM: true}
		_, err := ReadRequest([]byte(compress(body)), options)
		equal(t, encoding+" at the limit", err, nil)
		_, err = ReadRequest([]byte(compress(body+" ")), options)
		equal(t, encoding+" past the limit", errors.Is(err, ErrTooLarge), true)

		gibibyte := bytes.Repeat([]byte(compress(spaces)), 1024)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = ReadRequest(gibibyte, options)
		runtime.ReadMemStats(&after)
		equal(t, encoding+" far past the limit", errors.Is(err, ErrTooLarge), true)
		equal(t, encoding+" took under 32 MiB", after.TotalAlloc-before.TotalAlloc < 32<<20, true)
	}
}

// form makes a multipart body of parts, each of which starts with the parameters of its disposition.
func form(parts ...string) string {
	const start = "--b\r\nContent-Disposition: form-data; "
	return start + strings.Join(parts, "\r\n"+start) + "\r\n--b--\r\n"
}

func formField(name, value string) string { return `name="` + name + "\"\r\n\r\n" + value }

func readForm(target, body string) (Request, error) {
	return ReadRequest([]byte(body), RequestOptions{Method: "POST", Target: target, ContentType: "multipart/form-data; boundary=b", LLM: true})
}

func TestAMultipartCall(t *testing.T) {
	file := `name="image[]"; filename="a name=1.png"` + "\r\n\r\n" + strings.Repeat("\xff\"", 20000)
	body := form(file, formField("model", "large"), formField("n", "2"), formField("stream", "true"), file)
	for target, want := range map[string]string{
		"/v1/audio/transcriptions": "[audio_input] map[audio_second:21]",
		"/v1/images/edits":         "[image_output] map[image:2]",
		"/v1/images/variations":    "[image_output] map[image:2]",
	} {
		request, err := readForm(target, body)
		equal(t, target+": error", err, nil)
		equal(t, target+": model", request.Model, "large")
		equal(t, target, asks(request.Call), want)
	}
}

func TestAmbiguousFormsAreRefused(t *testing.T) {
	small := formField("model", "small")
	for name, c := range map[string]struct{ body, want string }{
		"twice":            {form(small, formField("model", "large")), "twice"},
		"as a list":        {form(small, formField("model[]", "large")), "twice"},
		"as a file":        {form(small, "name=model; filename=a\r\n\r\nlarge"), "twice"},
		"letter case":      {form(small, formField("Model", "large")), "another spelling"},
		"an escape":        {form(small, formField("m%6fdel", "large")), "plain multipart"},
		"an encoded name":  {form(small, "name=model; name*=utf-8''x\r\n\r\nlarge"), "plain multipart"},
		"two dispositions": {form(small, "name=x\r\nContent-Disposition: form-data; name=model\r\n\r\nlarge"), "plain multipart"},
		"an encoded value": {form("name=model\r\nContent-Transfer-Encoding: base64\r\n\r\nbGFyZ2U="), "plain multipart"},
		"JSON before":      {`{"model":"large"}` + "\r\n" + form(small), "plain multipart"},
		"a part after":     {form(small) + form(formField("model", "large")), "plain multipart"},
		"a part within":    {form(small, formField("x", "\n--b\nContent-Disposition: form-data; name=model\n\nlarge")), "plain multipart"},
		"too many parts":   {form(slices.Repeat([]string{formField("x", "1")}, 1001)...), "more than 1000"},
		"cut short":        {strings.TrimSuffix(form(small), "--b--\r\n"), "plain multipart"},
	} {
		_, err := readForm("/v1/audio/transcriptions", c.body)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestTheEndUser(t *testing.T) {
	for fields, want := range map[string]string{
		`"user":"ann"`:                 "ann",
		`"metadata":{"user_id":"ann"}`: "ann",
		`"safety_identifier":"ann","user":"bob","metadata":{"user_id":"cat"}`: "ann",
		`"metadata":{"user_id":"cat"},"user":"bob","safety_identifier":""`:    "bob",
		`"user":"bob","user":"ann"`:                                           "ann",
		`"user":7,"safety_identifier":["ann"],"metadata":{"user_id":{}}`:      "",
		`"messages":[{"user":"ann"}],"metadata":"ann"`:                        "",
		"\"user\":\"a\\u0000\\n\xffé\"":                                       "a  é",
		`"user":"a` + strings.Repeat("é", 200) + `"`:                          "a" + strings.Repeat("é", 127),
	} {
		options := RequestOptions{Method: "POST", Target: "/v1/chat/completions", LLM: true}
		request, err := ReadRequest([]byte(`{"model":"small",`+fields+`}`), options)
		if err != nil || request.User != want {
			t.Errorf("%s names %q, %v; want %q", fields, request.User, err, want)
		}
	}
}
