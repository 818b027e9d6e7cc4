package extauthz

import (
	"fmt"
	"strings"
	"unicode/utf8"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	responseStatus   = 1
	responseDenied   = 2
	responseOK       = 3
	responseMetadata = 4

	statusCode = 1

	deniedStatus  = 1
	deniedHeaders = 2
	deniedBody    = 3

	okHeaders         = 2
	okHeadersToRemove = 5
	okResponseHeaders = 6

	optionHeader = 1
	optionAction = 3
)

// newResponse starts a CheckResponse. Envoy decides by this code alone.
func newResponse(d *gate.Decision, code codes.Code) wire.Message {
	m, start := make(wire.Message, 0, 384+len(d.Body)+len(d.Ticket)).Open(responseStatus)
	return m.Uint(statusCode, uint64(code)).Close(start)
}

// encodeRefusal writes a CheckResponse. A 503 is a denial too, so that Envoy's
// failure mode cannot undo it.
func encodeRefusal(d *gate.Decision) wire.Message {
	m, start := newResponse(d, codes.PermissionDenied).Open(responseDenied)
	m, status := m.Open(deniedStatus)
	m = m.Uint(statusCode, uint64(d.HTTPStatus())).Close(status)
	for _, h := range d.Headers {
		m = addHeader(m, deniedHeaders, h)
	}
	m = m.Text(deniedBody, d.Body).Close(start)
	return door.AddMetadata(m, responseMetadata, d)
}

// encodeAdmission writes a CheckResponse.
func encodeAdmission(d *gate.Decision, rewrite gate.Rewrite) wire.Message {
	m, start := newResponse(d, codes.OK).Open(responseOK)
	for _, h := range d.Caller.Headers() {
		if h.Value != "" {
			m = addHeader(m, okHeaders, h)
		}
	}
	if rewrite.Target != "" {
		// Envoy's query_parameters_to_remove would decode and reorder the other parameters.
		m = addHeader(m, okHeaders, gate.Header{Name: ":path", Value: escapeInvalidUTF8(rewrite.Target)})
	}
	for _, name := range rewrite.RemoveHeaders {
		m = m.Text(okHeadersToRemove, name)
	}
	for _, h := range d.Headers {
		m = addHeaderWith(m, okResponseHeaders, h, actionOf[h.Merge()])
	}
	return door.AddMetadata(m.Close(start), responseMetadata, d)
}

// encodeBodyRequest writes a CheckResponse that changes nothing, and has the next filter ask with the body.
func encodeBodyRequest(d *gate.Decision) wire.Message {
	m, start := newResponse(d, codes.OK).Open(responseMetadata)
	return m.StructText(door.MetadataWantsBody, "true").Close(start)
}

// escapeInvalidUTF8 percent-encodes the bytes for which Envoy would drop the whole reply.
func escapeInvalidUTF8(target string) string {
	var escaped strings.Builder
	for target != "" {
		r, size := utf8.DecodeRuneInString(target)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, "%%%02X", target[0])
		} else {
			escaped.WriteString(target[:size])
		}
		target = target[size:]
	}
	return escaped.String()
}

// addHeader overwrites: by default Envoy would add to the API's own header.
func addHeader(m wire.Message, number wire.Number, h gate.Header) wire.Message {
	return addHeaderWith(m, number, h, corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)
}

type appendAction = corev3.HeaderValueOption_HeaderAppendAction

var actionOf = [...]appendAction{
	gate.Replace:  corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
	gate.Append:   corev3.HeaderValueOption_APPEND_IF_EXISTS_OR_ADD,
	gate.IfAbsent: corev3.HeaderValueOption_ADD_IF_ABSENT,
}

func addHeaderWith(m wire.Message, number wire.Number, h gate.Header, action appendAction) wire.Message {
	m, start := m.Open(number)
	m = m.Pair(optionHeader, h.Name, h.Value)
	m = m.Uint(optionAction, uint64(action))
	return m.Close(start)
}
