package meter

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// DefaultOutputLimit stands for the output limit of a request that sets none.
const DefaultOutputLimit = 1024

// What a reserve assumes where a request does not say.
const (
	// longestOutput is taken for the most tokens that a model writes in one answer.
	longestOutput = 128 << 10
	// reasoningOutputLimit replaces DefaultOutputLimit for a model that is asked to think.
	reasoningOutputLimit = 4096
	// templateTokens is what a server wraps a conversation in. It is the least margin on its input.
	templateTokens = 80
	// imageTokens is a square image of high quality.
	imageTokens = 4160
	// audioBytesPerSecond is speech at 32 kbit/s, less than most recordings take.
	audioBytesPerSecond  = 4000
	audioTokensPerSecond = 20
	// charactersPerSecond is the pace of generated speech.
	charactersPerSecond = 14
	// defaultToolUses is how often a model is expected to run one of the vendor's tools.
	defaultToolUses = 3
)

const (
	modelPath         = "model"
	streamPath        = "stream"
	streamOptionsPath = "stream_options"
	includeUsagePath  = "stream_options.include_usage"
	backgroundPath    = "background"
	promptPath        = "prompt"
	formatPath        = "response_format"
	speechPath        = "input"
	speechFormatPath  = "stream_format"
)

var (
	limitPaths   = fromVendors(func(v vendor) []string { return v.outputLimits })
	answersPaths = fromVendors(func(v vendor) []string { return v.answerCounts })
	tierPaths    = fromVendors(func(v vendor) []string { return v.tiers })

	// callPaths are read of every call.
	callPaths = slices.Concat(
		[]string{modelPath, streamPath, includeUsagePath, backgroundPath, promptPath}, limitPaths, answersPaths, tierPaths)
	callFields = fieldTree(callPaths)
)

// Call is a request to a language model.
type Call struct {
	// Work says whether the call can be metered. All but the models is set only if it can.
	Work Work
	// Model is "" if the request names none.
	Model string
	// Fallbacks may answer in Model's place, and Helpers may run besides it, as
	// an advisor does. Neither list has Model, nor a name twice.
	Fallbacks, Helpers []string
	// User is the end user that the request names, or "". It is valid UTF-8 with no
	// control characters, and is cut to 256 bytes.
	User string
	// Tier is the service tier that the request asks for, in lower case, such as
	// "priority", "flex" or "fast". It is "" for the base price.
	Tier string
	// Kinds are the dearer kinds of token that the request asks for: CacheWrite1h,
	// AudioInput, AudioOutput or ImageOutput.
	Kinds []Kind
	// Items has the expected count of each item that the request asks for.
	Items map[Item]int64
	// Implied has those of the items that are billed once even if the answer does not state them.
	Implied []Item
	// InputEstimate is the likely number of input tokens.
	InputEstimate int64
	// MaxInput and MaxOutput are the most tokens that the call is expected to use:
	// its input with a margin, and its output limit for each answer that it asks for.
	MaxInput, MaxOutput int64
	// GuessedOutput is the part of MaxOutput that stands for a limit which the request
	// does not set. OpenOutput is how many tokens more such a call may use.
	GuessedOutput, OpenOutput int64
	// OmitsUsage says that the answer is a stream which reports no usage, unless
	// the request's body gets the UsageEdit.
	OmitsUsage bool
	UsageEdit  UsageEdit
}

// wantedPaths are the fields that are read of a call to the endpoint, besides callPaths.
func (e *endpoint) wantedPaths() []string {
	switch {
	case e.unlessField != "":
		return []string{e.unlessField}
	case e.statingFormats != nil:
		return []string{formatPath}
	case e.output == speechOutput:
		return []string{speechPath, speechFormatPath}
	}
	return nil
}

// work is that of the endpoint, unless the body changes it.
func (r *requestReader) work() (Work, error) {
	_, runsModel := r.found[r.endpoint.unlessField]
	if r.endpoint.work != Metered && !runsModel {
		return r.endpoint.work, nil
	}
	formats := r.endpoint.statingFormats
	if formats != nil && !slices.Contains(formats, r.found[formatPath].text) {
		return NoUsage, nil
	}
	// The image API has a field of this name, with words for values.
	if r.endpoint.output == imageOutput && r.found[backgroundPath].kind == '"' {
		return Metered, nil
	}
	inBackground, err := r.found.boolean(backgroundPath)
	if inBackground {
		return Background, nil
	}
	return Metered, err
}

// readCall reads only the models, unless the request is to be metered.
func (r *requestReader) readCall(model string) (Call, error) {
	signs := readSigns(r.body)
	call := Call{Model: model}
	call.Fallbacks, call.Helpers = signs.modelsBesides(model)
	if signs.err != nil || !r.options.LLM {
		return call, signs.err
	}
	work, err := r.work()
	if err != nil || work != Metered {
		call.Work = work
		return call, err
	}
	streams, err := r.found.boolean(streamPath)
	if err != nil {
		return Call{}, err
	}
	call.OmitsUsage = streams && slices.Contains(r.path.lower, "completions") && r.found[includeUsagePath].kind != 't'
	if call.OmitsUsage {
		call.UsageEdit = usageEditOf(r.body, r.found)
	}
	call.Tier = r.tier()
	call.InputEstimate = signs.input.Tokens()
	r.addOutput(&call, signs)
	call.addSigns(signs)
	margin := call.InputEstimate / 2
	if signs.isChat && r.endpoint.output == textOutput {
		margin = max(margin, templateTokens)
	}
	call.MaxInput = call.InputEstimate + margin + signs.unseenInput
	return call, nil
}

// tier returns the first tier that the body or a header asks for.
func (r *requestReader) tier() string {
	var tier string
	for _, path := range tierPaths {
		// The speech API has a number named speed.
		if r.found[path].kind == '"' && r.endpoint.output != speechOutput {
			tier = cmp.Or(tier, tierNamed(r.found[path].text))
		}
	}
	if r.options.Header != nil {
		for _, name := range tierHeaders {
			tier = cmp.Or(tier, tierNamed(r.options.Header(name)))
		}
	}
	return tier
}

// addOutput adds what the endpoint produces. Where some models are priced by the
// token and others by the piece, it adds both.
func (r *requestReader) addOutput(call *Call, signs *signReader) {
	switch r.endpoint.output {
	case textOutput:
		if len(r.body) > 0 {
			call.MaxOutput = outputLimit(r.body, r.found, signs.defaultOutputLimit())
		}
		if len(r.body) > 0 && r.found.largest(limitPaths) < 1 {
			call.GuessedOutput = call.MaxOutput
			call.OpenOutput = outputLimit(r.body, r.found, longestOutput) - call.MaxOutput
		}
	case rankingOutput:
		call.Items = map[Item]int64{SearchUnit: 1}
	case imageOutput:
		images := int64(min(max(r.found.largest(answersPaths), 1), maxTokens/imageTokens))
		call.Kinds = []Kind{ImageOutput}
		call.Items = map[Item]int64{Image: images}
		call.InputEstimate += r.files.count * attachmentTokens
		call.MaxOutput = images * imageTokens
	case speechOutput:
		characters := int64(utf8.RuneCountInString(r.found[speechPath].text))
		call.Items = map[Item]int64{Character: characters}
		// Only a stream of events states tokens.
		if r.found[speechFormatPath].text == "sse" {
			call.Kinds = []Kind{AudioOutput}
			call.MaxOutput = characters * audioTokensPerSecond / charactersPerSecond
		}
	case transcriptOutput:
		seconds := r.files.bytes/audioBytesPerSecond + 1
		call.Kinds = []Kind{AudioInput}
		call.Items = map[Item]int64{AudioSecond: seconds}
		call.InputEstimate += seconds * audioTokensPerSecond
		call.MaxOutput = seconds * audioTokensPerSecond / 4
	}
}

func (r *signReader) defaultOutputLimit() float64 {
	switch {
	case slices.Contains(r.kinds, ImageOutput):
		return imageTokens
	case r.reasons:
		return reasoningOutputLimit
	}
	return DefaultOutputLimit
}

func (c *Call) addSigns(signs *signReader) {
	if signs.hasImageTool {
		c.MaxOutput += imageTokens
	}
	for _, kind := range signs.kinds {
		c.Kinds = appendNew(c.Kinds, kind)
	}
	for _, item := range signs.items {
		uses := cmp.Or(signs.toolUses, defaultToolUses)
		if item == CodeSession || slices.Contains(signs.implied, item) {
			uses = 1
		}
		c.Items = withItem(c.Items, item, uses)
	}
	c.Implied = signs.implied
	c.User = signs.user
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
		value, present := v[path]
		if !present {
			continue
		}
		// A text that is no number gives 0, and one out of range is infinite.
		number, _ := strconv.ParseFloat(strings.TrimSpace(value.text), 64)
		if number > largest {
			largest = number
		}
	}
	return largest
}

func outputLimit(body []byte, found values, byDefault float64) int64 {
	limit := found.largest(limitPaths)
	if limit < 1 {
		limit = byDefault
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
