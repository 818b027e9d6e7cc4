package meter

import "strings"

// route is one pattern of an endpoint.
type route struct {
	*endpoint
	segments []segmentPattern
	// isOpen says that any segments may follow.
	isOpen bool
}

// segmentPattern is the text before and after a star, or else the whole text.
type segmentPattern struct {
	before, after string
	hasStar       bool
}

func newRoute(pattern string, e *endpoint) route {
	r := route{endpoint: e}
	pattern, r.isOpen = strings.CutSuffix(pattern, "/**")
	for segment := range strings.SplitSeq(pattern, "/") {
		before, after, hasStar := strings.Cut(segment, "*")
		r.segments = append(r.segments, segmentPattern{before, after, hasStar})
	}
	return r
}

func (p *segmentPattern) fits(segment string) bool {
	if !p.hasStar {
		return segment == p.before
	}
	rest, starts := strings.CutPrefix(segment, p.before)
	return starts && strings.HasSuffix(rest, p.after)
}

func (r *route) fits(path []string) bool {
	if len(path) < len(r.segments) || len(path) > len(r.segments) && !r.isOpen {
		return false
	}
	for i := range r.segments {
		if !r.segments[i].fits(path[i]) {
			return false
		}
	}
	return true
}

func (r *route) fitsEnd(path []string) bool {
	return r.fits(path[max(len(path)-len(r.segments), 0):])
}

// hidesOperation reports whether a wildcard stands for the end of a path such as
// models/NAME:generateContent, where the operation follows a colon.
func (r *route) hidesOperation(path []string) bool {
	namesOperation := strings.HasPrefix(r.segments[len(r.segments)-1].after, ":")
	return strings.Contains(path[len(path)-1], ":") && !namesOperation
}
