package meter

import (
	"bytes"
	"slices"
)

// maxEdited is a last bound on a body that ReadRequest has already held to its MaxBody.
const maxEdited = 256 << 20

var includeUsageField = fieldTree([]string{includeUsagePath})

// AskForUsage returns a copy of a body whose Call.OmitsUsage is set, in which
// stream_options.include_usage is true. All other bytes stay as they are, and a
// compressed body is compressed again in the same encoding.
func AskForUsage(body []byte) ([]byte, error) {
	for _, c := range compressions {
		if !bytes.HasPrefix(body, []byte(c.magic)) {
			continue
		}
		expanded, err := c.expand(body, maxEdited)
		if err != nil {
			return nil, err
		}
		edited, err := setIncludeUsage(expanded)
		if err != nil {
			return nil, err
		}
		return c.compress(edited)
	}
	return setIncludeUsage(body)
}

func setIncludeUsage(body []byte) ([]byte, error) {
	found, err := findValues(body, includeUsageField)
	if err != nil {
		return nil, err
	}
	options, hasOptions := found[streamOptionsPath]
	include, hasInclude := found[includeUsagePath]
	switch {
	case hasInclude:
		return slices.Concat(body[:include.start], []byte("true"), body[include.end:]), nil
	case options.kind == '{':
		return addField(body, options.start, `"include_usage":true`), nil
	case hasOptions:
		return slices.Concat(body[:options.start], []byte(`{"include_usage":true}`), body[options.end:]), nil
	}
	return addField(body, bytes.IndexByte(body, '{'), `"stream_options":{"include_usage":true}`), nil
}

// addField puts a field first in the object that starts at an offset.
func addField(body []byte, object int, field string) []byte {
	rest := body[object+1:]
	if bytes.TrimSpace(rest)[0] != '}' {
		field += ","
	}
	return slices.Concat(body[:object+1], []byte(field), rest)
}
