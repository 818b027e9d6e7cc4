package pathmatch

import (
	"path"
	"slices"
	"strings"
)

// Index finds the patterns that a path matches, in a time that does not grow
// with their number. It is a tree with a level for each segment. The zero value
// is empty.
type Index struct {
	literal  map[string]*Index
	wildcard *Index
	// exact has the patterns that end here, and subtree those that also match
	// whatever follows.
	exact, subtree []Hit
}

// Hit is a pattern that matched.
type Hit struct {
	// Owner is the number that the pattern was added under.
	Owner   int
	Pattern *Pattern
	// Reading is the reading of the path that matched.
	Reading string
}

// Add adds a pattern. It must not run at the same time as Find.
func (x *Index) Add(pattern *Pattern, owner int) {
	node := x
	for _, segment := range pattern.segments {
		if segment != "" {
			node = node.child(segment)
		}
	}
	hit := Hit{Owner: owner, Pattern: pattern}
	isScript := slices.Contains(scriptEndings, strings.ToLower(path.Ext(pattern.text)))
	if pattern.anyTail || isScript {
		node.subtree = append(node.subtree, hit)
	} else {
		node.exact = append(node.exact, hit)
	}
}

// child returns the node for a pattern's segment, and makes it if need be.
func (x *Index) child(segment string) *Index {
	if isWildcard(segment) {
		if x.wildcard == nil {
			x.wildcard = new(Index)
		}
		return x.wildcard
	}
	if x.literal == nil {
		x.literal = map[string]*Index{}
	}
	segment = strings.ToLower(Unescape(segment))
	if x.literal[segment] == nil {
		x.literal[segment] = new(Index)
	}
	return x.literal[segment]
}

// Find appends the hits of each reading in turn, the most specific first. One
// owner may have several.
func (x *Index) Find(hits []Hit, p Path) []Hit {
	for _, reading := range p.Readings {
		first := len(hits)
		hits = x.find(hits, &speller{onlyReads: p.onlyReads}, reading[1:])
		for i := first; i < len(hits); i++ {
			hits[i].Reading = reading
		}
	}
	return hits
}

// find appends the hits of the segments in rest, from this node down.
func (x *Index) find(hits []Hit, s *speller, rest string) []Hit {
	if x == nil {
		return hits
	}
	if rest == "" {
		hits = append(hits, x.exact...)
		return append(hits, x.subtree...)
	}
	segment, after, _ := strings.Cut(rest, "/")
	others := s.otherSpellings(segment, len(after))
	hits = x.literal[segment].find(hits, s, after)
	hits = x.wildcard.find(hits, s, after)
	for _, name := range others {
		hits = x.literal[name].find(hits, s, after)
	}
	if after == "" && slices.Contains(others, "") {
		// Nothing is left of the last segment, as in "/login/%20" or "/login/.json".
		hits = append(hits, x.exact...)
	}
	return append(hits, x.subtree...)
}
