package meter

import (
	"bytes"
	"unicode/utf8"
)

// maxHead is how much of a string or literal a scanner keeps, in bytes.
const maxHead = 256

type tokenKind uint8

const (
	objectStart tokenKind = iota
	arrayStart
	// containerEnd ends an object or an array.
	containerEnd
	fieldName
	stringValue
	// literalValue is any unquoted word: a number, true, null, NaN and so on.
	literalValue
)

// token is one piece of JSON. It is valid only during the call that receives it.
type token struct {
	kind tokenKind
	// head is the start of a name, string or literal, with escapes decoded.
	head []byte
	// length is the whole length of a string in bytes, and weight estimates its
	// cost to a language model.
	length   int64
	weight   weight
	hasSpace bool
}

func (t *token) isScalar() bool { return t.kind == stringValue || t.kind == literalValue }
func (t *token) isNull() bool   { return t.kind == literalValue && string(t.head) == "null" }

type tokenReader interface {
	readToken(*token)
}

type scanState uint8

const (
	betweenTokens scanState = iota
	inLiteral
	inString
	afterBackslash
	inUnicodeEscape
	// afterString waits for the next character, as a colon makes the string a name.
	afterString
)

// scanner splits JSON into tokens as it arrives, in constant memory. It checks
// nothing, so no input makes it fail. On valid JSON it agrees with any parser.
type scanner struct {
	state scanState
	token token
	// escaped is the value of a \u escape so far, of which digits have been read.
	escaped rune
	digits  int
}

// reset drops a token that is unfinished.
func (s *scanner) reset() { s.state = betweenTokens }

// scan passes each token that the data completes to the reader.
func (s *scanner) scan(data []byte, reader tokenReader) {
	for len(data) > 0 {
		switch s.state {
		case betweenTokens:
			data = s.startToken(data, reader)
		case inLiteral:
			data = s.continueLiteral(data, reader)
		case inString:
			data = s.continueString(data, reader)
		case afterBackslash:
			data = s.startEscape(data)
		case inUnicodeEscape:
			data = s.continueEscape(data)
		case afterString:
			data = s.endString(data, reader)
		}
	}
}

// Each of the methods below that returns bytes returns those which it has not used.

func (s *scanner) startToken(data []byte, reader tokenReader) []byte {
	for i, c := range data {
		switch c {
		case '"':
			s.begin(inString)
			return s.continueString(data[i+1:], reader)
		case ' ', '\t', '\r', '\n', ',', ':':
		case '{':
			s.emit(objectStart, reader)
		case '[':
			s.emit(arrayStart, reader)
		case '}', ']':
			s.emit(containerEnd, reader)
		default:
			s.begin(inLiteral)
			return data[i:]
		}
	}
	return nil
}

// begin starts a string or a literal.
func (s *scanner) begin(state scanState) {
	s.state = state
	s.token.head = s.token.head[:0]
	s.token.length = 0
	s.token.weight = 0
	s.token.hasSpace = false
}

func (s *scanner) emit(kind tokenKind, reader tokenReader) {
	s.token.kind = kind
	s.state = betweenTokens
	reader.readToken(&s.token)
}

func (s *scanner) continueLiteral(data []byte, reader tokenReader) []byte {
	for i, c := range data {
		switch c {
		case ' ', '\t', '\r', '\n', ',', ':', '{', '[', '}', ']', '"':
			s.keep(data[:i])
			s.emit(literalValue, reader)
			return data[i:]
		}
	}
	s.keep(data)
	return nil
}

// plainWeights are byteWeights, but 0 for the two bytes that end a run of plain text.
var plainWeights = func() [256]uint8 {
	weights := byteWeights
	weights['"'], weights['\\'] = 0, 0
	return weights
}()

// plainRun returns the text before the first quote or backslash, and its weight.
func plainRun(data []byte) (run []byte, sum weight) {
	for i, c := range data {
		w := plainWeights[c]
		if w == 0 {
			return data[:i], sum
		}
		sum += weight(w)
	}
	return data, sum
}

func (s *scanner) continueString(data []byte, reader tokenReader) []byte {
	run, sum := plainRun(data)
	s.token.weight += sum
	s.token.hasSpace = s.token.hasSpace || bytes.IndexByte(run, ' ') >= 0
	s.keep(run)
	rest := data[len(run):]
	switch {
	case len(rest) == 0:
		return nil
	case rest[0] == '"':
		s.state = afterString
		return s.endString(rest[1:], reader)
	}
	s.state = afterBackslash
	return rest[1:]
}

func (s *scanner) startEscape(data []byte) []byte {
	switch data[0] {
	case 'u':
		s.state = inUnicodeEscape
		s.escaped = 0
		s.digits = 0
	case 'n', 'r', 't', 'b', 'f':
		// No name that is looked for has a control character, so one stands for all.
		s.endEscape('\n')
	default:
		s.endEscape(rune(data[0]))
	}
	return data[1:]
}

func (s *scanner) continueEscape(data []byte) []byte {
	for i, c := range data {
		var digit byte
		switch {
		case '0' <= c && c <= '9':
			digit = c - '0'
		case 'a' <= c && c <= 'f':
			digit = c - 'a' + 10
		case 'A' <= c && c <= 'F':
			digit = c - 'A' + 10
		default:
			// The escape is cut short. This byte may be the quote that ends the string.
			s.endEscape(utf8.RuneError)
			return data[i:]
		}
		s.escaped = s.escaped<<4 | rune(digit)
		s.digits++
		if s.digits == 4 {
			s.endEscape(s.escaped)
			return data[i+1:]
		}
	}
	return nil
}

// endEscape adds a character to the string. Each half of a surrogate pair becomes U+FFFD.
func (s *scanner) endEscape(r rune) {
	var buffer [utf8.UTFMax]byte
	encoded := utf8.AppendRune(buffer[:0], r)
	for _, c := range encoded {
		s.token.weight += weight(byteWeights[c])
	}
	s.token.hasSpace = s.token.hasSpace || r == ' '
	s.keep(encoded)
	s.state = inString
}

func (s *scanner) endString(data []byte, reader tokenReader) []byte {
	for i, c := range data {
		switch c {
		case ':':
			s.emit(fieldName, reader)
			return data[i+1:]
		case ' ', '\t', '\r', '\n':
		default:
			s.emit(stringValue, reader)
			return data[i:]
		}
	}
	return nil
}

func (s *scanner) keep(part []byte) {
	s.token.length += int64(len(part))
	room := maxHead - len(s.token.head)
	if room > 0 {
		s.token.head = append(s.token.head, part[:min(len(part), room)]...)
	}
}
