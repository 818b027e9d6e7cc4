// Package wildcard matches patterns in which "*" stands for any text.
package wildcard

import "strings"

// Matches compares letter for letter. Unlike in path.Match, "*" also stands for
// "/", which the names of many models have.
func Matches(pattern, text string) bool {
	prefix, pattern, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		return text == prefix
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		part, rest, isInner := strings.Cut(pattern, "*")
		if !isInner {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		pattern = rest
	}
	return false
}
