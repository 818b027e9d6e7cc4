package meter

// Kind is a kind of token that may have a price of its own.
type Kind uint8

// The kinds. Each token is of exactly one.
const (
	// Input is all input that is of no other kind.
	Input Kind = iota
	// CachedInput was read from the vendor's cache.
	CachedInput
	// CacheWrite was written to the cache for some minutes.
	CacheWrite
	// CacheWrite1h was written to the cache for an hour or more.
	CacheWrite1h
	AudioInput
	CachedAudioInput
	ImageInput
	// Output is all output that is of no other kind, and includes reasoning.
	Output
	AudioOutput
	ImageOutput

	// KindCount is the number of kinds, so that one may range over them.
	KindCount
)

var kindNames = [KindCount]string{
	Input:            "input",
	CachedInput:      "cached_input",
	CacheWrite:       "cache_write",
	CacheWrite1h:     "cache_write_1h",
	AudioInput:       "audio_input",
	CachedAudioInput: "cached_audio_input",
	ImageInput:       "image_input",
	Output:           "output",
	AudioOutput:      "audio_output",
	ImageOutput:      "image_output",
}

// String is the kind's name in a price list.
func (k Kind) String() string { return kindNames[k] }

// Counts has a number of tokens for each kind.
type Counts [KindCount]int64

// Input is the sum of all kinds of input.
func (c Counts) Input() int64 { return sum(c[:Output]) }

// Output is the sum of all kinds of output.
func (c Counts) Output() int64 { return sum(c[Output:]) }

func sum(counts []int64) int64 {
	var total int64
	for _, count := range counts {
		total += count
	}
	return total
}

// Item is something other than a token that vendors charge for by the piece.
// Its value is its name under "each" in a price list.
type Item string

// The items.
const (
	WebSearch  Item = "web_search"
	FileSearch Item = "file_search"
	// CodeSession is a container in which the vendor runs the model's code.
	CodeSession Item = "code_session"
	// Image is a generated image for which the vendor states no tokens.
	Image Item = "image"
	// AudioSecond is a second of transcribed sound for which the vendor states no tokens.
	AudioSecond Item = "audio_second"
	// Character is a character of a text that is turned into speech.
	Character Item = "character"
	// SearchUnit is Cohere's unit of reranking: a query with up to 100 documents.
	SearchUnit Item = "search_unit"
)

// Items lists every item.
var Items = []Item{WebSearch, FileSearch, CodeSession, Image, AudioSecond, Character, SearchUnit}

// Use is what one model used in a call.
type Use struct {
	// Model is "" for the model that the call went to. It is set for another that
	// the vendor ran besides, such as an advisor.
	Model  string
	Tokens Counts
	// Items has no count of 0, and is nil if there are none.
	Items map[Item]int64
}

// withItem sets an item's count, unless that is 0, in a map that may be nil.
func withItem(items map[Item]int64, item Item, count int64) map[Item]int64 {
	if count <= 0 {
		return items
	}
	if items == nil {
		items = map[Item]int64{}
	}
	items[item] = count
	return items
}
