package meter

import (
	"maps"
	"strings"
)

// role is what a value in a language model's answer means. The zero role means nothing.
type role uint8

// The counts of tokens. A vendor reports some of them.
const (
	inputCount role = iota + 1
	// These are part of the input. Audio and images include those that were cached,
	// and writtenLongCount is part of what was written.
	cachedCount
	writtenCount
	writtenLongCount
	audioInputCount
	imageInputCount
	cachedAudioCount
	cachedImageCount
	// These three are input beside inputCount.
	cacheReadCount
	cacheWriteCount
	toolInputCount
	// These two are the input that Cohere bills, which leaves out what was cached.
	billedInputCount
	billedImageCount
	outputCount
	// These two are part of outputCount.
	audioOutputCount
	imageOutputCount
	// thoughtsCount is output beside outputCount.
	thoughtsCount
	totalCount

	// The counts that some models are billed by in place of tokens.
	secondsCount
	imageCount
	searchUnitCount

	// searchCount is the searches that the vendor bills. The rest count the calls
	// of a tool that the answer shows.
	searchCount
	searchCalls
	fileSearchCalls
	codeCalls
	advisorCalls
	imageToolCalls

	// What else an answer states of its cost.
	modelName
	imageModelName
	tierName
	// regionName counts as the tier of an answer that has no other.
	regionName
	// inputOnly marks an answer that has no output tokens, so that its total is its input.
	inputOnly
	partStart
	iterationType
	// These three are an entry of a breakdown, and its fields.
	entryStart
	entryLabel
	entryAmount
	// tallied is a value that has tallies.
	tallied

	// How the answer goes on.
	generatedText
	// finishReason is not null once the model has stopped writing.
	finishReason
	// doneFlag is true on the last line of Ollama's answer.
	doneFlag
	eventType
	// choiceList has each choice of OpenAI's chat and completions.
	choiceList
	choice
	// failure is an object or a text where the API reports an error in the body.
	failure
)

const lastCount = imageToolCalls

func (r role) isCount() bool  { return inputCount <= r && r <= lastCount }
func (r role) isStated() bool { return inputCount <= r && r <= tallied }

// breakdown is a list of entries that each have a label and an amount, such as
// {"modality": "AUDIO", "tokenCount": 5}.
type breakdown struct {
	path, label, amount string
	// roles has the count to which each label adds, by the label in lower case.
	roles map[string]role
}

// tally changes a count each time that an answer has a value at a path.
type tally struct {
	path, value string
	role        role
	change      int64
}

// anyValue, as a tally's value, is any text but an empty one.
const anyValue = "*"

// event is what the type of an event says about it.
type event struct {
	// wrapsAnswer says that what its wrapper states is the call's usage.
	wrapsAnswer bool
	// isSound says that its delta or its output is not text.
	isSound bool
	// finishes says that the model may have stopped writing, and isLast that no event follows.
	finishes, isLast bool
	fails            bool
	// adds is a count that the event raises by one, until a later event states it.
	adds role
}

// answerField is what a place in an answer means.
type answerField struct {
	role role
	// isWrapped says that it is inside a wrapper, and inPart that it describes the latest part.
	isWrapped, inPart bool
	// isRepeated says that it is a count in a list, whose items add up.
	isRepeated bool
	// These go with the roles partStart, entryLabel and tallied.
	partType partType
	labels   map[string]role
	tallies  []tally
}

// answerFields has the fields of all vendors' answers, by path.
func answerFields() map[string]answerField {
	fields := map[string]answerField{}
	usageFields := map[string]role{}
	for _, v := range vendors {
		maps.Copy(usageFields, v.usageFields)
	}
	for _, v := range vendors {
		for path, role := range v.fields {
			fields[path] = answerField{role: role, inPart: role == iterationType, isRepeated: strings.Contains(path, "[]")}
		}
		for _, object := range v.usageObjects {
			for path, role := range usageFields {
				fields[object+"."+path] = answerField{role: role}
			}
		}
		for object, partType := range v.parts {
			fields[object] = answerField{role: partStart, partType: partType}
			fields[object+".model"] = answerField{role: modelName, inPart: true}
			for path, role := range usageFields {
				fields[object+"."+path] = answerField{role: role, inPart: true}
			}
		}
		for _, b := range v.breakdowns {
			fields[b.path] = answerField{role: entryStart}
			fields[b.path+"."+b.label] = answerField{role: entryLabel, labels: b.roles}
			fields[b.path+"."+b.amount] = answerField{role: entryAmount}
		}
		for _, t := range v.tallies {
			fields[t.path] = answerField{role: tallied, tallies: append(fields[t.path].tallies, t)}
		}
	}
	return fields
}

// vendorPlaces has every place that has a role.
var vendorPlaces = func() *place {
	top := &place{}
	for path, field := range answerFields() {
		top.add(path).answerField = field
		field.isWrapped = true
		for _, v := range vendors {
			if v.wrapper != "" && field.role.isStated() {
				top.add(v.wrapper + "." + path).answerField = field
			}
		}
	}
	return top
}()

var eventTypes = func() map[string]event {
	all := map[string]event{}
	for _, v := range vendors {
		maps.Copy(all, v.events)
	}
	return all
}()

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
		if p != nil && !p.inPart {
			input = input || p.role == inputCount || p.role == billedInputCount || p.role == totalCount
			output = output || p.role == outputCount || p.role == totalCount
		}
	}
	return input, output
}
