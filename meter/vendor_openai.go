package meter

// defaultImageModel draws for an image_generation tool that names no model.
const defaultImageModel = "gpt-image-1"

var openAI = vendor{
	endpoints: []endpoint{
		{output: noOutput, paths: "embeddings"},
		{output: imageOutput, paths: "images/generations"},
		{output: imageOutput, takesForm: true, paths: "images/edits images/variations"},
		{output: speechOutput, paths: "audio/speech"},
		{output: transcriptOutput, takesForm: true, paths: "audio/transcriptions",
			statingFormats: []string{"", "json", "verbose_json", "diarized_json"}},
		{output: transcriptOutput, takesForm: true, paths: "audio/translations", statingFormats: []string{"verbose_json"}},

		{work: WebSocket, paths: `realtime/calls realtime/calls/*/accept realtime/client_secrets realtime/*sessions
			realtime/translations/* live/sessions live/sessions/*/accept live/sessions/*/fork chatkit/sessions`},
		{work: Background, paths: `videos videos/* videos/*/remix containers evals/*/runs
			threads/runs threads/*/runs threads/*/runs/*/submit_tool_outputs
			agents/environments agents/automations agents/automations/* agents/automations/*/invocations agents/automations/*/resume`},
		{work: Batches, paths: "batches"},
		{work: FineTuning, paths: "fine_tuning/jobs fine_tuning/jobs/*/resume fine_tuning/alpha/graders/run"},

		{work: Free, paths: `responses/input_tokens responses/*/cancel chat/completions/chatcmpl-* moderations
			files uploads uploads/*/parts uploads/*/complete uploads/*/cancel containers/*/files
			vector_stores vector_stores/* vector_stores/*/files vector_stores/*/files/*
			vector_stores/*/file_batches vector_stores/*/file_batches/*/cancel
			conversations/*/items assistants assistants/* agents agents/agent_* skills skills/* skills/*/versions
			threads threads/* threads/*/messages threads/*/messages/* threads/*/runs/* threads/*/runs/*/cancel
			batches/*/cancel fine_tuning/jobs/*/cancel fine_tuning/jobs/*/pause evals/*/runs/*/cancel
			realtime/calls/*/hangup realtime/calls/*/reject live/sessions/*/hangup live/sessions/*/reject`},
		// Mistral runs a model at the same paths.
		{work: Free, unlessField: "inputs", paths: "conversations conversations/*"},
		{work: Free, reads: true, paths: `models/** responses/resp_*/** chat/completions/chatcmpl-*/** files/** conversations/**
			vector_stores/** containers/** assistants/** threads/** skills/** batches/** fine_tuning/** evals/** videos/**`},
	},
	outputLimits: []string{"max_tokens", "max_completion_tokens", "max_output_tokens"},
	answerCounts: []string{"n", "best_of"},
	tiers:        []string{"service_tier"},
	signs: []sign{
		{path: "tools.type", prefix: "web_search", item: WebSearch},
		{path: "tools.type", prefix: "file_search", item: FileSearch},
		{path: "tools.type", prefix: "code_interpreter", item: CodeSession},
		{path: "tools.type", prefix: "image_generation", means: imageTool},
		{path: "tools", means: toolStart},
		{path: "tools.model", means: helperModel},
		{path: "web_search_options", item: WebSearch, means: impliedItem},
		{path: "prompt_cache_options.ttl", prefix: "12h", kind: CacheWrite1h},
		{path: "modalities", prefix: "audio", kind: AudioOutput},
		{path: "modalities", prefix: "image", kind: ImageOutput},
		{path: "messages.content.input_audio", kind: AudioInput},
		{path: "input.content.input_audio", kind: AudioInput},
		{path: "user", means: plainUser},
		{path: "safety_identifier", means: safetyUser},
		{path: "messages", means: chatMessages},
		{path: "input", means: chatMessages},
		{path: "reasoning_effort", means: reasoning},
		{path: "reasoning.effort", means: reasoning},
		{path: "tools.type", unseenInput: shortToolPromptTokens},
		{path: "functions", unseenInput: shortToolPromptTokens},
		{path: "previous_response_id", unseenInput: storedInputTokens},
		{path: "conversation", unseenInput: storedInputTokens},
		{path: "prompt.id", unseenInput: storedInputTokens},
	},

	usageObjects: []string{"usage"},
	usageFields: map[string]role{
		"total_tokens": totalCount,
		// Chat and completions.
		"prompt_tokens":                            inputCount,
		"prompt_tokens_details.cached_tokens":      cachedCount,
		"prompt_tokens_details.cache_write_tokens": writtenCount,
		"prompt_tokens_details.audio_tokens":       audioInputCount,
		"prompt_tokens_details.image_tokens":       imageInputCount,
		"completion_tokens":                        outputCount,
		"completion_tokens_details.audio_tokens":   audioOutputCount,
		"completion_tokens_details.image_tokens":   imageOutputCount,
		// Responses and images.
		"input_tokens":                            inputCount,
		"input_tokens_details.cached_tokens":      cachedCount,
		"input_tokens_details.cache_write_tokens": writtenCount,
		"input_tokens_details.image_tokens":       imageInputCount,
		"input_tokens_details.audio_tokens":       audioInputCount,
		"output_tokens":                           outputCount,
		"output_tokens_details.image_tokens":      imageOutputCount,
		"output_tokens_details.audio_tokens":      audioOutputCount,

		"cached_tokens_details.cached_image_tokens":                      cachedImageCount,
		"input_tokens_details.cache_write_tokens_details.ttl_12h_tokens": writtenLongCount,
		// Transcriptions.
		"input_token_details.audio_tokens": audioInputCount,
		"seconds":                          secondsCount,
	},
	parts: map[string]partType{
		"tool_usage.image_gen": imageToolPart,
		"svg_usage":            extraPart,
		"output[].svg_usage":   extraPart,
	},
	fields: map[string]role{
		"model":        modelName,
		"service_tier": tierName,
		"error":        failure,
		"type":         eventType,

		"choices":                 choiceList,
		"choices[]":               choice,
		"choices[].text":          generatedText,
		"choices[].finish_reason": finishReason,

		"choices[].message.content":                         generatedText,
		"choices[].message.refusal":                         generatedText,
		"choices[].message.audio.transcript":                generatedText,
		"choices[].message.function_call.arguments":         generatedText,
		"choices[].message.tool_calls[].function.arguments": generatedText,
		"choices[].delta.content":                           generatedText,
		"choices[].delta.refusal":                           generatedText,
		"choices[].delta.audio.transcript":                  generatedText,
		"choices[].delta.function_call.arguments":           generatedText,
		"choices[].delta.tool_calls[].function.arguments":   generatedText,

		"delta":                              generatedText,
		"delta.content[].text.value":         generatedText,
		"output[].arguments":                 generatedText,
		"output[].content[].text":            generatedText,
		"tools[].model":                      imageModelName,
		"tool_usage.web_search.num_requests": searchCount,

		"data[].embedding": inputOnly,
		"duration":         secondsCount,
	},
	tallies: []tally{
		{"output[].type", "web_search_call", searchCalls, 1},
		// Of a search tool's calls, only the searches are billed.
		{"output[].action.type", "open_page", searchCalls, -1},
		{"output[].action.type", "find_in_page", searchCalls, -1},
		{"output[].type", "file_search_call", fileSearchCalls, 1},
		{"output[].type", "code_interpreter_call", codeCalls, 1},
		{"output[].result", anyValue, imageToolCalls, 1},
		{"data[].b64_json", anyValue, imageCount, 1},
		{"data[].url", anyValue, imageCount, 1},
	},
	wrapper: "response",
	events: map[string]event{
		"response.completed":                        {wrapsAnswer: true, isLast: true},
		"response.incomplete":                       {wrapsAnswer: true, isLast: true},
		"response.failed":                           {wrapsAnswer: true, isLast: true, fails: true},
		"error":                                     {fails: true},
		"response.output_text.done":                 {finishes: true},
		"response.function_call_arguments.done":     {finishes: true},
		"response.custom_tool_call_input.done":      {finishes: true},
		"response.audio.delta":                      {isSound: true},
		"response.web_search_call.completed":        {adds: searchCalls},
		"response.file_search_call.completed":       {adds: fileSearchCalls},
		"response.code_interpreter_call.completed":  {adds: codeCalls},
		"response.image_generation_call.generating": {adds: imageToolCalls},
		"image_generation.completed":                {adds: imageCount, finishes: true},
		"image_edit.completed":                      {adds: imageCount, finishes: true},
		"transcript.text.done":                      {isLast: true},
		"speech.audio.done":                         {isLast: true, isSound: true},
	},
}

// openAICompatible has what others add to OpenAI's API: OpenRouter, LiteLLM, Groq,
// DeepSeek, Mistral, Moonshot, Voyage and vLLM.
var openAICompatible = vendor{
	endpoints: []endpoint{
		{work: Batches, paths: "batch/jobs"},
		{work: Free, paths: "tokenize detokenize"},
	},
	signs: []sign{
		{path: "tools.function", unseenInput: toolPromptTokens},
		{path: "models", means: fallbackModel},
		{path: "fallbacks", means: fallbackModel},
		{path: "fallbacks.*", means: fallbackModel},
		{path: "context_window_fallbacks.*", means: fallbackModel},
		{path: "content_policy_fallbacks.*", means: fallbackModel},
		{path: "tools.parameters.model", means: helperModel},
		{path: "tools.type", prefix: "openrouter:web_search", item: WebSearch},
		{path: "tools.type", prefix: "browser_search", item: WebSearch},
		{path: "plugins.id", prefix: "web", item: WebSearch, means: impliedItem},
	},

	usageObjects: []string{"x_groq.usage"},
	usageFields: map[string]role{
		"prompt_cache_hit_tokens":                     cachedCount,
		"num_cached_tokens":                           cachedCount,
		"cached_tokens":                               cachedCount,
		"server_tool_use_details.web_search_requests": searchCount,
	},
	fields: map[string]role{
		"x_groq.error":                        failure,
		"choices[].error":                     failure,
		"choices[].message.reasoning":         generatedText,
		"choices[].message.reasoning_content": generatedText,
		"choices[].delta.reasoning":           generatedText,
		"choices[].delta.reasoning_content":   generatedText,
		"data[].relevance_score":              inputOnly,
		"results[].relevance_score":           inputOnly,

		// Where other servers commonly put their text.
		"text":       generatedText,
		"content":    generatedText,
		"completion": generatedText,
		"token.text": generatedText,
	},
	tallies: []tally{{"choices[].message.executed_tools[].type", "search", searchCalls, 1}},
}
