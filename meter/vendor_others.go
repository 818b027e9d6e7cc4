package meter

// bedrock is Amazon's Converse API, and InvokeModel, which passes each model's own JSON.
var bedrock = vendor{
	endpoints: []endpoint{
		{work: WebSocket, paths: "invoke-with-bidirectional-stream"},
		{work: Background, paths: "async-invoke"},
		{work: Batches, paths: "model-invocation-job"},
		{work: FineTuning, paths: "model-customization-jobs"},
		{work: Free, paths: "model/*/count-tokens model/arn:*/*/count-tokens"},
	},
	outputLimits: []string{
		"inferenceConfig.maxTokens", "inferenceConfig.max_new_tokens", "textGenerationConfig.maxTokenCount", "max_gen_len",
	},
	tiers:       []string{"serviceTier.type", "performanceConfig.latency"},
	tierHeaders: []string{"x-amzn-bedrock-service-tier", "x-amzn-bedrock-performanceconfig-latency"},
	signs: []sign{
		{path: "system.cachePoint.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "messages.content.cachePoint.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "toolConfig.tools.cachePoint.ttl", prefix: "1h", kind: CacheWrite1h},
		{path: "toolConfig.tools", unseenInput: toolPromptTokens},
		{path: "outputConfig.textFormat", unseenInput: toolPromptTokens},
	},

	usageFields: map[string]role{
		"inputTokens":               inputCount,
		"cacheReadInputTokens":      cacheReadCount,
		"cacheReadInputTokenCount":  cacheReadCount,
		"cacheWriteInputTokens":     cacheWriteCount,
		"cacheWriteInputTokenCount": cacheWriteCount,
		"outputTokens":              outputCount,
		"totalTokens":               totalCount,
	},
	fields: map[string]role{
		"serviceTier.type":              tierName,
		"performanceConfig.latency":     tierName,
		"output.message.content[].text": generatedText,
		"delta.toolUse.input":           generatedText,
		"delta.reasoningContent.text":   generatedText,
		"stopReason":                    finishReason,

		// InvokeModel.
		"contentBlockDelta.delta.text": generatedText,
		"outputText":                   generatedText,
		"generation":                   generatedText,
		"inputTextTokenCount":          inputCount,
		"results[].tokenCount":         outputCount,

		"amazon-bedrock-invocationMetrics.inputTokenCount":           inputCount,
		"amazon-bedrock-invocationMetrics.cacheReadInputTokenCount":  cacheReadCount,
		"amazon-bedrock-invocationMetrics.cacheWriteInputTokenCount": cacheWriteCount,
		"amazon-bedrock-invocationMetrics.outputTokenCount":          outputCount,
	},
	breakdowns: []breakdown{{"usage.cacheDetails[]", "ttl", "inputTokens", map[string]role{"1h": writtenLongCount}}},
	countHeaders: map[string]role{
		"x-amzn-bedrock-input-token-count":             inputCount,
		"x-amzn-bedrock-cache-read-input-token-count":  cacheReadCount,
		"x-amzn-bedrock-cache-write-input-token-count": cacheWriteCount,
		"x-amzn-bedrock-output-token-count":            outputCount,
	},
}

var cohere = vendor{
	endpoints: []endpoint{
		{output: noOutput, paths: "embed"},
		{output: rankingOutput, paths: "rerank"},
		{work: Batches, paths: "embed-jobs"},
		{work: FineTuning, paths: "finetuned-models"},
	},
	fields: map[string]role{
		"usage.billed_units.input_tokens":        billedInputCount,
		"usage.billed_units.output_tokens":       outputCount,
		"delta.usage.billed_units.input_tokens":  billedInputCount,
		"delta.usage.billed_units.output_tokens": outputCount,
		"meta.billed_units.input_tokens":         billedInputCount,
		"meta.billed_units.output_tokens":        outputCount,
		"meta.billed_units.image_tokens":         billedImageCount,
		"meta.billed_units.images":               imageCount,
		"meta.billed_units.search_units":         searchUnitCount,

		"message.content[].text":                      generatedText,
		"delta.message.content.text":                  generatedText,
		"delta.message.content.thinking":              generatedText,
		"delta.message.tool_plan":                     generatedText,
		"delta.message.tool_calls.function.arguments": generatedText,
		"delta.error":                                 failure,
	},
	events: map[string]event{
		"message-end": {isLast: true},
		"stream-end":  {wrapsAnswer: true, isLast: true},
	},
}

var ollama = vendor{
	endpoints:    []endpoint{{work: Free, reads: true, paths: "api/tags"}},
	outputLimits: []string{"options.num_predict"},
	fields: map[string]role{
		"response":          generatedText,
		"thinking":          generatedText,
		"message.content":   generatedText,
		"message.thinking":  generatedText,
		"done":              doneFlag,
		"prompt_eval_count": inputCount,
		"eval_count":        outputCount,
	},
}
