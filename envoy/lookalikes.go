package envoy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

const (
	// maxProgramSize is the most RE2 instructions that Envoy allows in a regular expression.
	maxProgramSize = 100
	// programOverhead is the instructions that every program has.
	programOverhead = 6
)

// headerPattern is a regular expression for header names. Size is an upper bound
// on its RE2 instructions: one for each letter, and one for each range of a class.
type headerPattern struct {
	Regex string
	Size  int
}

// ProgramSize is an upper bound on the size of the whole program.
func (p headerPattern) ProgramSize() int { return p.Size + programOverhead }

// IsOversize reports whether Envoy's limit must be raised, as for a very long name.
func (p headerPattern) IsOversize() bool { return p.ProgramSize() > maxProgramSize }

func (p headerPattern) then(next headerPattern) headerPattern {
	return headerPattern{p.Regex + next.Regex, p.Size + next.Size}
}

// anyMark is any punctuation that a header's name may have.
var anyMark = headerPattern{`[!-.^-\x60|-~]`, 3}

// otherMarks has, for each mark that a policy's header names may have, a class of all the other marks.
var otherMarks = map[rune]headerPattern{
	'-': {`[!-,.^-\x60|-~]`, 4},
	'.': {`[!-\-^-\x60|-~]`, 3},
	'_': {`[!-.^\x60|-~]`, 4},
	'~': {`[!-.^-\x60|]`, 3},
}

// lookAlikePatterns matches each header that starts as plangate's own do, and each
// that differs from a protected one only in its punctuation. Envoy tries every
// pattern on every header, so they are joined into as few as fit.
func lookAlikePatterns(protected []string) []headerPattern {
	patterns := []headerPattern{spellings(parsed.OwnHeaderPrefix, -1).then(headerPattern{`[!-~]*`, 3})}
	for _, pattern := range protectedPatterns(protected) {
		last := &patterns[len(patterns)-1]
		joined := last.then(headerPattern{"|", 1}).then(pattern)
		if joined.IsOversize() {
			patterns = append(patterns, pattern)
		} else {
			*last = joined
		}
	}
	return patterns
}

// protectedPatterns has one pattern for each mark of each name, as RE2 cannot say
// "any of these spellings but one".
func protectedPatterns(protected []string) []headerPattern {
	var patterns []headerPattern
	for _, name := range protected {
		// A policy that reads both x-mode and x_mode wants both to arrive.
		isTwin := func(other string) bool { return other != name && withHyphens(other) == withHyphens(name) }
		if slices.ContainsFunc(protected, isTwin) {
			continue
		}
		for position, letter := range name {
			_, isMark := otherMarks[letter]
			if isMark {
				patterns = append(patterns, spellings(name, position))
			}
		}
	}
	return patterns
}

var withHyphens = strings.NewReplacer("_", "-", ".", "-", "~", "-").Replace

// spellings matches a name with any punctuation, except that the mark at one
// position must differ from the name's own. A position of -1 is none.
func spellings(name string, differsAt int) headerPattern {
	var pattern headerPattern
	for position, letter := range name {
		others, isMark := otherMarks[letter]
		switch {
		case !isMark:
			pattern = pattern.then(headerPattern{regexp.QuoteMeta(string(letter)), 1})
		case position == differsAt:
			pattern = pattern.then(others)
		default:
			pattern = pattern.then(anyMark)
		}
	}
	return pattern
}
