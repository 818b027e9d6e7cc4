package meter

import (
	"math"
	"math/bits"
	"strconv"
)

// statedCounts has the latest value of each count that an answer has stated.
type statedCounts struct {
	value [lastCount + 1]int64
	// stated has a bit for each role.
	stated uint32
}

// parseCount reports false for a text that is not a count, such as null.
func parseCount(text []byte) (int64, bool) {
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(number >= 0) {
		return 0, false
	}
	return int64(min(math.Ceil(number), maxTokens)), true
}

func (c *statedCounts) has(r role) bool { return c.stated&(1<<r) != 0 }

func (c *statedCounts) set(r role, count int64) {
	c.value[r] = min(count, maxTokens)
	c.stated |= 1 << r
}

func (c *statedCounts) add(r role, count int64) { c.set(r, c.value[r]+count) }

// update takes the counts of a later event. Vendors' counts are cumulative, so
// they replace the earlier ones.
func (c *statedCounts) update(later *statedCounts) {
	if later.has(totalCount) && later.has(inputCount) && later.coverOutput() {
		// Gemini leaves out a count that has gone back to 0.
		c.value[outputCount], c.value[thoughtsCount] = 0, 0
	}
	for rest := later.stated; rest != 0; rest &= rest - 1 {
		r := role(bits.TrailingZeros32(rest))
		c.set(r, later.value[r])
	}
}

func (c *statedCounts) hasTokens() bool { return c.stated&(1<<(totalCount+1)-1) != 0 }

// isByThePiece reports whether the answer states something else in place of tokens.
func (c *statedCounts) isByThePiece() bool {
	return !c.hasTokens() && (c.has(secondsCount) || c.has(imageCount) || c.has(searchUnitCount))
}

// isUsage reports whether the counts say more than which tools ran.
func (c *statedCounts) isUsage() bool { return c.hasTokens() || c.isByThePiece() }

func (c *statedCounts) statesInput() bool {
	return c.has(inputCount) || c.has(billedInputCount) || c.has(billedImageCount)
}

func (c *statedCounts) input() int64 {
	v := &c.value
	switch {
	case c.has(billedInputCount) || c.has(billedImageCount):
		return v[billedInputCount] + v[billedImageCount]
	case c.has(totalCount) && v[totalCount] == v[inputCount]+v[outputCount]:
		// Some gateways add Anthropic's cache counts to OpenAI's, where the input
		// already includes them. The total tells.
		return v[inputCount]
	}
	return v[inputCount] + v[cacheReadCount] + v[cacheWriteCount] + v[toolInputCount]
}

// coverOutput reports whether the counts account for the text that has passed.
// Until its last event, Gemini may state a total that is only the input.
func (c *statedCounts) coverOutput() bool {
	return c.value[outputCount] > 0 || c.value[totalCount] > c.input() || c.isByThePiece()
}

// totals returns all input and all output. The estimate stands for input that is not stated.
func (c *statedCounts) totals(inputEstimate int64) (input, output int64) {
	total := c.value[totalCount]
	output = c.value[outputCount] + c.value[thoughtsCount]
	switch {
	case c.statesInput():
		input = c.input()
	case c.has(totalCount) && c.has(outputCount):
		input = max(total-output, 0)
	case c.has(totalCount):
		input = min(total, inputEstimate)
	case !c.isByThePiece():
		input = inputEstimate
	}
	// Some servers count reasoning only in the total.
	return input, max(output, total-input)
}

// byKind sorts the tokens into kinds. Output that the answer does not break down is of the given kind.
func (c *statedCounts) byKind(inputEstimate int64, outputKind Kind) Counts {
	v := &c.value
	var tokens Counts
	tokens[Input], tokens[Output] = c.totals(inputEstimate)
	// move takes no more than there is, so that the kinds add up to the totals.
	move := func(from, to Kind, count int64) {
		count = min(max(count, 0), tokens[from])
		tokens[from] -= count
		tokens[to] += count
	}
	if !c.has(billedInputCount) {
		move(Input, CachedInput, max(v[cachedCount], v[cacheReadCount]))
	}
	move(CachedInput, CachedAudioInput, v[cachedAudioCount])
	move(Input, CacheWrite, max(v[writtenCount], v[cacheWriteCount]))
	move(CacheWrite, CacheWrite1h, v[writtenLongCount])
	move(Input, AudioInput, v[audioInputCount]-v[cachedAudioCount])
	move(Input, ImageInput, v[imageInputCount]-v[cachedImageCount]+v[billedImageCount])
	move(Output, AudioOutput, v[audioOutputCount])
	move(Output, ImageOutput, v[imageOutputCount])
	if !c.has(audioOutputCount) && !c.has(imageOutputCount) {
		move(Output, outputKind, tokens[Output])
	}
	return tokens
}
