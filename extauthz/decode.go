package extauthz

import (
	"strings"
	"sync"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	checkAttributes = 1

	attributesSource            = 1
	attributesRequest           = 4
	attributesContextExtensions = 10
	attributesMetadata          = 11

	peerAddress      = 1
	addressSocket    = 1
	addressPipe      = 2
	socketAddress    = 2
	requestHTTP      = 2
	headerMapHeaders = 1
	httpMethod       = 2
	httpHeaders      = 3
	httpPath         = 4
	httpHost         = 5
	httpBody         = 11
	httpRawBody      = 12
	httpHeaderMap    = 13
)

// partialBodyHeader is how Envoy says that it sent only the start of a body. A
// client that forges it only has its own request refused.
const partialBodyHeader = "x-envoy-auth-partial-body"

// usualNumberOfHeaders fit in a decoder with no allocation.
const usualNumberOfHeaders = 12

// decoder reads a CheckRequest.
type decoder struct {
	wire.Reader
	request gate.Request
	headers [usualNumberOfHeaders]gate.Header
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// release ends the use of the decoder and its request.
func (d *decoder) release() {
	*d = decoder{}
	decoders.Put(d)
}

func (d *decoder) decode(message []byte) (*gate.Request, bool) {
	d.request.HasAllHeaders = true
	d.request.Headers = d.headers[:0]
	for number, field := range d.Fields(d.Get(message, checkAttributes).Bytes) {
		switch number {
		case attributesSource:
			d.peer(d.Get(field.Bytes, peerAddress).Bytes)
		case attributesRequest:
			d.http(d.Get(field.Bytes, requestHTTP).Bytes)
		case attributesContextExtensions:
			key, value := d.Pair(field.Bytes)
			if key == door.DeclarationKey {
				d.request.Declared = gate.ParseDeclaration(value.Text())
			}
		case attributesMetadata:
			d.request.Attributes = door.ReadAttributes(&d.Reader, field.Bytes)
		}
	}
	return &d.request, !d.Malformed
}

func (d *decoder) peer(address []byte) {
	for number, field := range d.Fields(address) {
		switch number {
		case addressSocket:
			d.request.Peer = gate.ParseAddress(d.Get(field.Bytes, socketAddress).Text())
		case addressPipe:
			d.request.UnixPeer = true
		}
	}
}

// http reads both forms of the headers: Envoy's encode_raw_headers picks one.
func (d *decoder) http(message []byte) {
	for number, field := range d.Fields(message) {
		switch number {
		case httpMethod:
			d.request.Method = field.Text()
		case httpPath:
			d.request.Target = field.Text()
		case httpHost:
			d.request.Host = field.Text()
		case httpBody, httpRawBody:
			// Envoy's pack_as_bytes picks one.
			if len(field.Bytes) > 0 {
				d.request.Body = field.Bytes
			}
		case httpHeaders:
			d.header(field.Bytes)
		case httpHeaderMap:
			for number, header := range d.Fields(field.Bytes) {
				if number == headerMapHeaders {
					d.header(header.Bytes)
				}
			}
		}
	}
}

func (d *decoder) header(message []byte) {
	h := door.ReadHeader(&d.Reader, message)
	if h.Name == partialBodyHeader && h.Value == "true" {
		d.request.BodyIsCut = true
	}
	if !strings.HasPrefix(h.Name, ":") {
		d.request.Headers = append(d.request.Headers, gate.Header{Name: strings.ToLower(h.Name), Value: h.Value})
	}
}
