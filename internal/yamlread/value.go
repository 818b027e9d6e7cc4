package yamlread

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Value is a node of a file. The zero value is absent: it reads as empty, and
// reports no problem. A reader that fails has reported why.
type Value struct {
	file *File
	node *yaml.Node
}

// Present reports whether the file has this value.
func (v Value) Present() bool { return v.node != nil }

// IsMap reports whether the value has named fields.
func (v Value) IsMap() bool { return v.Present() && v.node.Kind == yaml.MappingNode }

// IsList reports whether the value is written as a list.
func (v Value) IsList() bool { return v.Present() && v.node.Kind == yaml.SequenceNode }

// Raw is a scalar as it was typed, for messages: it never holds what came from
// the environment.
func (v Value) Raw() string {
	if !v.Present() {
		return ""
	}
	return v.node.Value
}

// Line is where the value starts.
func (v Value) Line() int {
	if !v.Present() {
		return 0
	}
	return v.node.Line
}

// Errorf reports a problem with the value.
func (v Value) Errorf(format string, args ...any) {
	if v.Present() {
		v.file.add(v.node.Line, fmt.Sprintf(format, args...))
	}
}

// Check reports err, if any, as a problem with the value, and returns whether it was nil.
func (v Value) Check(err error) bool {
	if err != nil {
		v.Errorf("%q: %v", v.Raw(), err)
	}
	return err == nil
}

func (v Value) isNull() bool {
	return !v.Present() || v.node.Kind == yaml.ScalarNode && v.node.ShortTag() == "!!null"
}

// List returns a list's items. Any other value stands for a list of itself.
func (v Value) List() []Value {
	if v.isNull() {
		return nil
	}
	if !v.IsList() {
		return []Value{v}
	}
	var items []Value
	for _, node := range v.node.Content {
		items = append(items, v.file.value(node))
	}
	return items
}

// Some is List where an empty list would be a mistake.
func (v Value) Some() []Value {
	items := v.List()
	if len(items) == 0 {
		v.Errorf("expected at least one value here")
	}
	return items
}

var (
	variable = regexp.MustCompile(`\$?\$\{\w+\}`)
	// otherVariable is how a shell or Kubernetes writes one. Taken as text, it
	// would make a key that anyone can guess.
	otherVariable = regexp.MustCompile(`^\s*(\$[A-Z_][A-Z0-9_]*|\$\(\w+\))\s*$`)
)

// Text returns a scalar that is not blank, without the space around it.
// ${NAME} reads the environment, and $${NAME} is that text itself.
func (v Value) Text() (string, bool) {
	switch {
	case !v.Present():
		return "", false
	case v.node.Kind != yaml.ScalarNode:
		v.Errorf("expected a single value here, not a list or map; quote text that starts with { or [")
		return "", false
	case strings.HasPrefix(v.node.Tag, "!") && !strings.HasPrefix(v.node.Tag, "!!"):
		v.Errorf("quote a value that starts with !")
		return "", false
	case !v.file.literal && strings.Contains(v.node.Value, "$") && otherVariable.MatchString(v.node.Value):
		v.Errorf(`write an environment variable as "${NAME}", with the quotes and braces`)
		return "", false
	}
	text, unset := v.expand()
	for _, name := range unset {
		v.Errorf("the environment variable %s is not set", name)
	}
	if len(unset) > 0 {
		return text, false
	}
	if text == "" || v.isNull() {
		v.Errorf("expected a value here, but it is empty")
		return "", false
	}
	return text, true
}

// Expanded is what Text would return, for a look ahead. It reports no problem.
func (v Value) Expanded() string {
	text, _ := v.expand()
	return text
}

// expand fills in the environment's variables, and lists those that are not set.
func (v Value) expand() (text string, unset []string) {
	text = v.Raw()
	if !strings.Contains(text, "${") || v.file.literal {
		return strings.TrimSpace(text), nil
	}
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name := strings.Trim(reference, "${}")
		value, isSet := os.LookupEnv(name)
		if !isSet {
			unset = append(unset, name)
		}
		return value
	})
	return strings.TrimSpace(text), unset
}

// Int returns a whole number from low to high, or else fallback.
func (v Value) Int(low, high, fallback int64) int64 {
	text, ok := v.Text()
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil || n < low || n > high {
		v.Errorf("%q: expected a whole number from %d to %d", v.Raw(), low, high)
		return fallback
	}
	return n
}

// Bool returns false for an absent value.
func (v Value) Bool() bool {
	text, ok := v.Text()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	if ok {
		v.Errorf("%q: expected true or false", v.Raw())
	}
	return false
}

// Choice returns the index of the value among names, or -1.
func (v Value) Choice(names ...string) int {
	text, ok := v.Text()
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
	if ok && i < 0 {
		v.Errorf("%q: expected one of %s", v.Raw(), strings.Join(names, ", "))
	}
	return i
}

// JSON returns the value as JSON text, in the order in which it was written.
func (v Value) JSON() string { return v.json(0) }

func (v Value) json(depth int) string {
	var parts []string
	switch {
	case depth > maxDepth:
		v.Errorf("this value is nested too deeply")
		return "null"
	case v.isNull():
		return "null"
	case v.IsMap():
		for _, pair := range v.Pairs() {
			parts = append(parts, quoteJSON(pair.Name.Raw())+":"+pair.Value.json(depth+1))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case v.IsList():
		for _, item := range v.List() {
			parts = append(parts, item.json(depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case v.node.ShortTag() != "!!str" && json.Valid([]byte(v.Raw())):
		return v.Raw()
	case strings.TrimSpace(v.Raw()) == "":
		return quoteJSON(v.Raw())
	}
	text, _ := v.Text()
	return quoteJSON(text)
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // A string always marshals.
	return string(quoted)
}
