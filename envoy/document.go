package envoy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// document is a user's bootstrap. It is written back in the form in which it was
// read: JSON, or YAML with its comments, anchors and blank lines.
type document struct {
	tree   *yaml.Node
	isJSON bool
	// indentsLists says that a list's dashes stand to the right of its key.
	indentsLists bool
}

func readDocument(saved []byte) (*document, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return nil, err
	}
	source = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(source)))
	if len(bytes.TrimSpace(source)) == 0 {
		return nil, errors.New("the file is empty; to change a file in place, use --out, as the shell's > empties it first")
	}
	d := &document{isJSON: json.Valid(source)}
	if d.isJSON {
		d.tree, err = readJSON(source)
	} else {
		d.tree, err = readYAML(source)
	}
	if err != nil {
		return nil, err
	}
	if !d.root().isMap() {
		return nil, errors.New("this is not an Envoy bootstrap, which is a map")
	}
	d.indentsLists = indentsLists(d.root())
	return d, nil
}

func readYAML(source []byte) (*yaml.Node, error) {
	tree := new(yaml.Node)
	err := yaml.Load(source, tree)
	if err != nil && bytes.HasPrefix(bytes.TrimSpace(source), []byte("{")) {
		return nil, faultInJSON(source)
	}
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if ok && syntax.Mark.Line > 0 {
		return nil, fmt.Errorf("line %d is not valid YAML or JSON: %s", syntax.Mark.Line, syntax.Message)
	}
	if err != nil {
		return nil, err
	}
	markBlankLines(tree, strings.Split(string(source), "\n"))
	return tree, nil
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
