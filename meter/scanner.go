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
		used := 1
		switch s.state {
		case betweenTokens:
			used = s.startToken(data[0], reader)
		case inLiteral:
			used = s.continueLiteral(data, reader)
		case inString:
			used = s.continueString(data)
		case afterBackslash:
			s.startEscape(data[0])
		case inUnicodeEscape:
			used = s.continueEscape(data[0])
		case afterString:
			used = s.endString(data[0], reader)
		}
		data = data[used:]
	}
}

// Each of the methods below that returns a number returns how many bytes it used.

func (s *scanner) startToken(c byte, reader tokenReader) int {
	switch c {
	case ' ', '\t', '\r', '\n', ',', ':':
	case '{':
		s.emit(objectStart, reader)
	case '[':
		s.emit(arrayStart, reader)
	case '}', ']':
		s.emit(containerEnd, reader)
	case '"':
		s.token = token{head: s.token.head[:0]}
		s.state = inString
	default:
		s.token = token{head: s.token.head[:0]}
		s.state = inLiteral
		return 0
	}
	return 1
}

func (s *scanner) emit(kind tokenKind, reader tokenReader) {
	s.token.kind = kind
	s.state = betweenTokens
	reader.readToken(&s.token)
}

func (s *scanner) continueLiteral(data []byte, reader tokenReader) int {
	for i, c := range data {
		switch c {
		case ' ', '\t', '\r', '\n', ',', ':', '{', '[', '}', ']', '"':
			s.keep(data[:i])
			s.emit(literalValue, reader)
			return i
		}
	}
	s.keep(data)
	return len(data)
}

func (s *scanner) continueString(data []byte) int {
	var sum weight
	end := 0
	for end < len(data) && data[end] != '"' && data[end] != '\\' {
		sum += weight(byteWeights[data[end]])
		end++
	}
	s.token.weight += sum
	s.token.hasSpace = s.token.hasSpace || bytes.IndexByte(data[:end], ' ') >= 0
	s.keep(data[:end])
	if end == len(data) {
		return end
	}
	s.state = afterBackslash
	if data[end] == '"' {
		s.state = afterString
	}
	return end + 1
}

func (s *scanner) startEscape(c byte) {
	switch c {
	case 'u':
		s.state = inUnicodeEscape
		s.escaped = 0
		s.digits = 0
	case 'n', 'r', 't', 'b', 'f':
		// No name that is looked for has a control character, so one stands for all.
		s.endEscape('\n')
	default:
		s.endEscape(rune(c))
	}
}

func (s *scanner) continueEscape(c byte) int {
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
		return 0
	}
	s.escaped = s.escaped<<4 | rune(digit)
	s.digits++
	if s.digits == 4 {
		s.endEscape(s.escaped)
	}
	return 1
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

func (s *scanner) endString(c byte, reader tokenReader) int {
	switch c {
	case ' ', '\t', '\r', '\n':
		return 1
	case ':':
		s.emit(fieldName, reader)
		return 1
	}
	s.emit(stringValue, reader)
	return 0
}

func (s *scanner) keep(part []byte) {
	room := maxHead - len(s.token.head)
	s.token.head = append(s.token.head, part[:min(len(part), room)]...)
	s.token.length += int64(len(part))
}
