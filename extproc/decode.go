package extproc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// attributesKey is where Envoy puts attributes, whatever name a config gives the filter.
const attributesKey = "envoy.filters.http.ext_proc"

// ticketOf looks in the metadata of whichever filter decided. It returns "" if none has.
func ticketOf(first *extprocv3.ProcessingRequest) string {
	for _, name := range []string{door.ExtAuthzNamespace, door.RateLimitNamespace} {
		ticket := first.GetMetadataContext().GetFilterMetadata()[name].GetFields()[door.MetadataFollow].GetStringValue()
		if ticket != "" {
			return ticket
		}
	}
	return ""
}

// readRequest takes a stream's context and its first message.
func readRequest(ctx context.Context, first *extprocv3.ProcessingRequest) *inline.Request {
	headers := first.GetRequestHeaders().GetHeaders().GetHeaders()
	r := new(inline.Request)
	r.Headers = make([]gate.Header, 0, len(headers))
	for _, header := range headers {
		if header.GetKey() != door.PendingHeader {
			r.AddHeader(header.GetKey(), string(header.GetRawValue()))
		}
	}
	if !first.GetRequestHeaders().GetEndOfStream() {
		r.BodyState = inline.BodyNotRead
	}
	for namespace, entries := range first.GetMetadataContext().GetFilterMetadata() {
		r.AddMetadata(namespace, entries.AsMap())
	}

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
func readBody(r *inline.Request, body *extprocv3.HttpBody) {
	r.Body = body.GetBody()
	r.BodyState = inline.BodyWhole
	if !body.GetEndOfStream() && int64(len(r.Body)) > r.BufferLimit {
		r.BodyState = inline.BodyTooLarge
	}
}

// detailsOf says who answered a request and why, or is "" if the config does not send that.
func detailsOf(message *extprocv3.ProcessingRequest) string {
	return message.GetAttributes()[attributesKey].GetFields()[door.DetailsAttribute].GetStringValue()
}

// lookUpIn returns a function that gives a header's first value, or "".
func lookUpIn(headers *corev3.HeaderMap) func(name string) string {
	return func(name string) string {
		for _, header := range headers.GetHeaders() {
			if header.GetKey() == name {
				return string(header.GetRawValue())
			}
		}
		return ""
	}
}

func hasHeader(headers *corev3.HeaderMap, name string) bool {
	return slices.ContainsFunc(headers.GetHeaders(), func(header *corev3.HeaderValue) bool { return header.GetKey() == name })
}
