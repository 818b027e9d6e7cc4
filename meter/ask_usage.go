package meter

import (
	"bytes"
	"slices"
)

var usageFields = fieldTree([]string{includeUsagePath})

// AskForUsage returns a copy of a body whose Call.OmitsUsage is set, in which
// stream_options.include_usage is true. All other bytes stay as they are.
func AskForUsage(body []byte) ([]byte, error) {
	found, err := findValues(body, usageFields)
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
