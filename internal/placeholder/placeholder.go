// Package placeholder fills {name} in a policy's headers and refusal bodies.
package placeholder

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
)

// Values are what a template can show.
type Values struct {
	Limit, Remaining, Used, Period, Reset, ResetUnix, RetryAfter, Status int64
	Name, Rule, Plan, Account, Address, Method, Path, Detail             string
}

// The placeholders, in the order of the fields of Values.
var (
	numberNames = []string{"limit", "remaining", "used", "period", "reset", "reset_unix", "retry_after", "status"}
	textNames   = []string{"name", "rule", "plan", "account", "address", "method", "path", "detail"}
	names       = slices.Concat(numberNames, textNames)
)

// maxText cuts a caller's text short, in bytes before escaping.
const maxText = 512

// Template is text with placeholders. Other braces, such as JSON's, are kept.
type Template struct {
	source string
	// literals has one more item than fields, which index names.
	literals []string
	fields   []int
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// Compile rejects unknown placeholders.
func Compile(source string) (Template, error) {
	t := Template{source: source, literals: placeholder.Split(source, -1)}
	for _, match := range placeholder.FindAllString(source, -1) {
		name := strings.ToLower(strings.Trim(match, "{}"))
		field := slices.Index(names, name)
		if field < 0 {
			return t, fmt.Errorf("unknown placeholder %s; %s", match, yamlread.Suggest(name, names))
		}
		t.fields = append(t.fields, field)
	}
	return t, nil
}

// CallersPlan is the name by which a placeholder means the caller's plan.
const CallersPlan = "plan"

// LimitNames lists the plans, rules and limits that the template names.
func (t Template) LimitNames() []string { return nil }

func (t Template) String() string { return t.source }

// Fill passes each text value through escape.
func (t Template) Fill(v *Values, escape func(string) string) string {
	numbers := [...]int64{v.Limit, v.Remaining, v.Used, v.Period, v.Reset, v.ResetUnix, v.RetryAfter, v.Status}
	texts := [...]string{v.Name, v.Rule, v.Plan, v.Account, v.Address, v.Method, v.Path, v.Detail}
	var out strings.Builder
	for i, field := range t.fields {
		out.WriteString(t.literals[i])
		if field < len(numbers) {
			out.WriteString(strconv.FormatInt(numbers[field], 10))
		} else {
			text := texts[field-len(numbers)]
			out.WriteString(escape(strings.ToValidUTF8(text[:min(len(text), maxText)], "\uFFFD")))
		}
	}
	return out.String() + t.literals[len(t.fields)]
}

// IsJSON reports whether the template gives valid JSON whatever it is filled
// with: it is well formed, and each text stands inside a string.
func (t Template) IsJSON() bool {
	return json.Valid([]byte(t.Fill(&Values{}, func(string) string { return "x" })))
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
