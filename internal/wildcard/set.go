package wildcard

import (
	"slices"
	"strings"
)

// Set holds patterns, and tries only those that start as a text does. The zero value is empty.
type Set struct {
	// byPrefix has the patterns by what stands before their first "*".
	byPrefix map[string][]string
	// lengths are those of the prefixes, each once.
	lengths []int
}

// Add adds a pattern.
func (s *Set) Add(pattern string) {
	prefix, _, _ := strings.Cut(pattern, "*")
	if s.byPrefix == nil {
		s.byPrefix = map[string][]string{}
	}
	s.byPrefix[prefix] = append(s.byPrefix[prefix], pattern)
	if !slices.Contains(s.lengths, len(prefix)) {
		s.lengths = append(s.lengths, len(prefix))
	}
}

// Matches reports whether any of the patterns matches, letter for letter.
func (s *Set) Matches(text string) bool {
	matches := func(pattern string) bool { return Matches(pattern, text) }
	for _, length := range s.lengths {
		if length <= len(text) && slices.ContainsFunc(s.byPrefix[text[:length]], matches) {
			return true
		}
	}
	return false
}
