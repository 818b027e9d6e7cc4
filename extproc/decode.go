package extproc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	// A ProcessingRequest has one of the first five.
	requestHeaders    = 2
	responseHeaders   = 3
	requestBody       = 4
	responseBody      = 5
	responseTrailers  = 7
	messageMetadata   = 8
	messageAttributes = 9

	// HttpTrailers has its map under the same number.
	headersMap    = 1
	headersIsLast = 3
	mapHeaders    = 1

	bodyBytes  = 1
	bodyIsLast = 2
)

// attributesKey is where Envoy puts attributes, whatever name a config gives the filter.
const attributesKey = "envoy.filters.http.ext_proc"

// usualNumberOfHeaders fit in a list that need not grow.
const usualNumberOfHeaders = 16

// message is a ProcessingRequest. It shares the memory of the encoded one.
type message struct {
	// part is the number of the field that says what Envoy shows, such as requestHeaders.
	part    wire.Number
	headers []gate.Header
	body    []byte
	// isLast says that nothing follows these headers, or this part of a body.
	isLast bool
	// metadata is an encoded Metadata, and attributes an encoded Struct.
	metadata, attributes []byte
}

func decode(encoded []byte) (m message, err error) {
	var r wire.Reader
	for number, field := range r.Fields(encoded) {
		switch number {
		case requestHeaders, responseHeaders, responseTrailers:
			m.part = number
			m.headers = readHeaders(&r, r.Get(field.Bytes, headersMap).Bytes)
			m.isLast = r.Get(field.Bytes, headersIsLast).Uint != 0
		case requestBody, responseBody:
			m.part = number
			m.body = r.Get(field.Bytes, bodyBytes).Bytes
			m.isLast = r.Get(field.Bytes, bodyIsLast).Uint != 0
		case messageMetadata:
			m.metadata = field.Bytes
		}
	}
	m.attributes = r.Entry(encoded, messageAttributes, attributesKey)
	if r.Malformed {
		return message{}, door.ErrMalformed
	}
	return m, nil
}

func readHeaders(r *wire.Reader, headerMap []byte) []gate.Header {
	headers := make([]gate.Header, 0, usualNumberOfHeaders)
	for number, field := range r.Fields(headerMap) {
		if number == mapHeaders {
			headers = append(headers, door.ReadHeader(r, field.Bytes))
		}
	}
	return headers
}

// header returns a header's first value, or "".
func (m *message) header(name string) string {
	for _, h := range m.headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

func (m *message) hasHeader(name string) bool {
	return slices.ContainsFunc(m.headers, func(h gate.Header) bool { return h.Name == name })
}

// ticket looks in the metadata of whichever filter decided. It returns "" if none has.
func (m *message) ticket() string {
	var r wire.Reader
	return cmp.Or(
		door.ReadMetadataText(&r, m.metadata, door.ExtAuthzNamespace, door.MetadataFollow),
		door.ReadMetadataText(&r, m.metadata, door.RateLimitNamespace, door.MetadataFollow))
}

// details says who answered a request and why, or is "" if the config does not send that.
func (m *message) details() string {
	return door.ReadStructText(new(wire.Reader), m.attributes, door.DetailsAttribute)
}

// readRequest takes a stream's context and its first message.
func readRequest(ctx context.Context, first *message) *inline.Request {
	r := new(inline.Request)
	r.Headers = make([]gate.Header, 0, len(first.headers))
	for _, h := range first.headers {
		if h.Name != door.PendingHeader {
			r.AddHeader(h.Name, h.Value)
		}
	}
	if !first.isLast {
		r.BodyState = inline.BodyNotRead
	}
	r.Attributes = door.ReadAttributes(new(wire.Reader), first.metadata)

	peer := door.CallMetadata(ctx, door.PeerKey)
	r.Peer = gate.ParseAddress(peer)
	r.UnixPeer = strings.HasPrefix(peer, "/") || strings.HasPrefix(peer, "@")
	r.Address = gate.ParseAddress(door.CallMetadata(ctx, door.AddressKey))
	r.Proxy = door.EnvoyAddress(ctx, &r.Request)
	r.Declared = gate.ParseDeclaration(door.CallMetadata(ctx, door.DeclarationMetadataKey))
	r.BufferLimit = cmp.Or(r.Declared.Number(door.MaxBodyPrefix), door.DefaultMaxBody)
	return r
}

// bodyModeFor has Envoy show a body of unknown length as soon as it outgrows the
// buffer. In the plain mode Envoy would stall, if that happened before it was asked.
// The partial mode drops content-length, and readBody needs the true limit for it.
func bodyModeFor(r *inline.Request) bodyMode {
	if r.StatedLength() == 0 && r.Declared.Number(door.MaxBodyPrefix) > 0 {
		return bufferedPartly
	}
	return buffered
}

// readBody takes a body that Envoy has buffered. One that does not end the stream
// either has trailers after it, or has outgrown the buffer.
func readBody(r *inline.Request, m *message) {
	r.Body = m.body
	r.BodyState = inline.BodyWhole
	if !m.isLast && int64(len(r.Body)) > r.BufferLimit {
		r.BodyState = inline.BodyTooLarge
	}
}
