package parsed

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/wildcard"
)

// Match selects requests. Each field that is set must have an item that fits.
type Match struct {
	Paths []*pathmatch.Pattern
	// Methods are in upper case. With GET, they have HEAD.
	Methods []string
	// Hosts are in lower case, with no port, and may start with "*.".
	Hosts []string
	// Headers must all fit.
	Headers []HeaderMatch
	// Body's fields must all fit.
	Body  []BodyMatch
	Plans []string
	When  *expr.Expr
}

// HeaderMatch wants a header to have one of some values; "*" is any.
type HeaderMatch struct {
	Name   string
	Values []string
}

// BodyMatch wants a field of a JSON body to fit one of some patterns, in which
// "*" stands for any text.
type BodyMatch struct {
	Path     string
	Patterns []string
}

// Matches reports whether the field's value fits, whatever its letter case and
// the space around it. That is enough for a rule's limits to apply.
func (m BodyMatch) Matches(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return slices.ContainsFunc(m.Patterns, func(pattern string) bool { return wildcard.Matches(strings.ToLower(pattern), value) })
}

// MatchesExactly reports whether the value fits letter for letter, as what a rule loosens requires.
func (m BodyMatch) MatchesExactly(value string) bool {
	return slices.ContainsFunc(m.Patterns, func(pattern string) bool { return wildcard.Matches(pattern, value) })
}
