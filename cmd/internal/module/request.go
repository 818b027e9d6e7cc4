package module

import (
	"encoding/json"
	"net/http"
	"strconv"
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
	// Metadata is a JSON object of the dynamic metadata that the policy reads, by namespace, or "".
	Metadata string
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

// Reset empties the request for another use.
func (r *Request) Reset() { *r = Request{Request: gate.Request{Headers: emptied(r.Headers)}} }

// emptied keeps a list's memory, but none of its text.
func emptied(headers []gate.Header) []gate.Header {
	clear(headers)
	return headers[:0]
}

// complete fills in what follows from the fields that Envoy gave.
func (r *Request) complete() error {
	r.HasAllHeaders = true
	if r.BodyState == BodyNotRead && r.opensTunnel() {
		r.BodyState = BodyWhole
	}
	// A body that is not read must not pass for an empty one, even if a reload adds a rule now.
	r.BodyIsCut = r.BodyState != BodyWhole
	if r.Metadata == "" {
		return nil
	}
	return r.readMetadata()
}

// opensTunnel reports whether the client sends nothing more until the API has
// answered, as for a WebSocket.
func (r *Request) opensTunnel() bool {
	_, upgrades := r.Header("upgrade")
	return r.statedLength() == 0 && (r.Method == http.MethodConnect || r.Method == http.MethodGet && upgrades)
}

// mayStillSendBody reports whether waiting could bring a body of at most maxBody bytes.
func (r *Request) mayStillSendBody(maxBody int) bool {
	return r.BodyState == BodyNotRead && r.statedLength() <= int64(maxBody)
}

// statedLength is 0 for a body of unknown length.
func (r *Request) statedLength() int64 {
	header, stated := r.Header("content-length")
	if !stated {
		return 0
	}
	length, _ := strconv.ParseInt(header, 10, 64) // Envoy has checked it.
	return length
}

// object is a JSON object whose values are not decoded yet.
type object map[string]json.RawMessage

// readMetadata keeps only strings, which are all that the other doors get.
func (r *Request) readMetadata() error {
	var namespaces object
	err := json.Unmarshal([]byte(r.Metadata), &namespaces)
	if err != nil {
		return err
	}
	for namespace, value := range namespaces {
		entries := objectIn(value)
		for key, value := range entries {
			r.addAttribute(parsed.Metadata.Fact(namespace+":"+key), value)
		}
		if namespace != door.ClaimsNamespace {
			continue
		}
		for name, value := range objectIn(entries[door.ClaimsKey]) {
			r.addAttribute(parsed.Claim.Fact(name), value)
		}
		r.addAttribute(parsed.FactJWTFailure, objectIn(entries[door.FailureKey])[door.FailureMessage])
	}
	return nil
}

// objectIn returns nil for a value of another type.
func objectIn(value json.RawMessage) object {
	var fields object
	_ = json.Unmarshal(value, &fields)
	return fields
}

func (r *Request) addAttribute(fact parsed.Fact, value json.RawMessage) {
	var text string
	_ = json.Unmarshal(value, &text) // A value of another type leaves it empty.
	if text != "" {
		r.Attributes = append(r.Attributes, gate.Attribute{Fact: fact, Value: text})
	}
}
