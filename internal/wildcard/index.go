package wildcard

import (
	"iter"
	"slices"
	"strings"
)

// Index holds numbered patterns, and tries only those that start or end as a text
// does. One with a "*" at both ends is tried on every text. The zero value is empty.
type Index struct {
	// A pattern is filed under the longer of its texts before the first "*" and after the last.
	byStart, byEnd shelf
}

type shelf struct {
	patterns map[string][]numbered
	// lengths are those of the map's keys, each once.
	lengths []int
}

type numbered struct {
	pattern string
	number  int
}

// Add adds a pattern. Several may have the same number.
func (x *Index) Add(pattern string, number int) {
	start, _, _ := strings.Cut(pattern, "*")
	end := pattern[strings.LastIndexByte(pattern, '*')+1:]
	if len(end) > len(start) {
		x.byEnd.add(end, numbered{pattern, number})
	} else {
		x.byStart.add(start, numbered{pattern, number})
	}
}

func (s *shelf) add(key string, entry numbered) {
	if s.patterns == nil {
		s.patterns = map[string][]numbered{}
	}
	s.patterns[key] = append(s.patterns[key], entry)
	if !slices.Contains(s.lengths, len(key)) {
		s.lengths = append(s.lengths, len(key))
	}
}

// Matching yields the number of each pattern that matches letter for letter, in no order.
func (x *Index) Matching(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		// try reports whether the caller wants more.
		try := func(candidates []numbered) bool {
			for _, c := range candidates {
				if Matches(c.pattern, text) && !yield(c.number) {
					return false
				}
			}
			return true
		}
		for _, length := range x.byStart.lengths {
			if length <= len(text) && !try(x.byStart.patterns[text[:length]]) {
				return
			}
		}
		for _, length := range x.byEnd.lengths {
			if length <= len(text) && !try(x.byEnd.patterns[text[len(text)-length:]]) {
				return
			}
		}
	}
}
