package pathmatch

import "strings"

// Index finds the patterns that a path matches, in a time that does not grow
// with their number. The zero value is empty.
type Index struct {
	literal     map[string]*Index
	wild        *Index
	ends, tails []Hit
}

// Hit is a pattern that matched, with the number that it was added under.
type Hit struct {
	Owner   int
	Pattern *Pattern
	// Reading is the reading of the path that matched.
	Reading string
}

// Add is not safe for use beside Find.
func (x *Index) Add(pattern *Pattern, owner int) {
	for _, segment := range pattern.segments {
		if segment != "" {
			x = x.child(segment)
		}
	}
	if hit := (Hit{Owner: owner, Pattern: pattern}); pattern.anyTail {
		x.tails = append(x.tails, hit)
	} else {
		x.ends = append(x.ends, hit)
	}
}

func (x *Index) child(segment string) *Index {
	if isWild(segment) {
		if x.wild == nil {
			x.wild = new(Index)
		}
		return x.wild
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
func (x *Index) Find(hits []Hit, path Path) []Hit {
	for _, reading := range path.Readings {
		from := len(hits)
		hits = x.find(hits, reading[1:])
		for i := from; i < len(hits); i++ {
			hits[i].Reading = reading
		}
	}
	return hits
}

func (x *Index) find(hits []Hit, rest string) []Hit {
	if x == nil {
		return hits
	}
	if rest == "" {
		hits = append(hits, x.ends...)
	} else {
		segment, after, _ := strings.Cut(rest, "/")
		hits = x.wild.find(x.literal[segment].find(hits, after), after)
	}
	return append(hits, x.tails...)
}
