// Package placeholder fills {name} in a policy's headers and bodies.
package placeholder

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/plangate/plangate/internal/yamlread"
)

// CallersPlan is the name by which a placeholder means the caller's plan, as in {remaining:plan}.
const CallersPlan = "plan"

// maxText cuts a caller's text short, in bytes before escaping.
const maxText = 512

// Template is text with placeholders. Other braces, such as JSON's, are kept.
type Template struct {
	parts []part
	// tail is the text after the last placeholder.
	tail string
}

// part is a placeholder and the text before it.
type part struct {
	before string
	field  field
	// limitName is the NAME of {remaining:NAME}, or "".
	limitName string
}

// candidate finds placeholders, and also what may be meant as one.
var candidate = regexp.MustCompile(`\{\s*([\w-]+)\s*(?::\s*([\w./+-]*)\s*)?\}`)

// Compile rejects a placeholder that is unknown or mistyped.
func Compile(source string) (Template, error) {
	var t Template
	isMarkup := strings.Contains(source, "<")
	copied := 0
	for _, at := range candidate.FindAllStringIndex(source, -1) {
		start, end := at[0], at[1]
		written := source[start:end]
		if isMarkup && mayBeStyleOrScript(written) {
			continue
		}
		if strings.HasSuffix(source[:start], "{") && strings.HasPrefix(source[end:], "}") {
			return Template{}, fmt.Errorf("write the placeholder %s with single braces", written)
		}
		p, err := parsePart(written)
		if err != nil {
			return Template{}, err
		}
		p.before = source[copied:start]
		t.parts = append(t.parts, p)
		copied = end
	}
	t.tail = source[copied:]
	return t, nil
}

// split returns the name of a candidate in the form that fields has, and what follows its colon.
func split(written string) (name, limitName string) {
	groups := candidate.FindStringSubmatch(written)
	return strings.ReplaceAll(strings.ToLower(groups[1]), "-", "_"), groups[2]
}

// mayBeStyleOrScript is true of a page's {color:red}, and false of a placeholder with a typing mistake.
func mayBeStyleOrScript(written string) bool {
	if !strings.ContainsAny(written, ": \t\r\n-") {
		return false
	}
	name, limitName := split(written)
	for known, f := range fields {
		if (f.ofLimit || limitName == "") && levenshtein.ComputeDistance(name, known) <= 1 {
			return false
		}
	}
	return true
}

func parsePart(written string) (part, error) {
	name, limitName := split(written)
	f, isKnown := fields[name]
	hasColon := strings.Contains(written, ":")
	switch {
	case !isKnown:
		known := slices.Sorted(maps.Keys(fields))
		return part{}, fmt.Errorf("unknown placeholder %s; %s", written, yamlread.Suggest(name, known))
	case hasColon && !f.ofLimit:
		return part{}, fmt.Errorf("%s: {%s} is not of one limit, so it takes no name", written, name)
	case hasColon && limitName == "":
		return part{}, fmt.Errorf("%s: expected the name of a limit, rule or plan after the colon", written)
	}
	return part{field: f, limitName: limitName}, nil
}

// LimitNames lists the plans, rules and limits that the template names.
func (t Template) LimitNames() []string {
	var names []string
	for _, p := range t.parts {
		if p.limitName != "" {
			names = append(names, p.limitName)
		}
	}
	return names
}

// Fill passes each text through escape. A limit that does not apply to the
// request shows as 0 or as no text, and makes complete false.
func (t Template) Fill(v *Values, escape func(string) string) (text string, complete bool) {
	var out strings.Builder
	complete = true
	for _, p := range t.parts {
		limit := v.Shown
		if p.limitName != "" {
			limit = v.Named(p.limitName)
		}
		if limit == nil {
			limit = &Limit{}
			complete = complete && !p.field.ofLimit
		}
		value := p.field.value(v, limit)
		if p.field.isText {
			value = escape(strings.ToValidUTF8(value[:min(len(value), maxText)], "\uFFFD"))
		}
		out.WriteString(p.before)
		out.WriteString(value)
	}
	out.WriteString(t.tail)
	return out.String(), complete
}

// IsJSON reports whether the template gives valid JSON whatever it is filled
// with: it is well formed, and each text stands inside a string.
func (t Template) IsJSON() bool {
	blank := &Values{Named: func(string) *Limit { return nil }}
	text, _ := t.Fill(blank, func(string) string { return "x" })
	return json.Valid([]byte(text))
}

// EscapeJSON makes text safe inside a JSON string.
func EscapeJSON(text string) string {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return string(quoted[1 : len(quoted)-1])
}

// EscapeHeader percent-encodes all but printable ASCII, and also what would end
// a quoted string or start another list item or parameter.
func EscapeHeader(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(`"\,;`, b) >= 0 {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
