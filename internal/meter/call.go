package meter

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// DefaultOutputLimit stands for the output limit of a request that sets none.
const DefaultOutputLimit = 1024

// maxModel is the length of the longest model name, in bytes.
const maxModel = 256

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

var (
	callFields  = fieldTree(callPaths)
	usageFields = fieldTree([]string{includeUsagePath})
)

// Call is a request to a language model.
type Call struct {
	// Model is "" if the request names none.
	Model string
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
	}
	if len(body) > 0 && !generatesNothing(path) {
		call.Reserve.Output = outputLimit(body, found)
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
	if prompt := found[promptPath]; prompt.kind == '[' {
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

// pathOf returns the decoded path of a target.
func pathOf(target string) string {
	path, _, _ := strings.Cut(target, "?")
	if decoded, err := url.PathUnescape(path); err == nil {
		return decoded
	}
	return path
}

// readModel returns the one model that a request names, or "". APIs differ in
// whether the path, the query or the body wins, so all of them must agree.
func readModel(found values, target string) (string, error) {
	inBody := found[modelPath]
	if inBody.isContainer() {
		return "", errors.New(`"model" in the body must be a string`)
	}
	model := inBody.text
	for _, inPath := range modelsInPath(pathOf(target)) {
		if model != "" && model != inPath && model != "models/"+inPath {
			return "", errors.New("the path and the body name different models")
		}
		model = inPath
	}
	_, query, _ := strings.Cut(target, "?")
	parameters, _ := url.ParseQuery(query) // It returns those that it can read.
	for _, inQuery := range parameters[modelPath] {
		if inQuery != model {
			return "", errors.New("the query names a model that the body does not")
		}
	}
	isOdd := func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
	if len(model) > maxModel || strings.ContainsFunc(model, isOdd) || strings.TrimSpace(model) != model {
		return "", fmt.Errorf("a model's name must be at most %d printable characters, with no space around it", maxModel)
	}
	return model, nil
}

// modelsInPath finds Gemini's /models/NAME:method, and Azure's /deployments/NAME/.
func modelsInPath(path string) []string {
	var models []string
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	segments = slices.DeleteFunc(segments, func(segment string) bool { return segment == "." })
	for i := 1; i < len(segments); i++ {
		collection := strings.ToLower(segments[i-1])
		colon := strings.LastIndexByte(segments[i], ':')
		switch {
		case collection == "models" && colon > 0:
			models = append(models, segments[i][:colon])
		case collection == "deployments" && i > 1 && strings.EqualFold(segments[i-2], "openai"):
			models = append(models, segments[i])
		}
	}
	return models
}

// AskForUsage returns a copy of a body whose Call.OmitsUsage is set, in which
// stream_options.include_usage is true. All other bytes stay as they are.
func AskForUsage(body []byte) ([]byte, error) {
	found, err := findValues(body, usageFields)
	if err != nil {
		return nil, err
	}
	options, hasOptions := found[streamOptionsPath]
	include, hasInclude := found[includeUsagePath]
	switch {
	case hasInclude:
		return slices.Concat(body[:include.start], []byte("true"), body[include.end:]), nil
	case options.kind == '{':
		return addField(body, options.start, `"include_usage":true`), nil
	case hasOptions:
		return slices.Concat(body[:options.start], []byte(`{"include_usage":true}`), body[options.end:]), nil
	}
	return addField(body, bytes.IndexByte(body, '{'), `"stream_options":{"include_usage":true}`), nil
}

// addField puts a field first in the object that starts at an offset.
func addField(body []byte, object int, field string) []byte {
	rest := body[object+1:]
	if bytes.TrimSpace(rest)[0] != '}' {
		field += ","
	}
	return slices.Concat(body[:object+1], []byte(field), rest)
}
