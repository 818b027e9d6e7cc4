package meter

import (
	"cmp"
	"slices"
	"strings"
)

// unnamedAdvisor is the model of an advisor that the answer has not yet named.
const unnamedAdvisor = "advisor"

// Usage is what a language model's answer has shown of its cost.
type Usage struct {
	// Model is the model that the answer names as its author, or "".
	Model string
	// Tier is the service tier that the answer says it got, as in Call.Tier.
	// StatesTier tells the base tier from an answer that does not say.
	Tier       string
	StatesTier bool

	stated statement
	// uncounted estimates the tokens of the text that passed after the latest output count.
	uncounted int64
}

func (u *Usage) update(later *statement) {
	u.stated.update(later)
	u.Model = u.stated.model
	u.Tier = cmp.Or(u.stated.tier, u.stated.region)
	u.StatesTier = u.stated.statesTier || u.Tier != ""
}

// addHeaders takes the counts in the headers, unless the body has stated its input and output.
func (u *Usage) addHeaders(headers *statement) {
	isComplete := u.Counted() && u.stated.counts.statesInput() && u.stated.counts.coverOutput()
	if headers.counts.hasTokens() && !isComplete {
		u.stated.counts.update(&headers.counts)
		u.uncounted = 0
	}
	u.update(&statement{tier: cmp.Or(u.stated.tier, headers.tier), statesTier: headers.statesTier})
}

// Found reports whether the answer had any count or any generated text.
func (u *Usage) Found() bool { return u.stated.counts.stated != 0 || u.uncounted > 0 }

// Counted reports whether the answer stated its usage, and no text passed after that.
func (u *Usage) Counted() bool { return u.stated.counts.isUsage() && u.uncounted == 0 }

// Uses returns what the answer stated, with estimates for what it did not. The
// first is that of the model which answered. Any others are runs that the vendor
// bills apart, such as a compaction or an advisor's message.
func (u *Usage) Uses(inputEstimate int64) []Use {
	own := u.ownUse(inputEstimate)
	var others []Use
	for _, p := range u.stated.parts {
		if p.partType == fallbackPart {
			own.Model = p.model
		}
	}
	for _, p := range u.stated.parts {
		// A model that declines is billed only if it had begun to write.
		declined := p.partType == turnPart && own.Model != "" && p.model != own.Model && p.counts.value[outputCount] > 0
		if p.partType == extraPart || declined {
			others = append(others, Use{Model: p.model, Tokens: p.counts.byKind(0, Output)})
		}
	}
	advice := u.stated.counts.value[advisorCalls]
	if advice > 0 && len(u.stated.parts) == 0 {
		// The stream was cut before it stated the advisor's use. Each time, it read the whole conversation.
		others = append(others, Use{Model: unnamedAdvisor, Tokens: Counts{Input: min(own.Tokens.Input(), maxTokens/advice) * advice}})
	}
	drawn := u.imageToolUse()
	if drawn.Tokens != (Counts{}) || drawn.Items != nil {
		others = append(others, drawn)
	}
	return append([]Use{own}, others...)
}

func (u *Usage) ownUse(inputEstimate int64) Use {
	counts := &u.stated.counts
	outputKind := Output
	switch {
	case u.stated.inputOnly && counts.has(totalCount):
		inputEstimate = counts.value[totalCount]
	case u.stated.isSound:
		outputKind = AudioOutput
	case counts.has(imageCount):
		outputKind = ImageOutput
	}
	use := Use{Tokens: counts.byKind(inputEstimate, outputKind)}
	use.Tokens[Output] += u.uncounted

	use.Items = withItem(use.Items, WebSearch, u.searches())
	use.Items = withItem(use.Items, FileSearch, counts.value[fileSearchCalls])
	use.Items = withItem(use.Items, CodeSession, min(counts.value[codeCalls], 1))
	use.Items = withItem(use.Items, SearchUnit, counts.value[searchUnitCount])
	if counts.isByThePiece() {
		use.Items = withItem(use.Items, Image, counts.value[imageCount])
		use.Items = withItem(use.Items, AudioSecond, counts.value[secondsCount])
	}
	return use
}

func (u *Usage) searches() int64 {
	counts := &u.stated.counts
	searches := counts.value[searchCalls]
	if counts.has(searchCount) {
		searches = counts.value[searchCount]
	}
	if slices.ContainsFunc(billsOneSearch, func(start string) bool { return strings.HasPrefix(u.Model, start) }) {
		return min(searches, 1)
	}
	return searches
}

// imageToolUse is the tokens of the image tool's model, or else the images that it drew.
func (u *Usage) imageToolUse() Use {
	use := Use{Model: cmp.Or(u.stated.imageModel, defaultImageModel)}
	for _, p := range u.stated.parts {
		if p.partType == imageToolPart {
			use.Tokens = p.counts.byKind(0, ImageOutput)
		}
	}
	images := u.stated.counts.value[imageToolCalls]
	switch {
	case use.Tokens != Counts{}:
	case u.Counted():
		use.Items = withItem(nil, Image, images)
	default:
		use.Tokens[ImageOutput] = images * imageTokens
	}
	return use
}
