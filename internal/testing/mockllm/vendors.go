package mockllm

import (
	"fmt"
	"strings"
)

// tier is the field that says which service tier a call got, or "".
func (c *call) tier() string {
	if c.body.ServiceTier == "" {
		return ""
	}
	return fmt.Sprintf(`"service_tier":%q,`, c.body.ServiceTier)
}

func (c *call) chat() {
	c.record(Run{Tier: c.body.ServiceTier, Input: c.input, Cached: c.cached, Output: c.output})
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d}}`, c.input, c.output, c.input+c.output, c.cached)
	head := fmt.Sprintf(`{"id":"chat-1","created":1,"model":%q,`, c.body.Model) + c.tier()
	if !c.body.Stream {
		c.sendJSON(head + `"object":"chat.completion","choices":[{"index":0,"finish_reason":"stop",` +
			`"message":{"role":"assistant","content":"` + c.text() + `"}}],` + usage + `}`)
		return
	}
	head += `"object":"chat.completion.chunk",`
	c.eachWord(func() {
		c.sendData(head + `"choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}]}`)
	})
	c.sendData(head + `"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`)
	c.stallAt("finish")
	if c.body.StreamOptions.IncludeUsage && c.request.Header.Get(NoUsage) == "" {
		c.sendData(head + `"choices":[],` + usage + `}`)
	}
	c.sendData("[DONE]")
	c.stallAt("done")
}

func (c *call) embeddings() {
	c.record(Run{Input: c.input})
	c.sendJSON(fmt.Sprintf(`{"object":"list","model":%q,"data":[{"object":"embedding","index":0,"embedding":[0.5]}],`+
		`"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, c.body.Model, c.input))
}

func (c *call) responses() {
	run := Run{Tier: c.body.ServiceTier, Input: c.input, Cached: c.cached, Output: c.output}
	if c.body.tool("web_search") != nil {
		run.Searches = 2
	}
	c.record(run)
	searches := strings.Repeat(`{"type":"web_search_call","id":"ws-1","status":"completed","action":{"type":"search"}},`, run.Searches)
	head := fmt.Sprintf(`{"id":"resp-1","object":"response","created_at":1,"model":%q,`, c.body.Model) + c.tier()
	whole := head + fmt.Sprintf(`"status":"completed","output":[%s{"type":"message","id":"msg-1","role":"assistant",`+
		`"status":"completed","content":[{"type":"output_text","text":%q,"annotations":[]}]}],`+
		`"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		searches, c.text(), c.input, c.cached, c.output, c.input+c.output)
	if !c.body.Stream {
		c.sendJSON(whole)
		return
	}
	c.sendEvent("response.created", `,"response":`+head+`"status":"in_progress","output":[],"usage":null}`)
	c.eachWord(func() {
		c.sendEvent("response.output_text.delta", `,"item_id":"msg-1","output_index":0,"content_index":0,"delta":" word"`)
	})
	c.sendEvent("response.completed", `,"response":`+whole)
}

// recordMessage records the runs of a call to Anthropic. It returns the fields that
// only the final usage has, each after a comma.
func (c *call) recordMessage(written1h int) (finalUsage string) {
	run := Run{Input: c.input, Cached: c.cached, Written1h: written1h, Output: c.output}
	if c.body.tool("web_search") != nil {
		run.Searches = 2
		finalUsage = `,"server_tool_use":{"web_search_requests":2}`
	}
	c.record(run)

	// The counts at the top leave these out.
	var iterations string
	if c.body.ContextManagement != nil {
		c.record(Run{Input: 50_000, Output: 120})
		iterations += `{"type":"compaction","input_tokens":50000,"output_tokens":120},`
	}
	advisor := c.body.tool("advisor")
	if advisor != nil {
		c.record(Run{Model: advisor.Model, Input: 2000, Output: 300})
		iterations += fmt.Sprintf(`{"type":"advisor_message","model":%q,"input_tokens":2000,"output_tokens":300},`, advisor.Model)
	}
	if iterations != "" {
		finalUsage += fmt.Sprintf(`,"iterations":[%s{"type":"message","input_tokens":%d,"output_tokens":%d}]`, iterations, c.input, c.output)
	}
	return finalUsage
}

func (c *call) messages() {
	written1h := 0
	if c.body.CacheControl.TTL == "1h" {
		written1h = c.input - c.cached
	}
	finalUsage := c.recordMessage(written1h)
	message := func(content, stopReason string, output int, moreUsage string) string {
		return fmt.Sprintf(`{"id":"msg-1","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,`+
			`"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":%[6]d},"output_tokens":%d%s}}`,
			c.body.Model, content, stopReason, c.input-c.cached-written1h, c.cached, written1h, output, moreUsage)
	}
	if !c.body.Stream {
		c.sendJSON(message(`{"type":"text","text":"`+c.text()+`"}`, `"end_turn"`, c.output, finalUsage))
		return
	}
	c.sendEvent("message_start", `,"message":`+message("", "null", 1, ""))
	c.sendEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	c.eachWord(func() {
		c.sendEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":" word"}`)
	})
	c.sendEvent("content_block_stop", `,"index":0`)
	c.sendEvent("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d%s}`, c.output, finalUsage))
	c.sendEvent("message_stop", "")
}

func (c *call) gemini() {
	// A quarter of the output is reported as thinking.
	thoughts := c.output / 4
	last := func(text string) string {
		return fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"text":%q}]},"finishReason":"STOP"}],"usageMetadata":`+
			`{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d,`+
			`"totalTokenCount":%d}}`, text, c.input, c.cached, c.output-thoughts, thoughts, c.input+c.output)
	}
	word := fmt.Sprintf(`{"candidates":[{"content":{"parts":[{"text":" word"}]}}],`+
		`"usageMetadata":{"promptTokenCount":%d,"totalTokenCount":%[1]d}}`, c.input)
	switch {
	case !strings.HasSuffix(c.request.URL.Path, ":streamGenerateContent"):
		c.sendJSON(last(c.text()))
	case c.request.URL.Query().Get("alt") == "sse":
		c.eachWord(func() { c.sendData(word) })
		c.sendData(last(""))
	default:
		c.sendPart("application/json", "[")
		c.eachWord(func() { c.sendPart("application/json", word+",\r\n") })
		c.sendPart("application/json", last("")+"]")
	}
}

func (c *call) ollama() {
	last := func(text string) string {
		return fmt.Sprintf(`{"message":{"role":"assistant","content":%q},"done":true,"prompt_eval_count":%d,"eval_count":%d}`,
			text, c.input, c.output)
	}
	if !c.body.Stream {
		c.sendJSON(last(c.text()))
		return
	}
	c.eachWord(func() {
		c.sendPart("application/x-ndjson", `{"message":{"role":"assistant","content":" word"},"done":false}`+"\n")
	})
	c.sendPart("application/x-ndjson", last("")+"\n")
}
