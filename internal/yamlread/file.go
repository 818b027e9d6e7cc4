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

// String returns FILE:LINE: MESSAGE.
func (p Problem) String() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// Problems is an error that lists faults.
type Problems []Problem

// Error returns one problem per line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// File collects the problems found while its values are read.
type File struct {
	name string
	// literal keeps ${NAME} from reading the environment.
	literal  bool
	problems Problems
	// omitted counts the problems past maxProblems.
	omitted int
	visits  int
}

// Parse returns the file's one document. After a syntax error, or in an empty
// file, the value is absent and the file has a problem.
func Parse(name string, data []byte) (*File, Value) {
	f := &File{name: name}
	return f, f.parse(data)
}

// ParseLiteral is Parse for text from elsewhere, which must not read the environment.
func ParseLiteral(name string, data []byte) (*File, Value) {
	f := &File{name: name, literal: true}
	return f, f.parse(data)
}

func (f *File) parse(data []byte) Value {
	documents, err := parseDocuments(data)
	if err != nil {
		f.syntaxError(err)
		return Value{}
	}
	var root Value
	for _, node := range documents {
		v := f.value(node)
		switch {
		case v.isNull():
		case root.Present():
			v.Errorf("a second YAML document starts here; the file must hold one")
		default:
			root = v
		}
	}
	if !root.Present() {
		f.add(1, "the file is empty")
	}
	return root
}

// parseDocuments returns the top node of each document.
func parseDocuments(data []byte) ([]*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var nodes []*yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			return nodes, nil
		}
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, document.Content...)
	}
}

// syntaxError reports the parser's error.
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
	const advice = "; indent with spaces, and quote values that hold { } [ ] * or ${NAME}"
	f.add(max(load.Mark.Line, 1), "not valid YAML: "+message+advice)
}

// Err returns the problems in order of line, or nil.
func (f *File) Err() error {
	if len(f.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(f.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if f.omitted == 0 {
		return f.problems
	}
	last := f.problems[len(f.problems)-1]
	return append(f.problems, Problem{File: f.name, Line: last.Line, Message: fmt.Sprintf("and %d more problems", f.omitted)})
}

// Count is the number of problems so far.
func (f *File) Count() int { return len(f.problems) + f.omitted }

func (f *File) add(line int, message string) {
	if len(f.problems) == maxProblems {
		f.omitted++
		return
	}
	f.problems = append(f.problems, Problem{File: f.name, Line: line, Message: message})
}

// value follows an alias. Past maxVisits, every value is absent.
func (f *File) value(node *yaml.Node) Value {
	f.visits++
	if f.visits == maxVisits+1 {
		f.add(node.Line, "the file's aliases expand too far")
	}
	if f.visits > maxVisits {
		return Value{}
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Value{file: f, node: node}
}
