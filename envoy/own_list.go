package envoy

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v4"
)

// ownList is a list in the user's config that holds parts of plangate's.
type ownList struct {
	parent node
	name   string
	// identify names an item of plangate's. It returns "" for one of the user's.
	identify func(item node) string
}

// theirs lists the user's own items.
func (l ownList) theirs() []node {
	return slices.DeleteFunc(l.parent.field(l.name).items(), func(item node) bool { return l.identify(item) != "" })
}

// put replaces plangate's items by others, which are YAML maps. They go before the
// user's item at an index. An item that would not change is kept, with any comments.
func (l ownList) put(index int, texts []string) {
	if len(texts) == 0 && len(l.theirs()) == len(l.parent.field(l.name).items()) {
		return
	}
	list := l.parent.ensure(l.name, yaml.SequenceNode)
	previous := map[string]*yaml.Node{}
	var theirs []*yaml.Node
	for _, item := range list.Content {
		identity := l.identify(resolve(item))
		if identity != "" {
			previous[identity] = item
		} else {
			theirs = append(theirs, item)
		}
	}
	var ours []*yaml.Node
	for _, text := range texts {
		item := parseOwn(text)
		ours = append(ours, keepOrReplace(previous[l.identify(item)], item))
	}
	// In brackets, all of plangate's items would stand on one line.
	list.Style &^= yaml.FlowStyle
	list.Content = slices.Insert(theirs, index, ours...)
	l.parent.dropIfEmpty(l.name)
}

// keepOrReplace returns the node to write for an item, given the one that it had before or nil.
func keepOrReplace(previous *yaml.Node, item node) *yaml.Node {
	if previous == nil {
		return item.Node
	}
	old := resolve(previous)
	if !bytes.Equal(appendJSON(nil, old), appendJSON(nil, item)) {
		// The node itself stays, as an alias or a comment of the user's may refer to it.
		old.Content = item.Content
	}
	return previous
}

// place returns the index for put that leaves plangate's items where they are, or else adds them last.
func (l ownList) place() int {
	items := l.parent.field(l.name).items()
	i := slices.IndexFunc(items, func(item node) bool { return l.identify(item) != "" })
	if i >= 0 {
		return i
	}
	return len(items)
}
