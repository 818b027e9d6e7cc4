package envoy

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// node is a value in a user's config, with any alias resolved. The zero node is an
// absent value, which has no fields, no items and no text.
type node struct{ *yaml.Node }

func resolve(n *yaml.Node) node {
	if n.Kind == yaml.AliasNode {
		return node{n.Alias}
	}
	return node{n}
}

// parseOwn reads YAML that a template wrote, and drops its comments.
func parseOwn(text string) node {
	var tree yaml.Node
	err := yaml.Unmarshal([]byte(text), &tree)
	if err != nil {
		panic(err)
	}
	own := node{tree.Content[0]}
	for inner := range own.descendants() {
		inner.HeadComment, inner.LineComment, inner.FootComment = "", "", ""
	}
	return own
}

func (n node) exists() bool { return n.Node != nil && n.ShortTag() != "!!null" }

func (n node) isMap() bool { return n.Node != nil && n.Kind == yaml.MappingNode }

func (n node) text() string {
	if !n.exists() {
		return ""
	}
	return n.Value
}

// numberOr returns a whole number, or a default if the value is none. Envoy takes 2.0 for 2.
func (n node) numberOr(whenAbsent int) int {
	number, err := strconv.ParseFloat(n.text(), 64)
	if err != nil {
		return whenAbsent
	}
	return int(number)
}

func (n node) isTrue() bool {
	return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(n.text()))
}

// fields yields a map's names and values, in their order.
func (n node) fields() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		for i := 0; n.isMap() && i < len(n.Content); i += 2 {
			if !yield(resolve(n.Content[i]).Value, resolve(n.Content[i+1])) {
				return
			}
		}
	}
}

// position returns the index in Content of a field's key, or -1. Envoy takes a name
// as http_filters or as httpFilters.
func (n node) position(name string) int {
	for i := 0; n.isMap() && i < len(n.Content); i += 2 {
		key := n.Content[i].Value
		if key == name || strings.EqualFold(key, strings.ReplaceAll(name, "_", "")) {
			return i
		}
	}
	return -1
}

// field follows a path of names.
func (n node) field(path ...string) node {
	for _, name := range path {
		i := n.position(name)
		if i < 0 {
			return node{}
		}
		n = resolve(n.Content[i+1])
	}
	return n
}

// items returns a list's items. Envoy takes a lone map for a list of one.
func (n node) items() []node {
	if !n.exists() {
		return nil
	}
	if n.isMap() {
		return []node{n}
	}
	var items []node
	for _, item := range n.Content {
		items = append(items, resolve(item))
	}
	return items
}

// descendants yields the node and all below it, each once, however many aliases lead to it.
func (n node) descendants() iter.Seq[node] {
	return func(yield func(node) bool) {
		seen := map[node]bool{{}: true}
		waiting := []node{n}
		for len(waiting) > 0 {
			next := waiting[0]
			waiting = waiting[1:]
			if seen[next] {
				continue
			}
			seen[next] = true
			if !yield(next) {
				return
			}
			for _, child := range next.Content {
				waiting = append(waiting, resolve(child))
			}
		}
	}
}

// ensure returns a map's field as a node of a kind, and makes it one if it is not.
func (n node) ensure(name string, kind yaml.Kind) node {
	current := n.field(name)
	if current.exists() && current.Kind == kind {
		return current
	}
	i := n.position(name)
	if i < 0 {
		i = len(n.Content)
		n.Content = append(n.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, nil)
	}
	made := &yaml.Node{Kind: kind}
	if current.isMap() {
		made.Content = []*yaml.Node{n.Content[i+1]}
	}
	n.Content[i+1] = made
	return node{made}
}

// set gives a map's field a plain value, such as a number.
func (n node) set(name, value string) {
	field := n.ensure(name, yaml.ScalarNode)
	field.Value = value
}

// dropIfEmpty removes a field whose map or list has nothing in it.
func (n node) dropIfEmpty(name string) {
	i := n.position(name)
	if i >= 0 && len(n.field(name).Content) == 0 {
		n.Content = slices.Delete(n.Content, i, i+2)
	}
}
