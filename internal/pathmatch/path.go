// Package pathmatch matches request paths in every way that a server behind the
// proxy might read them.
package pathmatch

import (
	"errors"
	"net/http"
	"slices"
	"strings"
)

// maxWork bounds the bytes that Parse goes through: the length of a path, times
// the number of ways to read it. There are at most 30, so 4 KiB always fit.
const maxWork = 128 << 10

// ErrTooLong is the error of a path that would take too long to match.
var ErrTooLong = errors.New("the path is too long: its length times the number of ways to read it is over 128 KiB")

// Path is a request's path, without the query.
type Path struct {
	// Sent is the path as the client wrote it.
	Sent string
	// Plain says that every server finds the same segments in the path. It has no
	// dot segment, doubled slash, backslash, ";" or control character, escaped or
	// not, and no escaped slash.
	Plain bool
	// Readings are what servers may make of the path: decoded, in lower case, and
	// with no empty segment. The first is the most usual.
	Readings []string
	// onlyReads says that the method is one such as GET, so the request may be for a static file.
	onlyReads bool
}

// Parse takes apart a request target, whose query it drops. The method is "" if
// it is unknown. The only error is ErrTooLong.
func Parse(method, target string) (Path, error) {
	sent, _, _ := strings.Cut(target, "?")
	if len(sent) > maxWork {
		return Path{}, ErrTooLong
	}
	path := Path{Sent: sent, onlyReads: isReadOnly(method)}
	once := Unescape(sent)
	twice := Unescape(once)
	path.Plain = isPlain(sent, twice)
	if path.Plain && once == twice {
		path.Readings = []string{strings.ToLower(withoutFinalSlash(once))}
		return path, nil
	}
	var err error
	path.Readings, err = allReadings(sent)
	return path, err
}

// IsPlain reports whether a path, as a policy gives it, would be Path.Plain.
func IsPlain(path string) bool { return isPlain(path, Unescape(Unescape(path))) }

func isReadOnly(method string) bool {
	switch strings.ToUpper(method) {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return true
	}
	return false
}

func withoutFinalSlash(path string) string {
	if path == "/" {
		return path
	}
	return strings.TrimSuffix(path, "/")
}

// isPlain takes a path as it was sent, and the same path decoded twice.
func isPlain(sent, decoded string) bool {
	if !strings.HasPrefix(sent, "/") || strings.Contains(sent, "#") || strings.Contains(decoded, "//") {
		return false
	}
	if strings.Count(decoded, "/") != strings.Count(sent, "/") || Unescape(decoded) != decoded {
		return false
	}
	for i := range len(decoded) {
		if c := decoded[i]; c == '\\' || c == ';' || c < ' ' || c == 0x7f {
			return false
		}
	}
	if !strings.Contains(decoded, "/.") {
		return true
	}
	for segment := range strings.SplitSeq(decoded, "/") {
		// Windows drops the spaces and dots that end a name, so ".. " is "..".
		if strings.HasPrefix(segment, ".") && strings.Trim(segment, ". ") == "" {
			return false
		}
	}
	return true
}

// allReadings reads a path in each way in which servers differ on it.
func allReadings(sent string) ([]string, error) {
	sent, _, _ = strings.Cut(sent, "#")
	var readings []string
	work := 0
	for _, decoded := range decodings(sent) {
		ways := waysToRead(decoded)
		work += len(sent) * len(ways)
		if work > maxWork {
			return nil, ErrTooLong
		}
		lower := strings.ToLower(decoded)
		for _, way := range ways {
			reading := way.read(lower)
			if !slices.Contains(readings, reading) {
				readings = append(readings, reading)
			}
		}
	}
	return readings, nil
}

// decodings covers servers that leave an escaped slash alone, that take a
// backslash for a slash, and that decode twice.
func decodings(sent string) []string {
	keptSlashes := unescape(sent, `/\`)
	once := Unescape(sent)
	all := []string{keptSlashes, forwardSlashes(keptSlashes), once, forwardSlashes(once), forwardSlashes(Unescape(once))}
	return slices.Compact(all)
}

func forwardSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

// dotRule says when a server resolves "." and ".." segments.
type dotRule int

const (
	afterMergingSlashes dotRule = iota
	beforeMergingSlashes
	never
)

// way is one way to split a decoded path into segments.
type way struct {
	// dropsParameters cuts each segment at its first ";", as Java's servers do.
	dropsParameters bool
	dots            dotRule
}

// waysToRead leaves out the ways that cannot change this path.
func waysToRead(path string) []way {
	rules := []dotRule{never}
	if strings.Contains(path, "/.") || strings.HasPrefix(path, ".") {
		rules = []dotRule{afterMergingSlashes, beforeMergingSlashes, never}
	}
	var ways []way
	if strings.Contains(path, ";") {
		for _, rule := range rules {
			ways = append(ways, way{dropsParameters: true, dots: rule})
		}
	}
	for _, rule := range rules {
		ways = append(ways, way{dots: rule})
	}
	return ways
}

// read returns the path with no empty segment.
func (w way) read(path string) string {
	out := make([]byte, 0, len(path)+1)
	// starts has the length of out before each segment that a ".." could remove.
	var starts []int32
	for segment := range strings.SplitSeq(path, "/") {
		if w.dropsParameters && segment != "" {
			segment, _, _ = strings.Cut(segment, ";")
		}
		switch {
		case segment == "" && w.dots != beforeMergingSlashes:
		case segment == "." && w.dots != never:
		case segment == ".." && w.dots != never:
			if last := len(starts) - 1; last >= 0 {
				out = out[:starts[last]]
				starts = starts[:last]
			}
		default:
			if w.dots != never {
				starts = append(starts, int32(len(out)))
			}
			if segment != "" {
				out = append(append(out, '/'), segment...)
			}
		}
	}
	if len(out) == 0 {
		return "/"
	}
	return string(out)
}
