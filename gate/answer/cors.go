package answer

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/plans/parsed"
)

// maxEchoed is the longest list of header names that a preflight may ask for, in bytes.
const maxEchoed = 2048

const answersPreflight = "plangate answers this CORS preflight itself."

// IsPreflight reports whether a page asks what it may send.
func IsPreflight(r *message.Request) bool {
	if r.Method != http.MethodOptions {
		return false
	}
	_, asks := r.Header("access-control-request-method")
	return asks
}

// Preflight allows whatever is asked, as the request itself is decided when it
// comes. A preflight has no key. Were it passed on, anyone could use it to reach a
// handler that ignores the method, with no key and no limit.
func Preflight(r *message.Request, caller message.Caller) *Decision {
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

// AddCORSHeaders lets a page on an allowed origin read the response, and every
// header that the decision has so far.
func AddCORSHeaders(d *Decision, cors *parsed.CORS, r *message.Request) {
	if cors == nil {
		return
	}
	origin, _ := r.Header("origin")
	if cors.Allows(origin) {
		d.exposeHeaders()
		d.addHeader(message.AllowOriginHeader, cors.AllowOrigin(origin))
		if cors.Credentials {
			d.addHeader(message.AllowCredentialsHeader, "true")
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
		d.addHeader(message.ExposeHeadersHeader, strings.Join(names, ", "))
	}
}
