package meter

// google is Gemini's API and Vertex AI. Both take each name in a request in two spellings.
var google = vendor{
	endpoints: []endpoint{
		{output: noOutput, paths: "*:embedcontent *:batchembedcontents"},
		{work: WebSocket, paths: "auth_tokens"},
		// A cache is billed by the hour for as long as it is kept.
		{work: Background, paths: "*:predictlongrunning cachedcontents cachedcontents/* triggers triggers/*/executions"},
		{work: Batches, paths: "*:batchgeneratecontent *:asyncbatchembedcontent batchpredictionjobs"},
		{work: FineTuning, paths: "tunedmodels tuningjobs"},
		{work: Free, paths: `models/*:counttokens interactions/*/cancel batches/*:cancel
			publishers/*/models/*:counttokens publishers/*/models/*:computetokens
			projects/*/locations/*/publishers/*/models/*:counttokens projects/*/locations/*/publishers/*/models/*:computetokens`},
		{work: Free, reads: true, paths: "interactions/* cachedcontents/**"},
	},
	outputLimits: []string{
		"generationConfig.maxOutputTokens", "generationConfig.max_output_tokens",
		"generation_config.maxOutputTokens", "generation_config.max_output_tokens",
	},
	answerCounts: []string{
		"generationConfig.candidateCount", "generationConfig.candidate_count",
		"generation_config.candidateCount", "generation_config.candidate_count",
	},
	tiers:       []string{"serviceTier"},
	tierHeaders: []string{"x-vertex-ai-llm-shared-request-type"},
	signs: []sign{
		{path: "tools.googleSearch", item: WebSearch},
		{path: "tools.googleSearchRetrieval", item: WebSearch},
		{path: "tools.type", prefix: "google_search", item: WebSearch},
		{path: "generationConfig.responseModalities", prefix: "image", kind: ImageOutput},
		{path: "generationConfig.responseModalities", prefix: "audio", kind: AudioOutput},
		// The same two, by their numbers in the protocol.
		{path: "generationConfig.responseModalities", prefix: "2", kind: ImageOutput},
		{path: "generationConfig.responseModalities", prefix: "3", kind: AudioOutput},
		{path: "responseModalities", prefix: "image", kind: ImageOutput},
		{path: "responseModalities", prefix: "audio", kind: AudioOutput},
		{path: "generationConfig.thinkingConfig", means: reasoning},
		{path: "cachedContent", unseenInput: storedInputTokens},
		{path: "previous_interaction_id", unseenInput: storedInputTokens},
	},

	usageFields: map[string]role{
		"total_input_tokens":    inputCount,
		"total_cached_tokens":   cachedCount,
		"total_tool_use_tokens": toolInputCount,
		"total_output_tokens":   outputCount,
		"total_thought_tokens":  thoughtsCount,
	},
	fields: map[string]role{
		"modelVersion":                      modelName,
		"event_type":                        eventType,
		"promptFeedback.blockReason":        failure,
		"candidates[].content.parts[].text": generatedText,
		"candidates[].finishReason":         finishReason,

		"usageMetadata.promptTokenCount":        inputCount,
		"usageMetadata.cachedContentTokenCount": cachedCount,
		"usageMetadata.toolUsePromptTokenCount": toolInputCount,
		"usageMetadata.candidatesTokenCount":    outputCount,
		"usageMetadata.thoughtsTokenCount":      thoughtsCount,
		"usageMetadata.totalTokenCount":         totalCount,
		"usageMetadata.serviceTier":             tierName,
		"usageMetadata.trafficType":             tierName,

		"predictions[].embeddings.statistics.token_count": inputCount,
	},
	breakdowns: []breakdown{
		{"usageMetadata.promptTokensDetails[]", "modality", "tokenCount", inputModalities},
		{"usageMetadata.toolUsePromptTokensDetails[]", "modality", "tokenCount", inputModalities},
		{"usageMetadata.cacheTokensDetails[]", "modality", "tokenCount", cachedModalities},
		{"usageMetadata.candidatesTokensDetails[]", "modality", "tokenCount", outputModalities},
		{"usage.input_tokens_by_modality[]", "modality", "tokens", inputModalities},
		{"usage.tool_use_tokens_by_modality[]", "modality", "tokens", inputModalities},
		{"usage.cached_tokens_by_modality[]", "modality", "tokens", cachedModalities},
		{"usage.output_tokens_by_modality[]", "modality", "tokens", outputModalities},
		{"usage.grounding_tool_count[]", "type", "count", map[string]role{"google_search": searchCalls}},
	},
	tallies: []tally{
		{"candidates[].groundingMetadata.webSearchQueries[]", anyValue, searchCalls, 1},
		{"predictions[].bytesBase64Encoded", anyValue, imageCount, 1},
	},
	wrapper: "interaction",
	events: map[string]event{
		"interaction.completed": {wrapsAnswer: true, isLast: true},
		"interaction.complete":  {wrapsAnswer: true, isLast: true},
	},
}

var (
	inputModalities  = map[string]role{"audio": audioInputCount, "image": imageInputCount}
	cachedModalities = map[string]role{"audio": cachedAudioCount, "image": cachedImageCount}
	outputModalities = map[string]role{"audio": audioOutputCount, "image": imageOutputCount}
)

// billsOneSearch has the starts of the names of the models that are billed for one
// search a call, however many queries they make.
var billsOneSearch = []string{"gemini-1", "gemini-2"}
