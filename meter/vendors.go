package meter

import "strings"

// role is what a value in a language model's answer means.
type role uint8

const (
	// The counts. A vendor reports some of them. The zero role means nothing.
	inputCount role = iota + 1
	// These two are part of inputCount.
	cachedCount
	writtenCount
	// These three are input beside inputCount.
	cacheReadCount
	cacheWriteCount
	toolInputCount
	outputCount
	// thoughtsCount is output beside outputCount.
	thoughtsCount
	totalCount

	generatedText
	// finishReason is not null once the model has stopped writing.
	finishReason
	// doneFlag is true on the last line of Ollama's answer.
	doneFlag
	eventType
	// choiceList has each choice of OpenAI's chat and completions.
	choiceList
	choice
	// failure is not null where the API reports an error in the body.
	failure
)

func (r role) isCount() bool { return inputCount <= r && r <= totalCount }

// usageCounts are the fields of the usage object of OpenAI's chat and Responses
// APIs, and of Anthropic's Messages.
var usageCounts = map[string]role{
	"prompt_tokens":                            inputCount,
	"prompt_tokens_details.cached_tokens":      cachedCount,
	"prompt_tokens_details.cache_write_tokens": writtenCount,
	"input_tokens_details.cache_write_tokens":  writtenCount,
	"completion_tokens":                        outputCount,
	"input_tokens":                             inputCount,
	"input_tokens_details.cached_tokens":       cachedCount,
	"cache_read_input_tokens":                  cacheReadCount,
	"cache_creation_input_tokens":              cacheWriteCount,
	"output_tokens":                            outputCount,
	"total_tokens":                             totalCount,
}

var otherRoles = map[string]role{
	// OpenAI's chat and completions.
	"error":                   failure,
	"choices":                 choiceList,
	"choices[]":               choice,
	"choices[].text":          generatedText,
	"choices[].finish_reason": finishReason,

	// OpenAI's Responses and Assistants.
	"type":                       eventType,
	"delta":                      generatedText,
	"delta.content[].text.value": generatedText,
	"output[].arguments":         generatedText,
	"output[].content[].text":    generatedText,

	// Anthropic.
	"content[].text":     generatedText,
	"content[].thinking": generatedText,
	"delta.text":         generatedText,
	"delta.thinking":     generatedText,
	"delta.partial_json": generatedText,
	"delta.stop_reason":  finishReason,

	// Gemini.
	"candidates[].content.parts[].text":     generatedText,
	"candidates[].finishReason":             finishReason,
	"usageMetadata.promptTokenCount":        inputCount,
	"usageMetadata.cachedContentTokenCount": cachedCount,
	"usageMetadata.toolUsePromptTokenCount": toolInputCount,
	"usageMetadata.candidatesTokenCount":    outputCount,
	"usageMetadata.thoughtsTokenCount":      thoughtsCount,
	"usageMetadata.totalTokenCount":         totalCount,

	// Ollama.
	"response":          generatedText,
	"thinking":          generatedText,
	"message.content":   generatedText,
	"message.thinking":  generatedText,
	"done":              doneFlag,
	"prompt_eval_count": inputCount,
	"eval_count":        outputCount,

	// Where other servers commonly put their text.
	"text":       generatedText,
	"content":    generatedText,
	"completion": generatedText,
	"token.text": generatedText,
}

// messageTexts are the texts of a chat message, or of its delta in a stream.
var messageTexts = []string{
	"content", "refusal", "reasoning", "reasoning_content", "audio.transcript",
	"function_call.arguments", "tool_calls[].function.arguments",
}

// vendorPlaces has every place that has a role.
var vendorPlaces = func() *place {
	top := &place{}
	for path, role := range otherRoles {
		top.add(path).role = role
	}
	for path, role := range usageCounts {
		top.add("usage." + path).role = role
		top.add("message.usage." + path).role = role
		top.add("response.usage." + path).role = role
	}
	for _, path := range messageTexts {
		top.add("choices[].message." + path).role = generatedText
		top.add("choices[].delta." + path).role = generatedText
	}
	return top
}()

// isWrapped reports whether a count is inside the message or response that an event wraps.
func isWrapped(path string) bool {
	return strings.HasPrefix(path, "message.") || strings.HasPrefix(path, "response.")
}

// eventKind is what the type of an event says about it.
type eventKind struct {
	// wrapsUsage says that the event's message or response has the call's usage.
	wrapsUsage bool
	// isSound says that its delta is not text.
	isSound bool
	// finishes says that the model may have stopped writing, and isLast that no event follows.
	finishes, isLast bool
}

func kindOfEvent(eventType []byte) eventKind {
	switch string(eventType) {
	case "message_start":
		return eventKind{wrapsUsage: true}
	case "message_stop":
		return eventKind{isLast: true}
	case "response.completed", "response.incomplete", "response.failed":
		return eventKind{wrapsUsage: true, isLast: true}
	case "response.output_text.done", "response.function_call_arguments.done", "response.custom_tool_call_input.done":
		return eventKind{finishes: true}
	case "response.audio.delta":
		return eventKind{isSound: true}
	}
	return eventKind{}
}

// CountedBy reports whether any of the paths is where a vendor counts input
// tokens, and whether any is where one counts output tokens. A total is both.
func CountedBy(paths []string) (input, output bool) {
	for _, path := range paths {
		p := vendorPlaces
		for name := range strings.SplitSeq(path, ".") {
			if p != nil {
				p = p.fields[name]
			}
		}
		if p != nil {
			input = input || p.role == inputCount || p.role == totalCount
			output = output || p.role == outputCount || p.role == totalCount
		}
	}
	return input, output
}
