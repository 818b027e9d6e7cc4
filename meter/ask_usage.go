package meter

import (
	"bytes"
)

// maxEdited is a last bound on a body that ReadRequest has already held to its MaxBody.
const maxEdited = 256 << 20

var includeUsageField = fieldTree([]string{includeUsagePath})

// UsageEdit makes stream_options.include_usage true in the body of a call whose
// OmitsUsage is set. The zero value must parse the body to find the place.
type UsageEdit struct {
	// text replaces the bytes of the JSON from start to end.
	text       string
	start, end int
	// length is that of the JSON which it was made from. JSON of any other is parsed too.
	length int
}

// Apply returns an edited copy of the body. All other bytes stay as they are, and a
// compressed body is compressed again in the same encoding.
func (e UsageEdit) Apply(body []byte) ([]byte, error) {
	for _, c := range compressions {
		if !bytes.HasPrefix(body, []byte(c.magic)) {
			continue
		}
		expanded, err := c.expand(body, maxEdited)
		if err != nil {
			return nil, err
		}
		edited, err := e.applyToJSON(expanded)
		if err != nil {
			return nil, err
		}
		return c.compress(edited)
	}
	return e.applyToJSON(body)
}

func (e UsageEdit) applyToJSON(body []byte) ([]byte, error) {
	if e.length != len(body) {
		found, err := findValues(body, includeUsageField)
		if err != nil {
			return nil, err
		}
		e = usageEditOf(body, found)
	}
	// Unlike slices.Concat, Join does not clear the memory that it then fills.
	return bytes.Join([][]byte{body[:e.start], []byte(e.text), body[e.end:]}, nil), nil
}

func usageEditOf(body []byte, found values) UsageEdit {
	options, hasOptions := found[streamOptionsPath]
	include, hasInclude := found[includeUsagePath]
	switch {
	case hasInclude:
		return UsageEdit{"true", include.start, include.end, len(body)}
	case options.kind == '{':
		return addField(body, options.start, `"include_usage":true`)
	case hasOptions:
		return UsageEdit{`{"include_usage":true}`, options.start, options.end, len(body)}
	}
	return addField(body, bytes.IndexByte(body, '{'), `"stream_options":{"include_usage":true}`)
}

// addField puts a field first in the object that starts at an offset.
func addField(body []byte, object int, field string) UsageEdit {
	inside := object + 1
	if bytes.TrimSpace(body[inside:])[0] != '}' {
		field += ","
	}
	return UsageEdit{field, inside, inside, len(body)}
}
