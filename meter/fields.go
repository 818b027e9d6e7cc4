package meter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// value is a field of a request.
type value struct {
	kind jsontext.Kind
	// text is a decoded string, a number in its one spelling, or a boolean.
	text string
	// start and end are the field's offsets in the body.
	start, end int
}

func (v value) isNull() bool      { return v.kind == 'n' }
func (v value) isContainer() bool { return v.kind == '{' || v.kind == '[' }

// values has the fields that a request has, by path.
type values map[string]value

// field is a node in the tree of the wanted fields of a request.
type field struct {
	name, path string
	// folded is what remains of the name in the eyes of the most tolerant parser.
	folded   string
	children []*field
}

func fieldTree(paths []string) *field {
	top := &field{}
	for _, path := range paths {
		parent := top
		for name := range strings.SplitSeq(path, ".") {
			child := parent.named([]byte(name))
			if child == nil {
				child = &field{name: name, path: name, folded: string(appendFolded(nil, []byte(name)))}
				if parent != top {
					child.path = parent.path + "." + name
				}
				parent.children = append(parent.children, child)
			}
			parent = child
		}
	}
	return top
}

func (f *field) named(name []byte) *field {
	for _, child := range f.children {
		if child.name == string(name) {
			return child
		}
	}
	return nil
}

// resembling returns a child that some parser would take the name for.
func (f *field) resembling(name []byte) *field {
	var buffer [64]byte
	folded := appendFolded(buffer[:0], name)
	for _, child := range f.children {
		if child.folded == string(folded) {
			return child
		}
	}
	return nil
}

// appendFolded drops all that some parser ignores in a name. Go's and .NET's
// ignore letter case, protobuf's takes max_tokens for maxTokens, those in C stop
// at a NUL, and some drop what is not valid Unicode.
func appendFolded(folded, name []byte) []byte {
	name, _, _ = bytes.Cut(name, []byte{0})
	for i, r := range string(name) {
		isSeparator := i > 0 && (r == '_' || r == '-')
		if !isSeparator && r != utf8.RuneError {
			folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	return folded
}

// fieldReader walks a request's body.
type fieldReader struct {
	*jsontext.Decoder
	// offset is the length of the byte order mark, which the decoder does not see.
	offset int
	found  values
}

// findValues returns the value of each field of the tree that the body has.
func findValues(body []byte, fields *field) (values, error) {
	text := bytes.TrimPrefix(body, byteOrderMark)
	// Only wanted fields must be unique, and SDKs do send halves of surrogate pairs.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	r := &fieldReader{Decoder: decoder, offset: len(body) - len(text), found: values{}}
	if r.PeekKind() != '{' {
		return nil, errors.New("the body must be a JSON object")
	}
	err := r.readObject(fields)
	syntax, isMalformed := errors.AsType[*jsontext.SyntacticError](err)
	if isMalformed {
		return nil, fmt.Errorf("the body is not valid JSON at byte %d", syntax.ByteOffset)
	}
	if err != nil {
		return nil, err
	}
	_, err = r.ReadToken()
	if !errors.Is(err, io.EOF) {
		return nil, errors.New("the body goes on after its JSON object")
	}
	return r.found, nil
}

func (r *fieldReader) position() int { return r.offset + int(r.InputOffset()) }

func (r *fieldReader) readObject(parent *field) error {
	_, err := r.ReadToken()
	if err != nil {
		return err
	}
	var seen []string
	var name []byte
	for r.PeekKind() != '}' {
		quoted, err := r.ReadValue()
		if err != nil {
			return err
		}
		name = unquote(name[:0], quoted)
		child := parent.named(name)
		switch {
		case child == nil:
			wanted := parent.resembling(name)
			if wanted != nil {
				return fmt.Errorf("the body has %q in another spelling or letter case", wanted.path)
			}
			err = r.SkipValue()
		case slices.Contains(seen, child.folded):
			return fmt.Errorf("the body has %q twice", child.path)
		default:
			seen = append(seen, child.folded)
			err = r.readField(child)
		}
		if err != nil {
			return err
		}
	}
	_, err = r.ReadToken()
	return err
}

func (r *fieldReader) readField(f *field) error {
	v := value{kind: r.PeekKind()}
	if v.kind == '{' && len(f.children) > 0 {
		v.start = r.position() + bytes.IndexByte(r.UnreadBuffer(), '{')
		err := r.readObject(f)
		if err != nil {
			return err
		}
	} else {
		raw, err := r.ReadValue()
		if err != nil {
			return err
		}
		v.start = r.position() - len(raw)
		v.text = textOf(raw)
	}
	v.end = r.position()
	r.found[f.path] = v
	return nil
}

func textOf(raw jsontext.Value) string {
	switch raw.Kind() {
	case '"':
		return string(unquote(nil, raw))
	case '0':
		return plainNumber(string(raw))
	case 't', 'f':
		return string(raw)
	}
	return ""
}

// unquote appends a string that the decoder has checked.
func unquote(to []byte, quoted jsontext.Value) []byte {
	to, _ = jsontext.AppendUnquote(to, quoted) // It only reports invalid Unicode, which it replaces.
	return to
}

// plainNumber gives equal numbers one spelling. It leaves an integer as it is,
// however long, as that may be an id.
func plainNumber(text string) string {
	if !strings.ContainsAny(text, ".eE") && text != "-0" {
		return text
	}
	number, _ := strconv.ParseFloat(text, 64) // A number out of range becomes infinite.
	if number == 0 {
		return "0"
	}
	if math.Abs(number) < 1e21 {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return strconv.FormatFloat(number, 'g', -1, 64)
}
