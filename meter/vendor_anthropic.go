package meter

var anthropic = vendor{
	endpoints: []endpoint{
		{work: Background, paths: "sessions sessions/*/events deployments deployments/*/run deployments/*/unpause dreams"},
		{work: Free, paths: "messages/count_tokens messages/batches/*/cancel"},
		{work: Free, reads: true, paths: "messages/batches/**"},
	},
	outputLimits: []string{"max_tokens_to_sample"},
	tiers:        []string{"speed", "inference_geo"},
	signs: []sign{
		{path: "fallbacks.model", means: fallbackModel},
		{path: "metadata.user_id", means: userInMetadata},
		{path: "tools.max_uses", means: toolUses},
		{path: "cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "system.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "tools.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "tools.caching.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "messages.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "messages.content.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "messages.content.content.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "messages.content.source.content.cache_control.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "tools.input_schema", unseenInput: toolPromptTokens},
		{path: "output_format.schema", unseenInput: toolPromptTokens},
		{path: "output_config.format", unseenInput: toolPromptTokens},
		{path: "tools.type", prefix: "memory_", unseenInput: builtInToolTokens},
		{path: "tools.type", prefix: "computer_", unseenInput: builtInToolTokens},
		{path: "tools.type", prefix: "text_editor_", unseenInput: builtInToolTokens},
		{path: "tools.type", prefix: "bash_", unseenInput: builtInToolTokens},
		{path: "thread.previous_message_id", unseenInput: storedInputTokens},
	},

	usageFields: map[string]role{
		"cache_read_input_tokens":                  cacheReadCount,
		"cache_creation_input_tokens":              cacheWriteCount,
		"cache_creation.ephemeral_1h_input_tokens": writtenLongCount,
		"server_tool_use.web_search_requests":      searchCount,
	},
	parts: map[string]partType{"usage.iterations[]": extraPart},
	fields: map[string]role{
		"usage.speed":             tierName,
		"usage.service_tier":      tierName,
		"usage.inference_geo":     regionName,
		"usage.iterations[].type": iterationType,

		"content[].text":     generatedText,
		"content[].thinking": generatedText,
		"delta.text":         generatedText,
		"delta.thinking":     generatedText,
		"delta.partial_json": generatedText,
		"delta.content":      generatedText,
		"delta.stop_reason":  finishReason,
		"content_block.type": eventType,
	},
	wrapper: "message",
	events: map[string]event{
		"message_start":          {wrapsAnswer: true},
		"message_stop":           {isLast: true},
		"advisor_tool_result":    {adds: advisorCalls},
		"web_search_tool_result": {adds: searchCount},
	},
}

// iterationTypes has the entries of usage.iterations that the top-level counts may
// include. They leave out all others, such as compactions and advisors' messages.
var iterationTypes = map[string]partType{"message": turnPart, "fallback_message": fallbackPart}
