package yamlread

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The YAML library parses a whole document into nodes, which take over ten times
// the bytes of their text. So a long list, such as 250,000 keys, is cut out before
// the document is parsed, and its items are parsed a batch at a time as they are
// read. findLongLists only guesses where lists and items start. The library checks
// each guess: a list that it does not find in its place is left in the document.

// markerPrefix starts the one item that stands in for a long list.
const markerPrefix = "yamlread-long-list-"

// longList is the text of a list that has been cut out of its document.
type longList struct {
	// start and end are offsets in the file. A list in brackets has those outside.
	start, end int
	inBrackets bool
	// batches have whole items, and together are all of the text.
	batches     [][]byte
	linesBefore int
	// anchors are those of the document, to which items may refer.
	anchors anchors
}

// parseAroundLongLists parses a file without its long lists, if it can.
func (f *File) parseAroundLongLists(data []byte) ([]*yaml.Node, error) {
	lists := findLongLists(data)
	if len(lists) == 0 || bytes.Contains(data, []byte(markerPrefix)) {
		return parseDocuments(data)
	}
	documents, err := parseDocuments(withMarkers(data, lists))
	mayHaveAnchor := func(list *longList) bool { return bytes.IndexByte(data[list.start:list.end], '&') >= 0 }
	if err != nil && isUnknownAnchor(err) && slices.ContainsFunc(lists, mayHaveAnchor) {
		return parseDocuments(data)
	}
	if err != nil {
		return nil, err
	}
	places := map[*yaml.Node]*longList{}
	known := anchors{}
	isClear := true
	for node := range walk(documents) {
		if i, ok := markerIndex(node); ok {
			places[node] = lists[i]
			lists[i].anchors = known
		}
		if node.Anchor != "" {
			// Which of two anchors of one name an alias means depends on their order.
			isClear = isClear && !isDefinedTwice(data, node.Anchor)
			known[node.Anchor] = node
		}
	}
	if len(places) != len(lists) || !isClear {
		return parseDocuments(data)
	}
	f.longLists = places
	return documents, nil
}

// withMarkers puts one item in the place of each list, and keeps the number of lines.
func withMarkers(data []byte, lists []*longList) []byte {
	var out []byte
	copied := 0
	for i, list := range lists {
		text := data[list.start:list.end]
		out = append(out, data[copied:list.start]...)
		if !list.inBrackets {
			out = append(out, text[:indentation(text)+len("-")]...)
		}
		out = append(out, " "+markerPrefix+strconv.Itoa(i)...)
		out = append(out, strings.Repeat("\n", countLines(text))...)
		copied = list.end
	}
	return append(out, data[copied:]...)
}

// markerIndex returns the number of the long list that a node stands in for.
func markerIndex(node *yaml.Node) (int, bool) {
	if node.Kind != yaml.SequenceNode || len(node.Content) != 1 {
		return 0, false
	}
	number, isMarker := strings.CutPrefix(node.Content[0].Value, markerPrefix)
	i, err := strconv.Atoi(number)
	return i, isMarker && err == nil
}

func isDefinedTwice(data []byte, anchor string) bool {
	count := 0
	for _, after := range []string{" ", "\t", "\r", "\n"} {
		count += bytes.Count(data, []byte("&"+anchor+after))
	}
	return count > 1
}

// items parses a long list. It reports a syntax error, and stops there.
func (f *File) items(list *longList) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		known := maps.Clone(list.anchors)
		linesBefore := list.linesBefore
		for _, batch := range list.batches {
			text := batch
			if list.inBrackets {
				text = slices.Concat([]byte("["), batch, []byte("]"))
			}
			documents, err := parseDocuments(text, yaml.WithPlugin(known))
			if err != nil {
				f.syntaxError(err, linesBefore)
				return
			}
			for node := range walk(documents) {
				node.Line += linesBefore
			}
			for _, item := range documents[0].Content {
				if !yield(item) {
					return
				}
			}
			linesBefore += countLines(batch)
		}
	}
}

// walk yields some nodes and all below them. It does not follow aliases.
func walk(nodes []*yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		pending := slices.Clone(nodes)
		for len(pending) > 0 {
			last := len(pending) - 1
			node := pending[last]
			pending = append(pending[:last], node.Content...)
			if !yield(node) {
				return
			}
		}
	}
}

// anchors is the library's plugin by which one batch sees the anchors of another.
type anchors map[string]*yaml.Node

// NewAliasDataContext implements yaml.AliasDataPlugin.
func (a anchors) NewAliasDataContext(yaml.AliasDataServices) (yaml.AliasDataContext, error) {
	return a, nil
}

// BeginDocument implements yaml.AliasDataContext.
func (anchors) BeginDocument() error { return nil }

// EndDocument implements yaml.AliasDataContext.
func (anchors) EndDocument() error { return nil }

// DefineAnchor implements yaml.AliasDataContext.
func (a anchors) DefineAnchor(name string, node *yaml.Node) error {
	a[name] = node
	return nil
}

// ResolveAlias implements yaml.AliasDataContext.
func (a anchors) ResolveAlias(name string) (*yaml.Node, bool, error) {
	node, found := a[name]
	return node, found, nil
}
