package plans

import (
	"net/url"
	"slices"
	"time"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/internal/yamlread"
)

// require reports each of the named fields that a map lacks.
func require(v yamlread.Value, f yamlread.Fields, what string, required ...string) {
	for _, name := range required {
		if !f.Get(name).Present() && !f.Misspelt {
			v.Errorf("%s needs the field %s", what, name)
		}
	}
}

// read parses a single value. It returns false if that is absent or has a problem.
func read[T any](v yamlread.Value, parse func(string) (T, error)) (T, bool) {
	text, ok := v.Text()
	if !ok {
		var zero T
		return zero, false
	}
	value, err := parse(text)
	return value, v.Check(err)
}

// readEach parses the items of a list that may be absent, but not empty.
func readEach[T any](v yamlread.Value, parse func(string) (T, error)) []T {
	var all []T
	for _, item := range v.Some() {
		value, ok := read(item, parse)
		if ok {
			all = append(all, value)
		}
	}
	return all
}

func asItIs(text string) (string, error) { return text, nil }

func readFlag(v yamlread.Value, fallback bool) bool {
	if !v.Present() {
		return fallback
	}
	return v.Bool()
}

// readChoice returns one of the choices, or else the fallback.
func readChoice[T ~string](v yamlread.Value, fallback T, choices ...T) T {
	i := v.Choice(namesOf(choices)...)
	if i < 0 {
		return fallback
	}
	return choices[i]
}

func namesOf[T ~string](choices []T) []string {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return names
}

func readDuration(v yamlread.Value, fallback time.Duration) time.Duration {
	length, ok := read(v, timetext.ParseDuration)
	if !ok {
		return fallback
	}
	return length
}

// readTime returns the zero time for an absent value.
func readTime(v yamlread.Value) time.Time {
	t, _ := read(v, timetext.ParseTime)
	return t
}

func isURL(text string, schemes ...string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Hostname() != "" && slices.Contains(schemes, address.Scheme)
}

// sortedSet sorts items in place, and drops the repeats.
func sortedSet[T ~string | ~int](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
