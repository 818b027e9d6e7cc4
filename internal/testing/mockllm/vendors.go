package mockllm

import (
	"fmt"
	"strings"
)

func (c *call) chat() {
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,`+
		`"prompt_tokens_details":{"cached_tokens":%d}}`, c.input, c.output, c.input+c.output, c.cached)
	head := fmt.Sprintf(`{"id":"chat-1","created":1,"model":%q,`, c.body.Model)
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
	c.sendJSON(fmt.Sprintf(`{"object":"list","model":%q,"data":[{"object":"embedding","index":0,"embedding":[0.5]}],`+
		`"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, c.body.Model, c.input))
}

func (c *call) responses() {
	head := fmt.Sprintf(`{"id":"resp-1","object":"response","created_at":1,"model":%q,`, c.body.Model)
	whole := head + fmt.Sprintf(`"status":"completed","output":[{"type":"message","id":"msg-1","role":"assistant",`+
		`"status":"completed","content":[{"type":"output_text","text":%q,"annotations":[]}]}],`+
		`"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d,"total_tokens":%d}}`,
		c.text(), c.input, c.cached, c.output, c.input+c.output)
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

func (c *call) messages() {
	message := func(content, stopReason string, output int) string {
		return fmt.Sprintf(`{"id":"msg-1","type":"message","role":"assistant","model":%q,"content":[%s],"stop_reason":%s,`+
			`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":0,"output_tokens":%d}}`,
			c.body.Model, content, stopReason, c.input-c.cached, c.cached, output)
	}
	if !c.body.Stream {
		c.sendJSON(message(`{"type":"text","text":"`+c.text()+`"}`, `"end_turn"`, c.output))
		return
	}
	c.sendEvent("message_start", `,"message":`+message("", "null", 1))
	c.sendEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	c.eachWord(func() {
		c.sendEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":" word"}`)
	})
	c.sendEvent("content_block_stop", `,"index":0`)
	c.sendEvent("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":%d}`, c.output))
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
