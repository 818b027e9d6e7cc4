package pathmatch

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// staticEndings are those of the files that a page loads beside itself. A GET of
// /app.js is for such a file, not for the route /app.
var staticEndings = strings.Fields(`.js .mjs .cjs .css .map .wasm .webmanifest .ico .png .jpg .jpeg .gif .svg .webp .avif
	.woff .woff2 .ttf .otf .eot .mp3 .mp4 .ogg .webm`)

// scriptEndings are those of files that also get the paths below them: a server
// runs /login.php for /login.php/x.
var scriptEndings = []string{".php", ".cgi", ".aspx", ".ashx"}

// trimmed is a segment as the most lenient server sees it. C code stops at a NUL,
// and a proxy that decodes makes "?" and "#" end the path. Spring, Flask and
// Express trim white space. Windows drops the dots that end a name.
func trimmed(segment string) string {
	if end := strings.IndexAny(segment, "\x00?#"); end >= 0 {
		segment = segment[:end]
	}
	segment = strings.TrimLeftFunc(segment, isBlank)
	return strings.TrimRightFunc(segment, func(r rune) bool { return r == '.' || isBlank(r) })
}

// isBlank includes bytes that are not UTF-8, as 0x85 and 0xA0 are spaces in Latin-1.
func isBlank(r rune) bool {
	return r <= ' ' || r == utf8.RuneError || r == '\ufeff' || unicode.IsSpace(r)
}

// speller finds what servers may take the segments of one reading for.
type speller struct {
	// onlyReads is Path.onlyReads.
	onlyReads bool
	// known has the results so far, by the number of bytes after the segment. A
	// segment may be long, and many patterns may ask about it.
	known map[int][]string
}

// otherSpellings returns the other names that a server may take a segment for.
func (s *speller) otherSpellings(segment string, bytesAfter int) []string {
	if names, ok := s.known[bytesAfter]; ok {
		return names
	}
	var names []string
	name := trimmed(segment)
	if name != segment {
		names = append(names, name)
	}
	if bytesAfter == 0 {
		names = append(names, s.withoutEndings(name)...)
	}
	if len(names) > 0 {
		if s.known == nil {
			s.known = map[int][]string{}
		}
		s.known[bytesAfter] = names
	}
	return names
}

// withoutEndings is for the last segment, from which Rails, Spring and Apache drop an ending such as ".json".
func (s *speller) withoutEndings(name string) []string {
	firstDot := strings.IndexByte(name, '.')
	lastDot := strings.LastIndexByte(name, '.')
	switch {
	case firstDot < 0, s.onlyReads && slices.Contains(staticEndings, name[lastDot:]):
		return nil
	case firstDot == lastDot:
		return []string{name[:lastDot]}
	}
	return []string{name[:lastDot], name[:firstDot]}
}

// NormalParameter is the one value under which all spellings of a decoded path
// parameter are counted.
func NormalParameter(value string) string {
	value = strings.ToLower(value)
	if name := trimmed(value); name != "" {
		return name
	}
	return value
}
