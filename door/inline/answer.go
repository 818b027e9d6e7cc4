package inline

import (
	"strconv"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/bypass"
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
	// Wait is not for Envoy to see: the request has a place in a line, and Door.Wait must be called.
	Wait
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
	// Exchange is set with ReadBody, and if an admitted request must be followed. It must be ended.
	Exchange *Exchange
	// Waiter is set with Wait.
	Waiter gate.Waiter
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
	a.Status = d.HTTPStatus()
	a.Response[gate.Append] = append(a.Response[gate.Append], d.Headers...)
	a.Body = d.Body
	a.describe(d)
}

// prepareRequest adds the changes that a follower needs in the request's headers.
func (a *Answer) prepareRequest() {
	if a.Exchange != nil && a.Exchange.needs.PlainBody {
		a.SetOnRequest = append(a.SetOnRequest, gate.Header{Name: "accept-encoding", Value: "identity"})
		a.RemoveFromRequest = append(a.RemoveFromRequest, "range")
	}
}

// EditsBody reports whether the API is to get another body than the client sent.
func (a *Answer) EditsBody() bool { return a.Exchange != nil && a.Exchange.needs.EditRequest }

// EditBody takes the request's whole body. After TakeUp it must be called if EditsBody says so.
func (a *Answer) EditBody(body []byte) {
	a.Body = bypass.String(a.Exchange.follower.EditRequest(body))
	a.SetOnRequest = append(a.SetOnRequest, gate.Header{Name: "content-length", Value: strconv.Itoa(len(a.Body))})
}

// EditsResponse reports whether the API's response gets any headers.
func (a *Answer) EditsResponse() bool {
	return len(a.Response[gate.Replace])+len(a.Response[gate.Append])+len(a.Response[gate.IfAbsent]) > 0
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
