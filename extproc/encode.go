package extproc

import (
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/bypass"
	"github.com/plangate/plangate/internal/wire"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	// A ProcessingResponse has at most one of the first six.
	requestHeadersReply   = 1
	responseHeadersReply  = 2
	requestBodyReply      = 3
	responseBodyReply     = 4
	responseTrailersReply = 6
	immediateReply        = 7
	replyMetadata         = 8
	replyMode             = 9
	replyTimeout          = 10

	// A reply to headers or to a body has only a CommonResponse.
	partChanges    = 1
	changesHeaders = 2
	changesBody    = 3
	newBody        = 1

	immediateStatus  = 1
	immediateHeaders = 2
	immediateBody    = 3
	immediateDetails = 5
	statusCode       = 1

	mutationSet    = 1
	mutationRemove = 2
	optionHeader   = 1
	optionAppend   = 2
	optionAction   = 3
	headerKey      = 1
	headerRawValue = 3
	boolValue      = 1

	modeResponseHeaders  = 2
	modeRequestBody      = 3
	modeResponseBody     = 4
	modeResponseTrailers = 6

	structFields = 1
	entryKey     = 1
	entryValue   = 2
	valueStruct  = 5

	durationSeconds = 1
	durationNanos   = 2
)

// usualReply is the bytes of a reply with headers, besides any body in it.
const usualReply = 512

type bodyMode = filterv3.ProcessingMode_BodySendMode

// The ways in which Envoy shows a body.
const (
	streamed       = filterv3.ProcessingMode_STREAMED
	buffered       = filterv3.ProcessingMode_BUFFERED
	bufferedPartly = filterv3.ProcessingMode_BUFFERED_PARTIAL
)

// mode is what Envoy is to show of the rest of a request.
type mode struct {
	requestBody, responseBody         bodyMode
	responseHeaders, responseTrailers filterv3.ProcessingMode_HeaderSendMode
}

// modeFor asks Envoy for no more of an admitted request than its answer needs.
func modeFor(a *inline.Answer) mode {
	wanted := mode{responseHeaders: filterv3.ProcessingMode_SKIP}
	if a.EditsResponse() {
		wanted.responseHeaders = filterv3.ProcessingMode_SEND
	}
	if a.Exchange == nil {
		return wanted
	}
	// Envoy closes the stream once it has no more to send. Waiting for trailers
	// keeps it open until the response ends, whether or not that has any.
	wanted.responseTrailers = filterv3.ProcessingMode_SEND
	if a.Exchange.ReadsRequestBody() {
		wanted.requestBody = streamed
	}
	if a.Exchange.ReadsResponseHeaders() {
		wanted.responseHeaders = filterv3.ProcessingMode_SEND
	}
	if a.Exchange.ReadsResponseBody() {
		wanted.responseBody = streamed
	}
	return wanted
}

func addMode(m wire.Message, wanted mode) wire.Message {
	m, start := m.Open(replyMode)
	m = m.Uint(modeResponseHeaders, uint64(wanted.responseHeaders))
	m = m.Uint(modeRequestBody, uint64(wanted.requestBody))
	m = m.Uint(modeResponseBody, uint64(wanted.responseBody))
	m = m.Uint(modeResponseTrailers, uint64(wanted.responseTrailers))
	return m.Close(start)
}

// passing is a reply that changes nothing.
func passing(reply wire.Number) wire.Message {
	m, start := wire.Message(nil).Open(reply)
	return m.Close(start)
}

// requestForBody also asks for whatever following may need, as only a reply to
// headers can change the mode.
func requestForBody(body bodyMode) wire.Message {
	wanted := mode{requestBody: body, responseHeaders: filterv3.ProcessingMode_SEND, responseTrailers: filterv3.ProcessingMode_SEND}
	return addMode(passing(requestHeadersReply), wanted)
}

// refusal has Envoy answer in the API's place.
func refusal(a *inline.Answer) wire.Message {
	m, start := make(wire.Message, 0, usualReply+len(a.Body)).Open(immediateReply)
	m, status := m.Open(immediateStatus)
	m = m.Uint(statusCode, uint64(a.Status)).Close(status)
	m, headers := m.Open(immediateHeaders)
	m = setHeaders(m, a.Response[gate.Append]...).Close(headers)
	m = m.Text(immediateBody, a.Body).Text(immediateDetails, "plangate_answered")
	return addMetadata(m.Close(start), a)
}

func admissionOnHeaders(a *inline.Answer) wire.Message {
	return addMode(admission(requestHeadersReply, a), modeFor(a))
}

func admissionOnBody(a *inline.Answer) wire.Message { return admission(requestBodyReply, a) }

// admission lets a request pass the guard, as the API is to get it.
func admission(reply wire.Number, a *inline.Answer) wire.Message {
	m, start := make(wire.Message, 0, usualReply+len(a.Body)).Open(reply)
	m, changes := m.Open(partChanges)
	m, headers := m.Open(changesHeaders)
	for _, name := range a.RemoveFromRequest {
		m = m.Text(mutationRemove, name)
	}
	m = m.Text(mutationRemove, door.PendingHeader)
	m = setHeaders(m, a.SetOnRequest...).Close(headers)
	if a.Body != "" {
		m = replaceBody(m, a.Body)
	}
	return addMetadata(m.Close(changes).Close(start), a)
}

// responseChanges joins an answer's headers to the API's own.
func responseChanges(a *inline.Answer, own *message, changesLength bool) wire.Message {
	m, start := make(wire.Message, 0, usualReply).Open(responseHeadersReply)
	m, changes := m.Open(partChanges)
	m, headers := m.Open(changesHeaders)
	m = setHeaders(m, a.Response[gate.Replace]...)
	for _, h := range a.Response[gate.IfAbsent] {
		if !own.hasHeader(h.Name) {
			m = setHeaders(m, h)
		}
	}
	for _, h := range a.Response[gate.Append] {
		m = appendHeader(m, h)
	}
	if changesLength {
		m = m.Text(mutationRemove, "content-length")
	}
	return addMode(m.Close(headers).Close(changes).Close(start), modeFor(a))
}

func replacingResponseBody(body []byte) wire.Message {
	m, start := make(wire.Message, 0, usualReply+len(body)).Open(responseBodyReply)
	m, changes := m.Open(partChanges)
	return replaceBody(m, bypass.String(body)).Close(changes).Close(start)
}

// replaceBody adds to a CommonResponse.
func replaceBody(m wire.Message, body string) wire.Message {
	m, start := m.Open(changesBody)
	return m.Text(newBody, body).Close(start)
}

// setHeaders adds to a HeaderMutation.
func setHeaders(m wire.Message, headers ...gate.Header) wire.Message {
	for _, h := range headers {
		var start int
		m, start = m.Open(mutationSet)
		m = addHeaderValue(m, h).Uint(optionAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)).Close(start)
	}
	return m
}

// appendHeader uses the older field, as ext_proc does not read append_action.
func appendHeader(m wire.Message, h gate.Header) wire.Message {
	m, start := m.Open(mutationSet)
	m, flag := addHeaderValue(m, h).Open(optionAppend)
	return m.Uint(boolValue, 1).Close(flag).Close(start)
}

func addHeaderValue(m wire.Message, h gate.Header) wire.Message {
	m, start := m.Open(optionHeader)
	return m.Text(headerKey, h.Name).Text(headerRawValue, h.Value).Close(start)
}

// addMetadata adds a Struct that has one more under plangate's namespace.
func addMetadata(m wire.Message, a *inline.Answer) wire.Message {
	if len(a.Metadata) == 0 {
		return m
	}
	m, start := m.Open(replyMetadata)
	m, entry := m.Open(structFields)
	m, value := m.Text(entryKey, door.Namespace).Open(entryValue)
	m, namespace := m.Open(valueStruct)
	for _, h := range a.Metadata {
		m = m.StructText(h.Name, h.Value)
	}
	return m.Close(namespace).Close(value).Close(entry).Close(start)
}

// moreTime replaces the time for which Envoy waits for the next reply.
func moreTime(timeout time.Duration) wire.Message {
	m, start := wire.Message(nil).Open(replyTimeout)
	return m.Uint(durationSeconds, uint64(timeout/time.Second)).Uint(durationNanos, uint64(timeout%time.Second)).Close(start)
}
