package door

import (
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/plans/parsed"
)

// Field numbers, by message. The doors' tests hold them to go-control-plane.
const (
	headerKey      = 1
	headerValue    = 2
	headerRawValue = 3

	metadataByFilter = 1
	structFields     = 1
	valueString      = 3
	valueStruct      = 5
)

// ReadHeader reads a HeaderValue, or an entry of a map of headers.
func ReadHeader(r *wire.Reader, message []byte) (h gate.Header) {
	for number, field := range r.Fields(message) {
		switch number {
		case headerKey:
			h.Name = field.Text()
		case headerValue, headerRawValue:
			h.Value = field.Text()
		}
	}
	return h
}

// ReadAttributes reads Envoy's Metadata. It keeps only strings, which are all that the
// rate limit door can get.
func ReadAttributes(r *wire.Reader, metadata []byte) (attributes []gate.Attribute) {
	add := func(fact parsed.Fact, value []byte) {
		text := r.Get(value, valueString).Text()
		if text != "" {
			attributes = append(attributes, gate.Attribute{Fact: fact, Value: text})
		}
	}
	for namespace, fields := range r.Entries(metadata, metadataByFilter) {
		for key, value := range r.Entries(fields, structFields) {
			add(parsed.Metadata.Fact(namespace+":"+key), value)
			if namespace != ClaimsNamespace {
				continue
			}
			for name, inner := range r.Entries(r.Get(value, valueStruct).Bytes, structFields) {
				if key == ClaimsKey {
					add(parsed.Claim.Fact(name), inner)
				} else if key == FailureKey && name == FailureMessage {
					add(parsed.FactJWTFailure, inner)
				}
			}
		}
	}
	return attributes
}

// ReadMetadataText returns one string of Envoy's Metadata, or "".
func ReadMetadataText(r *wire.Reader, metadata []byte, namespace, key string) string {
	return ReadStructText(r, r.Entry(metadata, metadataByFilter, namespace), key)
}

// ReadStructText returns one string of a google.protobuf.Struct, or "".
func ReadStructText(r *wire.Reader, message []byte, key string) string {
	return r.Get(r.Entry(message, structFields, key), valueString).Text()
}
