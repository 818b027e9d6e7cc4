package meter

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// urlPath is the decoded path of a request.
type urlPath struct {
	// segments has none that is empty or ".". lower has the same in lower case.
	segments, lower []string
	// isAmbiguous says that servers differ on where the path leads.
	isAmbiguous bool
}

func parsePath(target string) urlPath {
	path, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(path)
	if err == nil {
		path = decoded
	}
	// Some servers cut a path short at one of these, or decode it again.
	isOdd := func(r rune) bool { return r <= ' ' || strings.ContainsRune(`;#?\%`, r) }
	segments := segmentsOf(path)
	return urlPath{
		segments:    segments,
		lower:       segmentsOf(strings.ToLower(path)),
		isAmbiguous: strings.ContainsFunc(path, isOdd) || slices.Contains(segments, ".."),
	}
}

func segmentsOf(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "/"), func(segment string) bool { return segment == "" || segment == "." })
}

// apiRoot is a segment with which an API's own paths begin, such as v1 or v1beta.
var apiRoot = regexp.MustCompile(`^(v\d[a-z\d]*|openai)$`)

// operations end the usual paths of calls to a model. A lax server may run one whatever follows it.
var operations = []string{"completions", "messages", "responses", "embeddings", "generate"}

// withinAPI returns the segments, in lower case, that follow the API's root. A
// gateway may put any prefix before that.
func (p urlPath) withinAPI() []string {
	for i, segment := range p.lower {
		if slices.Contains(operations, segment) {
			break
		}
		if !apiRoot.MatchString(segment) {
			continue
		}
		rest := p.lower[i+1:]
		if len(rest) > 0 && apiRoot.MatchString(rest[0]) {
			return rest[1:]
		}
		return rest
	}
	return p.lower
}
