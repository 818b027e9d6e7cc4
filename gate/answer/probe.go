package answer

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/gate/message"
)

// A probe asks whether plangate decides the requests to a URL.
const (
	// ProbeParameter in the query makes a request a probe. A header would not do,
	// as only some doors send every header.
	ProbeParameter = "plangate-probe"
	// ProbeHeader marks plangate's answer, whatever a proxy makes of its status.
	ProbeHeader = "x-plangate-probe"
)

// IsProbe reports whether a request is a probe.
func IsProbe(r *message.Request) bool {
	if !strings.Contains(r.Target, ProbeParameter) {
		return false
	}
	for name := range r.QueryPairs {
		if name == ProbeParameter {
			return true
		}
	}
	return false
}

// Probe answers a probe, which needs no key, costs nothing and never reaches the API.
// Its status is an error, so that no client or cache takes it for the API's response.
func Probe(caller message.Caller) *Decision {
	const detail = "plangate answers this probe itself."
	d := &Decision{Reason: Answered, Status: http.StatusBadRequest, Detail: detail, Caller: caller}
	d.addHeader(ProbeHeader, "answered")
	d.addHeader("cache-control", "no-store")
	d.setBody("text/plain", detail+"\n")
	return d
}
