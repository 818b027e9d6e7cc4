// Package pathmatch matches request paths in every way that a server behind the
// proxy might read them.
package pathmatch

import (
	"encoding/hex"
	"slices"
	"strings"
)

// Path is a request's path, without the query.
type Path struct {
	// Sent is the path as the client wrote it.
	Sent string
	// Plain says that it has no dot segment, doubled slash, backslash, ";" or
	// control character, escaped or not, and no escaped slash: every server
	// finds the same segments in it.
	Plain bool
	// Readings are what servers may make of it: decoded, in lower case, with no
	// empty segment. The first is the most usual.
	Readings []string
}

// Read takes apart a request target, whose query it drops.
func Read(target string) Path {
	sent, _, _ := strings.Cut(target, "?")
	once := unescape(sent, true)
	twice := unescape(once, true)
	p := Path{Sent: sent}
	p.Plain = !strings.Contains(sent, "#") && isPlain(twice) &&
		strings.Count(twice, "/") == strings.Count(sent, "/") && unescape(twice, true) == twice
	if p.Plain && once == twice {
		p.Readings = []string{strings.ToLower(sent[:1] + strings.TrimSuffix(once[1:], "/"))}
		return p
	}
	// Servers differ in what they decode, whether they drop ";" parameters, and
	// whether they resolve dots before merging slashes, after, or never.
	sent, _, _ = strings.Cut(sent, "#")
	once = unescape(sent, true)
	forms := []string{unescape(sent, false), slashed(unescape(sent, false)), once, slashed(once), slashed(unescape(once, true))}
	for _, form := range slices.Compact(forms) {
		segments := strings.Split(strings.ToLower(form), "/")
		for _, kept := range [][]string{withoutParameters(segments), segments} {
			for _, resolved := range [][]string{withoutDots(nonEmpty(kept)), withoutDots(kept), kept} {
				if reading := "/" + strings.Join(nonEmpty(resolved), "/"); !slices.Contains(p.Readings, reading) {
					p.Readings = append(p.Readings, reading)
				}
			}
		}
	}
	return p
}

func isPlain(path string) bool {
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "//") ||
		strings.ContainsFunc(path, func(r rune) bool { return r == '\\' || r == ';' || r < ' ' || r == 0x7f }) {
		return false
	}
	for segment := range strings.SplitSeq(path, "/") {
		// Windows drops the spaces and dots that end a name, so ".. " is "..".
		if segment != "" && segment[0] == '.' && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return true
}

// Unescape decodes each valid %XX and keeps the rest, as lenient servers do.
// net/url refuses the whole text instead, which would let one stray "%" hide it.
func Unescape(text string) string { return unescape(text, true) }

func unescape(text string, separators bool) string {
	if !strings.Contains(text, "%") {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			var b [1]byte
			if _, err := hex.Decode(b[:], []byte(text[i+1:i+3])); err == nil && (separators || b[0] != '/' && b[0] != '\\') {
				out, i = append(out, b[0]), i+2
				continue
			}
		}
		out = append(out, text[i])
	}
	return string(out)
}

func slashed(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func nonEmpty(segments []string) []string {
	return slices.DeleteFunc(slices.Clone(segments), func(segment string) bool { return segment == "" })
}

func withoutParameters(segments []string) []string {
	bare := make([]string, len(segments))
	for i, segment := range segments {
		bare[i], _, _ = strings.Cut(segment, ";")
	}
	return bare
}

func withoutDots(segments []string) []string {
	var resolved []string
	for _, segment := range segments {
		switch segment {
		case ".":
		case "..":
			resolved = resolved[:max(len(resolved)-1, 0)]
		default:
			resolved = append(resolved, segment)
		}
	}
	return resolved
}
