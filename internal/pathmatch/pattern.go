package pathmatch

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Pattern is a path whose segments may be {name} or * (any one segment), and
// whose last may be ** (any number, even none).
type Pattern struct {
	text string
	// segments are as written, without the **. A trailing slash leaves an empty one.
	segments []string
	// anyTail says that the pattern ends in **.
	anyTail bool
}

var (
	parameter = regexp.MustCompile(`^\{\w+\}$`)
	// otherParameter is how Flask, Django and Next.js write one.
	otherParameter = regexp.MustCompile(`^(<.+>|\[.+\])$`)
)

// Compile parses a pattern.
func Compile(text string) (*Pattern, error) {
	if !strings.HasPrefix(text, "/") {
		return nil, errors.New("a path starts with /")
	}
	if strings.ContainsAny(text, "?#") {
		return nil, errors.New("a path is matched without its query; use when: for that")
	}
	if strings.Contains(text, " /") || strings.Contains(text, ",/") {
		return nil, errors.New("list several paths as [/a, /b]")
	}
	if !IsPlain(text) {
		return nil, errors.New(`write the plain path, with no "//", ".", "..", ";" or backslash; ` +
			"other spellings are caught too")
	}
	p := &Pattern{text: text, segments: strings.Split(text[1:], "/")}
	if last := len(p.segments) - 1; p.segments[last] == "**" {
		p.segments = p.segments[:last]
		p.anyTail = true
	}
	for i, segment := range p.segments {
		switch {
		case parameter.MatchString(segment) && p.position(segment[1:len(segment)-1]) != i:
			return nil, errors.New(segment + " is used twice")
		case segment != "*" && !parameter.MatchString(segment) && strings.ContainsAny(segment, "*{}"):
			return nil, errors.New("{name} and * stand for one whole segment, and ** only for the end of the path")
		case otherParameter.MatchString(segment):
			return nil, errors.New("write a parameter as {name}, or percent-encode the brackets")
		case strings.HasPrefix(segment, ":"):
			return nil, errors.New("write a parameter as {" + segment[1:] + "}, or a leading colon as %3A")
		}
	}
	return p, nil
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.text }

func isWildcard(segment string) bool { return segment == "*" || strings.HasPrefix(segment, "{") }

// position returns the index of the segment {name}, or -1.
func (p *Pattern) position(name string) int {
	return slices.IndexFunc(p.segments, func(segment string) bool {
		return strings.HasPrefix(segment, "{") && strings.EqualFold(strings.Trim(segment, "{}"), name)
	})
}

// HasParameter reports whether the pattern has the segment {name}.
func (p *Pattern) HasParameter(name string) bool { return p.position(name) >= 0 }

// Parameter returns what {name} stands for in a reading that matched, or "".
func (p *Pattern) Parameter(name, reading string) string {
	position := p.position(name)
	if position < 0 {
		return ""
	}
	segments := strings.SplitN(reading[1:], "/", position+2)
	return NormalParameter(segments[position])
}

// MatchesAsSent reports whether the path matches letter for letter.
func (p *Pattern) MatchesAsSent(path Path) bool {
	rest, more := strings.CutPrefix(path.Sent, "/")
	for _, want := range p.segments {
		if !more {
			return false
		}
		var segment string
		segment, rest, more = strings.Cut(rest, "/")
		if segment != want && (segment == "" || !isWildcard(want)) {
			return false
		}
	}
	return !more || p.anyTail
}
