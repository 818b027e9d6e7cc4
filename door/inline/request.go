package inline

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans/parsed"
)

// BodyState says how much of its body a request shows.
type BodyState uint8

// The states of a body.
const (
	// BodyWhole is also the state of a request that has no body.
	BodyWhole BodyState = iota
	// BodyNotRead may be answered with ReadBody.
	BodyNotRead
	// BodyTooLarge is a body that went past the MaxBody of such an answer.
	BodyTooLarge
)

// Request is what Envoy shows of a request.
type Request struct {
	gate.Request
	BodyState BodyState
	// BufferLimit is the most bytes of a body that Envoy can hold, or 0 if the door makes room itself.
	BufferLimit int64
}

// AddHeader takes one of Envoy's headers, which include the method, host and path.
func (r *Request) AddHeader(name, value string) {
	switch {
	case !strings.HasPrefix(name, ":"):
		r.Headers = append(r.Headers, gate.Header{Name: name, Value: value})
	case name == ":method":
		r.Method = value
	case name == ":authority":
		r.Host = value
	case name == ":path":
		r.Target = value
	}
}

// AddMetadata takes one namespace of Envoy's dynamic metadata, as JSON decodes it.
// It keeps only strings, which are all that the other doors get.
func (r *Request) AddMetadata(namespace string, entries map[string]any) {
	for key, value := range entries {
		r.addAttribute(parsed.Metadata.Fact(namespace+":"+key), value)
	}
	if namespace != door.ClaimsNamespace {
		return
	}
	claims, _ := entries[door.ClaimsKey].(map[string]any)
	for name, value := range claims {
		r.addAttribute(parsed.Claim.Fact(name), value)
	}
	failure, _ := entries[door.FailureKey].(map[string]any)
	r.addAttribute(parsed.FactJWTFailure, failure[door.FailureMessage])
}

func (r *Request) addAttribute(fact parsed.Fact, value any) {
	text, _ := value.(string)
	if text != "" {
		r.Attributes = append(r.Attributes, gate.Attribute{Fact: fact, Value: text})
	}
}

// Reset empties the request for another use.
func (r *Request) Reset() { *r = Request{Request: gate.Request{Headers: emptied(r.Headers)}} }

// emptied keeps a list's memory, but none of its text.
func emptied(headers []gate.Header) []gate.Header {
	clear(headers)
	return headers[:0]
}

// complete fills in what follows from the fields that Envoy gave.
func (r *Request) complete() {
	r.HasAllHeaders = true
	r.Inline = true
	r.MayWait = true
	r.BodyOnRequest = r.BodyState == BodyNotRead && !r.opensTunnel()
	r.BodyIsCut = r.BodyState == BodyTooLarge
}

// opensTunnel reports whether the client sends nothing more until the API has
// answered, as for a WebSocket.
func (r *Request) opensTunnel() bool {
	_, upgrades := r.Header("upgrade")
	return r.StatedLength() == 0 && (r.Method == http.MethodConnect || r.Method == http.MethodGet && upgrades)
}
