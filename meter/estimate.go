package meter

import (
	"bytes"
	"slices"
)

// weight estimates what a text costs a language model, in sixteenths of a token.
type weight int64

const oneToken weight = 16

func (w weight) tokens() int64 { return int64((w + oneToken - 1) / oneToken) }

// byteWeights has the weight of each byte of UTF-8. English prose comes to a
// token for every four bytes; digits, punctuation and other scripts cost more.
var byteWeights = func() (weights [256]uint8) {
	for c := range weights {
		switch {
		case 'a' <= c && c <= 'z':
			weights[c] = 4
		case c == ' ':
			weights[c] = 3
		case 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
			weights[c] = 7
		case c < 0x80:
			weights[c] = 10
		case c < 0xc0: // A later byte of a character.
			weights[c] = 1
		case c < 0xe0: // Greek, Cyrillic, Arabic, and Latin letters with accents.
			weights[c] = 7
		case c < 0xf0: // Chinese, Japanese, Korean and Indic scripts.
			weights[c] = 14
		default: // Emoji.
			weights[c] = 29
		}
	}
	return weights
}()

// An image, a sound or a file is not billed as text. It counts as a large image
// does, and a little more for its size.
const (
	attachmentTokens        = 1600
	attachmentBytesPerToken = 256
)

// sealedBytesPerToken is for earlier reasoning, which a client sends back encrypted and in base64.
const sealedBytesPerToken = 6

// InputCounter estimates the input tokens of a JSON request as it passes, in
// constant memory. The zero value is ready for use.
type InputCounter struct {
	scanner scanner
	depth   int
	total   weight
	// notJSON says that the body is something else, such as a file, and is not counted.
	notJSON bool
	// textOnlyDepth is the depth of the open field that holds no attachments, or 0.
	textOnlyDepth int
	// minAttachment is the length from which a value of the current field is an
	// attachment; 0 if the field holds none.
	minAttachment int64
	// isSealed says that the current field holds reasoning that only the vendor can read.
	isSealed bool
}

// Add counts the next part of the body.
func (c *InputCounter) Add(part []byte) {
	if !c.notJSON {
		c.scanner.scan(part, c)
	}
}

// Tokens is the estimate so far.
func (c *InputCounter) Tokens() int64 { return c.total.tokens() }

// readToken counts every string. It also counts names and numbers below the top
// level: there they are a tool's schema, a message's framing, or token ids.
func (c *InputCounter) readToken(t *token) {
	if c.notJSON || c.depth == 0 && !mayStartJSON(t) {
		c.notJSON = true
		return
	}
	switch t.kind {
	case objectStart, arrayStart:
		c.depth++
	case containerEnd:
		c.depth--
		c.minAttachment = 0
		c.isSealed = false
	case fieldName:
		c.startField(t.head)
		if c.depth > 1 {
			c.total += max(t.weight, oneToken)
		}
	case literalValue:
		if c.depth > 1 {
			c.total += oneToken
		}
	case stringValue:
		switch {
		case c.minAttachment > 0 && t.length >= c.minAttachment && !t.hasSpace:
			c.total += weight(attachmentTokens+t.length/attachmentBytesPerToken) * oneToken
		case c.isSealed && !t.hasSpace:
			c.total += weight(t.length/sealedBytesPerToken) * oneToken
		default:
			c.total += max(t.weight, oneToken)
		}
	}
}

func mayStartJSON(t *token) bool {
	isMark := t.kind == literalValue && bytes.Equal(t.head, byteOrderMark)
	return t.kind == objectStart || t.kind == arrayStart || isMark
}

func (c *InputCounter) startField(name []byte) {
	if c.depth <= c.textOnlyDepth {
		c.textOnlyDepth = 0
	}
	if c.textOnlyDepth == 0 && holdsOnlyText(name, c.depth) {
		c.textOnlyDepth = c.depth
	}
	c.minAttachment = 0
	c.isSealed = c.textOnlyDepth == 0 && slices.Contains(sealedFields, string(name))
	if c.textOnlyDepth == 0 {
		c.minAttachment = minAttachment(name)
	}
}

// holdsOnlyText reports whether a model reads all of a field as text. Such are a
// tool's schema and arguments, where a client may well name a field "url" or "data".
func holdsOnlyText(field []byte, depth int) bool {
	if depth == 1 {
		return !slices.Contains(conversationFields, string(field))
	}
	return slices.Contains(toolFields, string(field))
}

var (
	conversationFields = []string{"messages", "input", "content", "contents", "images", "requests"}
	toolFields         = []string{"tools", "parameters", "arguments", "args", "input", "response"}
	sealedFields       = []string{"signature", "thoughtSignature", "thought_signature", "encrypted_content"}
)

func minAttachment(field []byte) int64 {
	switch string(field) {
	case "url", "image_url", "file_url", "file_id", "fileUri", "file_uri", "uri":
		return 1
	case "data", "file_data", "images", "bytes":
		return 64
	}
	return 0
}
