package meter

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// DefaultOutputLimit stands for the output limit of a request that sets none.
const DefaultOutputLimit = 1024

const (
	modelPath         = "model"
	streamPath        = "stream"
	streamOptionsPath = "stream_options"
	includeUsagePath  = "stream_options.include_usage"
	backgroundPath    = "background"
	promptPath        = "prompt"
)

// limitPaths bound the tokens of one answer. Gemini takes each name in two spellings.
var limitPaths = []string{
	"max_tokens", "max_completion_tokens", "max_output_tokens", "options.num_predict",
	"generationConfig.maxOutputTokens", "generationConfig.max_output_tokens",
	"generation_config.maxOutputTokens", "generation_config.max_output_tokens",
}

// answersPaths ask for several answers.
var answersPaths = []string{
	"n", "best_of",
	"generationConfig.candidateCount", "generationConfig.candidate_count",
	"generation_config.candidateCount", "generation_config.candidate_count",
}

var callPaths = slices.Concat(
	[]string{modelPath, streamPath, includeUsagePath, backgroundPath, promptPath}, limitPaths, answersPaths)

var callFields = fieldTree(callPaths)

// storedAnswerPath is where OpenAI keeps the answer to an earlier call. It has
// none of the characters at which an API might cut a path short.
var storedAnswerPath = regexp.MustCompile(`^[\w./-]*/(responses/resp_|completions/chatcmpl-)[\w-]+(/cancel)?$`)

// Call is a request to a language model.
type Call struct {
	// Work says whether the call can be metered. All but Model is set only if it can.
	Work Work
	// Model is "" if the request names none.
	Model string
	// Fallbacks may answer in Model's place, and Helpers may run besides it, as
	// an advisor does. Neither list has Model, nor a name twice.
	Fallbacks, Helpers []string
	// Tier is the service tier that the request asks for, in lower case, such as
	// "priority", "flex" or "fast". It is "" for the base price.
	Tier string
	// Kinds are the dearer kinds of token that the request asks for: CacheWrite1h,
	// AudioInput, AudioOutput or ImageOutput.
	Kinds []Kind
	// Items has the expected count of each item that the request asks for.
	Items map[Item]int64
	// MaxInput and MaxOutput are the most tokens that the call is expected to use:
	// its input with a margin, and its output limit for each answer that it asks for.
	MaxInput, MaxOutput int64
	// InputEstimate is the likely number of input tokens.
	InputEstimate int64
	// Reserve is the most that the call is expected to use: its input, with a
	// margin, and its output limit for each answer that it asks for.
	Reserve Tokens
	// OmitsUsage says that the answer is a stream which reports no usage, unless
	// the request passes through AskForUsage.
	OmitsUsage bool
	// Background says that the work goes on after the response has ended.
	Background bool
	// RepeatsUsage says that the request fetches or cancels a stored answer. No
	// model runs, and the usage in the response is that of an earlier call.
	RepeatsUsage bool
}

func readCall(body []byte, found values, target string) (Call, error) {
	streams, err := found.boolean(streamPath)
	if err != nil {
		return Call{}, err
	}
	background, err := found.boolean(backgroundPath)
	if err != nil {
		// The image API has a field of this name, with words for values.
		background = !strings.Contains(pathOf(target), "/images/")
	}
	var input InputCounter
	input.Add(body)
	estimate := input.Tokens()

	path := strings.ToLower(pathOf(target))
	call := Call{
		InputEstimate: estimate,
		Reserve:       Tokens{Input: estimate + estimate/2},
		OmitsUsage:    streams && strings.Contains(path, "/completions") && found[includeUsagePath].kind != 't',
		Background:    background,
		RepeatsUsage:  len(body) == 0 && storedAnswerPath.MatchString(path),
	}
	if len(body) > 0 && !generatesNothing(path) {
		call.Reserve.Output = outputLimit(body, found)
	}
	call.MaxInput, call.MaxOutput = call.Reserve.Input, call.Reserve.Output
	switch {
	case call.Background:
		call.Work = Background
	case call.RepeatsUsage:
		call.Work = Free
	}
	return call, nil
}

// boolean refuses "true" and 1, which some APIs take for true and others do not.
func (v values) boolean(path string) (bool, error) {
	value, present := v[path]
	if present && !value.isNull() && value.kind != 't' && value.kind != 'f' {
		return false, fmt.Errorf("%q in the body must be true or false", path)
	}
	return value.kind == 't', nil
}

// largest returns the largest number at any of the paths, or 0. Some APIs take
// a string of digits for a number.
func (v values) largest(paths []string) float64 {
	var largest float64
	for _, path := range paths {
		// A text that is no number gives 0, and one out of range is infinite.
		number, _ := strconv.ParseFloat(strings.TrimSpace(v[path].text), 64)
		if number > largest {
			largest = number
		}
	}
	return largest
}

func outputLimit(body []byte, found values) int64 {
	limit := found.largest(limitPaths)
	if limit < 1 {
		limit = DefaultOutputLimit
	}
	answers := max(found.largest(answersPaths), 1)
	prompts := 1
	prompt := found[promptPath]
	if prompt.kind == '[' {
		prompts = max(countPrompts(body[prompt.start:prompt.end]), 1)
	}
	return int64(min(limit*answers*float64(prompts), maxTokens))
}

// countPrompts counts a batch of prompts. Numbers are the tokens of a single one.
func countPrompts(list []byte) int {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(list), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	prompts := 0
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		if decoder.PeekKind() != '0' {
			prompts++
		}
		err = decoder.SkipValue()
	}
	return prompts
}

// generatesNothing reports whether a path, in lower case, is for embedding or counting a text.
func generatesNothing(path string) bool {
	operation := path[strings.LastIndexAny(path, "/:")+1:]
	switch operation {
	case "embeddings", "embed", "embedcontent", "batchembedcontents", "count_tokens", "counttokens", "input_tokens":
		// An API would cut the path at these, and run what stands before.
		return !strings.ContainsAny(path, ";#?")
	}
	return false
}
