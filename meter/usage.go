package meter

import (
	"math"
	"strconv"
)

// counts has the latest value of each count that an answer has stated.
type counts struct {
	value  [totalCount + 1]int64
	stated [totalCount + 1]bool
}

// set ignores a text that is not a count, such as null.
func (c *counts) set(r role, text []byte) {
	number, err := strconv.ParseFloat(string(text), 64)
	if err == nil && number >= 0 {
		c.value[r] = int64(min(math.Ceil(number), maxTokens))
		c.stated[r] = true
	}
}

// update takes the counts of a later event. Vendors' counts are cumulative, so
// they replace the earlier ones.
func (c *counts) update(later *counts) {
	for r, stated := range later.stated {
		if stated {
			c.value[r] = later.value[r]
			c.stated[r] = true
		}
	}
}

func (c *counts) isEmpty() bool { return c.stated == counts{}.stated }

func (c *counts) input() int64 {
	// Some gateways add Anthropic's cache counts to OpenAI's, where the input
	// already includes them. The total tells.
	if c.stated[totalCount] && c.value[totalCount] == c.value[inputCount]+c.value[outputCount] {
		return c.value[inputCount]
	}
	return c.value[inputCount] + c.value[cacheReadCount] + c.value[cacheWriteCount] + c.value[toolInputCount]
}

// coverOutput reports whether the counts account for the text that has passed.
// Until its last event, Gemini may state a total that is only the input.
func (c *counts) coverOutput() bool {
	return c.value[outputCount] > 0 || c.value[totalCount] > c.input()
}

// Usage is what a language model's answer has shown of its cost.
type Usage struct {
	// Model is the model that the answer names as its author, or "".
	Model string
	// Tier is the service tier that the answer says it got, as in Call.Tier.
	// StatesTier tells the base tier from an answer that does not say.
	Tier       string
	StatesTier bool

	counts counts
	// uncounted estimates the tokens of the text that passed after the latest output count.
	uncounted int64
}

// Found reports whether the answer had any count or any generated text.
func (u *Usage) Found() bool { return !u.counts.isEmpty() || u.uncounted > 0 }

// Counted reports whether the answer stated counts, and no text passed after them.
func (u *Usage) Counted() bool { return !u.counts.isEmpty() && u.uncounted == 0 }

// Tokens returns the counts that the answer stated, with estimates for those
// that it did not.
func (u *Usage) Tokens(inputEstimate int64) Tokens {
	c := &u.counts
	output := c.value[outputCount] + c.value[thoughtsCount]
	input := c.input()
	switch {
	case c.stated[inputCount]:
	case c.stated[totalCount] && c.stated[outputCount]:
		input = max(c.value[totalCount]-output, 0)
	case c.stated[totalCount]:
		input = min(c.value[totalCount], inputEstimate)
	default:
		input = inputEstimate
	}
	// Some servers count reasoning only in the total.
	output = max(output, c.value[totalCount]-input)
	cached := min(max(c.value[cachedCount], c.value[cacheReadCount]), input)
	written := min(max(c.value[writtenCount], c.value[cacheWriteCount]), input-cached)
	return Tokens{Input: input, CachedInput: cached, CacheWrite: written, Output: output + u.uncounted}
}

// Uses returns what the answer stated, with estimates for what it did not. The
// first is always that of the model which the call went to.
func (u *Usage) Uses(inputEstimate int64) []Use {
	t := u.Tokens(inputEstimate)
	plain := t.Input - t.CachedInput - t.CacheWrite
	return []Use{{Tokens: Counts{Input: plain, CachedInput: t.CachedInput, CacheWrite: t.CacheWrite, Output: t.Output}}}
}
