// Package yamlread reads YAML that people type. It ignores letter case in
// names, expands ${NAME}, and collects every problem with its line.
package yamlread

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// maxVisits bounds the work that aliases can multiply.
	maxVisits = 20_000_000
	// maxProblems bounds one report.
	maxProblems = 100
)

// Problem is one fault in a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is an error that lists faults, one per line.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// File collects the problems found while its values are read.
type File struct {
	name     string
	problems Problems
	omitted  int
	visits   int
	literal  bool
}

// Parse returns the file's one document. After a syntax error, or in an empty
// file, the value is absent and the file has a problem.
func Parse(name string, data []byte) (*File, Value) { return (&File{name: name}).parse(data) }

// ParseLiteral is Parse for text from elsewhere, which must not read the environment.
func ParseLiteral(name string, data []byte) (*File, Value) {
	return (&File{name: name, literal: true}).parse(data)
}

func (f *File) parse(data []byte) (*File, Value) {
	var root Value
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil || len(document.Content) == 0 {
			continue
		}
		if v := f.value(document.Content[0]); root.Present() && !v.isNull() {
			v.Errorf("a second YAML document starts here; the file must hold one")
		} else if !v.isNull() {
			root = v
		}
	}
	if !errors.Is(err, io.EOF) {
		f.syntaxError(err)
		return f, Value{}
	}
	if !root.Present() {
		f.add(1, "the file is empty")
	}
	return f, root
}

func (f *File) syntaxError(err error) {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		f.add(1, "not valid YAML: "+err.Error())
		return
	}
	message := load.Message
	if strings.Contains(message, "unknown anchor") {
		// The parser quotes the name, which may be a key that starts with "*".
		message = "a value starts with * but names no anchor"
	}
	if load.ContextMark.Line > 0 && load.ContextMark.Line != load.Mark.Line {
		message += fmt.Sprintf(" (%s on line %d)", load.ContextMsg, load.ContextMark.Line)
	}
	f.add(max(load.Mark.Line, 1), "not valid YAML: "+message+"; indent with spaces, and quote values that hold { } [ ] * or ${NAME}")
}

// Err returns the problems in order of line, or nil.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(f.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if f.omitted > 0 {
		return append(f.problems, Problem{f.name, f.problems[len(f.problems)-1].Line, fmt.Sprintf("and %d more problems", f.omitted)})
	}
	return f.problems
}

// Count is the number of problems so far.
func (f *File) Count() int { return len(f.problems) + f.omitted }

func (f *File) add(line int, message string) {
	if len(f.problems) == maxProblems {
		f.omitted++
		return
	}
	f.problems = append(f.problems, Problem{f.name, line, message})
}

func (f *File) value(node *yaml.Node) Value {
	if f.visits++; f.visits > maxVisits {
		if f.visits == maxVisits+1 {
			f.add(node.Line, "the file's aliases expand too far")
		}
		return Value{}
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{f, node}
}
