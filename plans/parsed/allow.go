package parsed

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/wildcard"
)

// Level says whose setting a cap or an allow is.
type Level string

// The levels, as callers are told of them.
const (
	OfPlan    Level = "plan"
	OfAccount Level = "account"
	OfKey     Level = "key"
)

// AllowLists are the lists of an allow. An empty one narrows nothing.
type AllowLists struct {
	// Models are patterns in which "*" stands for any text.
	Models []string
	Paths  []*pathmatch.Pattern
	// Methods are in upper case. With GET, they have HEAD.
	Methods []string
	// Origins are as ParseOrigin returns them.
	Origins   []string
	Addresses []netip.Prefix
}

// Access is the allow of one level. Asking it takes a time that does
// not grow with the length of its lists.
type Access struct {
	Level Level
	AllowLists

	models    wildcard.Set
	paths     pathmatch.Index
	origins   map[string]bool
	addresses Callers
}

// NewAccess indexes some lists.
func NewAccess(level Level, lists AllowLists) *Access {
	a := &Access{Level: level, AllowLists: lists, origins: map[string]bool{}}
	for _, pattern := range lists.Models {
		a.models.Add(pattern)
	}
	for i, pattern := range lists.Paths {
		a.paths.Add(pattern, i)
	}
	for _, origin := range lists.Origins {
		a.origins[origin] = true
	}
	for _, prefix := range lists.Addresses {
		a.addresses.AddRange(prefix)
	}
	return a
}

// HasModel reports whether a model fits one of Models, letter for letter.
func (a *Access) HasModel(model string) bool { return a.models.Matches(model) }

// HasPath reports whether every server would read a path as one of Paths.
func (a *Access) HasPath(path pathmatch.Path) bool {
	if !path.Plain {
		return false
	}
	hits := a.paths.Find(make([]pathmatch.Hit, 0, 4), path)
	return slices.ContainsFunc(hits, func(hit pathmatch.Hit) bool { return hit.Pattern.MatchesAsSent(path) })
}

// HasAddress reports whether an address is in one of Addresses.
func (a *Access) HasAddress(address netip.Addr) bool { return a.addresses.HasAddress(address) }

// HasOrigin reports whether a request's origin header is one of Origins.
func (a *Access) HasOrigin(origin string) bool {
	if !IsOrigin(origin) {
		return false
	}
	if a.origins[origin] || a.origins["*"] {
		return true
	}
	scheme, host, _ := strings.Cut(origin, "://")
	for {
		label, domain, found := strings.Cut(host, ".")
		if !found || label == "" {
			return false
		}
		if a.origins[scheme+"://*."+domain] {
			return true
		}
		host = domain
	}
}

// IsOrigin reports whether a header names one origin, as a browser would write it.
func IsOrigin(text string) bool {
	return len(text) <= maxOrigin && !strings.Contains(text, "*") && originPattern.MatchString(text)
}
