package envoy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// document is a user's bootstrap. It is written back in the form in which it was
// read: JSON, or YAML with its comments, anchors and blank lines.
type document struct {
	tree   *yaml.Node
	isJSON bool
	// indentsLists says that a list's dashes stand to the right of its key.
	indentsLists bool
}

func readDocument(source []byte) (*document, error) {
	source = bytes.TrimPrefix(source, []byte("\ufeff"))
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
	d := &document{tree: new(yaml.Node), isJSON: json.Valid(source)}
	if len(bytes.TrimSpace(source)) == 0 {
		return nil, errors.New("the file is empty; to change a file in place, use --out, as the shell's > empties it first")
	}
	err := yaml.Load(source, d.tree)
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if ok && syntax.Mark.Line > 0 {
		return nil, fmt.Errorf("line %d is not valid YAML or JSON: %s", syntax.Mark.Line, syntax.Message)
	}
	if err != nil {
		return nil, err
	}
	if !d.root().isMap() {
		return nil, errors.New("this is not an Envoy bootstrap, which is a map")
	}
	lines := strings.Split(string(source), "\n")
	markBlankLines(d.tree, lines)
	d.indentsLists = indentsLists(d.root())
	return d, nil
}

func (d *document) root() node {
	if d.tree.Kind == yaml.DocumentNode && len(d.tree.Content) > 0 {
		return resolve(d.tree.Content[0])
	}
	return resolve(d.tree)
}

// indentsLists looks at the list of listeners, which stands for all the file's lists.
func indentsLists(root node) bool {
	resources := root.field("static_resources")
	listeners := resources.field("listeners")
	return listeners.exists() && listeners.Column > resources.Column
}

// blankLine is a comment that stands for a blank line, which the YAML library would drop.
const blankLine = "#plangate-blank-line"

// markBlankLines marks each key and list item that has a blank line above it and its comment.
func markBlankLines(parent *yaml.Node, lines []string) {
	for i, child := range parent.Content {
		startsLine := parent.Kind == yaml.SequenceNode || parent.Kind == yaml.MappingNode && i%2 == 0
		isInBlock := parent.Style&yaml.FlowStyle == 0
		if i > 0 && startsLine && isInBlock && followsBlankLine(child, lines) && !endsInBlankLine(parent.Content[i-1]) {
			child.HeadComment = strings.TrimSuffix(blankLine+"\n"+child.HeadComment, "\n")
		}
		markBlankLines(child, lines)
	}
}

// endsInBlankLine reports whether a value ends with a text that keeps its blank lines, as "|+" does.
func endsInBlankLine(n *yaml.Node) bool {
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && strings.HasSuffix(n.Value, "\n\n")
}

func followsBlankLine(n *yaml.Node, lines []string) bool {
	// Lines count from 1, so this is the index of the line above.
	above := n.Line - 2
	if n.HeadComment != "" {
		above -= 1 + strings.Count(n.HeadComment, "\n")
	}
	return above >= 0 && above < len(lines) && strings.TrimSpace(lines[above]) == ""
}

var repeatedBlankLines = regexp.MustCompile(`\n+ *` + blankLine + `\n`)

func (d *document) text() ([]byte, error) {
	if d.isJSON {
		return indentedJSON(d.root())
	}
	text, err := yaml.Dump(d.tree, yaml.WithIndent(2), yaml.WithCompactSeqIndent(!d.indentsLists), yaml.WithLineWidth(-1))
	return repeatedBlankLines.ReplaceAll(text, []byte("\n\n")), err
}

func indentedJSON(root node) ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, appendJSON(nil, root), "", "  ")
	if err != nil {
		return nil, fmt.Errorf("writing JSON: %w", err)
	}
	return append(out.Bytes(), '\n'), nil
}

// appendJSON keeps the order of fields and the digits of numbers, as decoding would not.
func appendJSON(out []byte, n node) []byte {
	switch n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for name, value := range n.fields() {
			out = append(appendJSONString(out, name), ':')
			out = append(appendJSON(out, value), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, item := range n.items() {
			out = append(appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	if n.ShortTag() == "!!str" {
		return appendJSONString(out, n.Value)
	}
	return append(out, n.Value...)
}

func appendJSONString(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes, and a Buffer takes all.
	return buffer.Bytes()
}
