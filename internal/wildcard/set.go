package wildcard

// Set holds patterns. The zero value is empty.
type Set struct{ index Index }

// Add adds a pattern.
func (s *Set) Add(pattern string) { s.index.Add(pattern, 0) }

// Matches reports whether any of the patterns matches, letter for letter.
func (s *Set) Matches(text string) bool {
	for range s.index.Matching(text) {
		return true
	}
	return false
}
