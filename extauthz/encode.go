package extauthz

import (
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/plans"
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
	okQueryToRemove   = 8

	optionHeader = 1
	optionAction = 3
)

// encode writes a CheckResponse.
func encode(request *gate.Request, d *gate.Decision, id *plans.Identity) wire.Message {
	m := make(wire.Message, 0, 384+len(d.Body)+len(d.Ticket))
	if d.Allowed() {
		m = addOK(addCode(m, responseStatus, uint64(codes.OK)), request, d, id)
	} else {
		// Only this code decides. A 503 is a denial too, so that Envoy's failure mode cannot undo it.
		m = addDenied(addCode(m, responseStatus, uint64(codes.PermissionDenied)), d)
	}
	return door.AddMetadata(m, responseMetadata, d)
}

func addCode(m wire.Message, number wire.Number, code uint64) wire.Message {
	m, start := m.Open(number)
	return m.Uint(statusCode, code).Close(start)
}

func addDenied(m wire.Message, d *gate.Decision) wire.Message {
	m, start := m.Open(responseDenied)
	m = addCode(m, deniedStatus, uint64(d.Status))
	for _, h := range d.Headers {
		m = addHeader(m, deniedHeaders, h)
	}
	return m.Text(deniedBody, d.Body).Close(start)
}

func addOK(m wire.Message, request *gate.Request, d *gate.Decision, id *plans.Identity) wire.Message {
	m, start := m.Open(responseOK)
	own := d.Caller.Headers()
	for _, h := range own {
		if h.Value != "" {
			m = addHeader(m, okHeaders, h)
		}
	}
	// Envoy removes after it sets, so a header that was just set is not listed.
	for _, h := range request.Headers {
		isSet := func(ours gate.Header) bool { return ours.Name == h.Name && ours.Value != "" }
		forged := strings.HasPrefix(h.Name, plans.OwnHeaderPrefix) && !slices.ContainsFunc(own[:], isSet)
		if forged || id.StripKey && slices.Contains(id.KeyHeaders, h.Name) {
			m = m.Text(okHeadersToRemove, h.Name)
		}
	}
	for _, h := range d.Headers {
		m = addHeader(m, okResponseHeaders, h)
	}
	// Envoy rebuilds the whole query for this, so it is asked only where it must.
	if id.StripKey && id.KeyQuery != "" && request.HasParameter(id.KeyQuery) {
		m = m.Text(okQueryToRemove, id.KeyQuery)
	}
	return m.Close(start)
}

// addHeader overwrites: by default Envoy would add to the API's own header.
func addHeader(m wire.Message, number wire.Number, h gate.Header) wire.Message {
	m, start := m.Open(number)
	return m.Pair(optionHeader, h.Name, h.Value).Uint(optionAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)).Close(start)
}
