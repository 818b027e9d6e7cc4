package gate

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// The response headers of CORS.
const (
	AllowOriginHeader      = "access-control-allow-origin"
	AllowCredentialsHeader = "access-control-allow-credentials"
	exposeHeadersHeader    = "access-control-expose-headers"
)

// Merge is how one of a Decision's headers joins the API's own of that name.
type Merge int

const (
	// Replace takes the place of the API's header.
	Replace Merge = iota
	// Append adds to the API's header, which is a list.
	Append
	// IfAbsent yields to the API's header.
	IfAbsent
)

// Merge says how the header joins a response of the API. The API's own CORS headers survive.
func (h Header) Merge() Merge {
	switch h.Name {
	case AllowOriginHeader, AllowCredentialsHeader:
		return IfAbsent
	case exposeHeadersHeader, "vary":
		return Append
	}
	return Replace
}

// maxEchoed is the longest list of header names that a preflight may ask for, in bytes.
const maxEchoed = 2048

const answersPreflight = "plangate answers this CORS preflight itself."

// isPreflight reports whether a page on an allowed origin asks what it may send.
func isPreflight(cors *parsed.CORS, r *Request) bool {
	if cors == nil || r.Method != http.MethodOptions {
		return false
	}
	origin, _ := r.Header("origin")
	_, asks := r.Header("access-control-request-method")
	return asks && cors.Allows(origin)
}

// answerPreflight allows whatever is asked, as the request itself is decided when it
// comes. A preflight has no key. Were it passed on, anyone could use it to reach a
// handler that ignores the method, with no key and no limit.
func answerPreflight(r *Request, caller Caller) *Decision {
	d := &Decision{Reason: Answered, Status: http.StatusNoContent, Detail: answersPreflight, Caller: caller}
	echo := func(asked, allowed string) {
		names, _ := r.Header(asked)
		if names != "" && len(names) <= maxEchoed && !strings.ContainsFunc(names, isNotInNameList) {
			d.addHeader(allowed, names)
		}
	}
	echo("access-control-request-method", "access-control-allow-methods")
	echo("access-control-request-headers", "access-control-allow-headers")
	d.addHeader("access-control-max-age", "600")
	return d
}

func isNotInNameList(r rune) bool {
	return r < ' ' || r > '~' || strings.ContainsRune(`"()/:;<=>?@[\]{}`, r)
}

// addCORSHeaders lets a page on an allowed origin read the response, and every
// header that the decision has so far.
func (d *Decision) addCORSHeaders(cors *parsed.CORS, r *Request) {
	if cors == nil {
		return
	}
	origin, _ := r.Header("origin")
	if cors.Allows(origin) {
		d.exposeHeaders()
		d.addHeader(AllowOriginHeader, cors.AllowOrigin(origin))
		if cors.Credentials {
			d.addHeader(AllowCredentialsHeader, "true")
		}
	}
	// A cache must not give one origin's response to another, nor to a request without one.
	d.addHeader("vary", "origin")
}

func (d *Decision) exposeHeaders() {
	var names []string
	for _, h := range d.Headers {
		if !strings.HasPrefix(h.Name, "access-control-") && !strings.Contains(h.Name, "content-type") {
			names = append(names, h.Name)
		}
	}
	if len(names) > 0 {
		d.addHeader(exposeHeadersHeader, strings.Join(names, ", "))
	}
}
