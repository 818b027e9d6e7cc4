package module

import (
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

// Verdict is what Envoy does next with a request.
type Verdict uint8

// The verdicts.
const (
	// Refuse answers in the API's place.
	Refuse Verdict = iota
	// Admit lets the request go on.
	Admit
	// ReadBody shows the request again once its body is whole, or too large.
	ReadBody
)

// Answer tells Envoy what to do with a request.
type Answer struct {
	Verdict Verdict
	// Status goes with Refuse, and MaxBody, in bytes, with ReadBody.
	Status  int
	MaxBody int

	RemoveFromRequest []string
	SetOnRequest      []gate.Header
	// Response has the response's headers, by their gate.Merge. Those of a refusal are all appended.
	Response [3][]gate.Header
	// Metadata is for Envoy's access log and later filters.
	Metadata []gate.Header
	// Body is a refusal's. With Admit it replaces the request's, unless it is "".
	Body string
	// Exchange is set if an admitted request must be followed. It must be closed.
	Exchange *Exchange
}

// Reset empties the answer for another use.
func (a *Answer) Reset() {
	*a = Answer{
		SetOnRequest: emptied(a.SetOnRequest),
		Response:     [...][]gate.Header{emptied(a.Response[0]), emptied(a.Response[1]), emptied(a.Response[2])},
		Metadata:     emptied(a.Metadata),
	}
}

func (a *Answer) admit(d *gate.Decision, rewrite gate.Rewrite) {
	a.Verdict = Admit
	a.RemoveFromRequest = rewrite.RemoveHeaders
	callerHeaders := d.Caller.Headers()
	a.SetOnRequest = appendWithValue(a.SetOnRequest, callerHeaders[:]...)
	a.SetOnRequest = appendWithValue(a.SetOnRequest, gate.Header{Name: ":path", Value: rewrite.Target})
	for _, h := range d.Headers {
		merge := h.Merge()
		a.Response[merge] = append(a.Response[merge], h)
	}
	a.describe(d)
}

func (a *Answer) refuse(d *gate.Decision) {
	a.Verdict = Refuse
	a.Status = d.Status
	a.Response[gate.Append] = append(a.Response[gate.Append], d.Headers...)
	a.Body = d.Body
	a.describe(d)
}

// fail replaces whatever the answer holds by a 503.
func (a *Answer) fail(detail string) {
	if a.Exchange != nil {
		a.Exchange.Close(false)
	}
	a.Reset()
	a.refuse(unavailable(detail))
}

func (a *Answer) describe(d *gate.Decision) {
	entries := door.Describe(d)
	a.Metadata = appendWithValue(a.Metadata, entries[:]...)
}

// appendWithValue leaves out the headers whose value is "".
func appendWithValue(list []gate.Header, headers ...gate.Header) []gate.Header {
	for _, h := range headers {
		if h.Value != "" {
			list = append(list, h)
		}
	}
	return list
}
