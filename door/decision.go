package door

import (
	"context"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/internal/wire"
)

// NoPolicy is the answer of a server that has only descriptor files.
func NoPolicy() *gate.Decision {
	const name = "plangate-has-no-policy"
	return &gate.Decision{
		Reason: gate.Unavailable,
		Status: http.StatusServiceUnavailable,
		Limit:  name,
		Body:   name + ": this server has only descriptor files\n",
	}
}

// CallMetadata returns a value of the gRPC call's own metadata, or "". Only
// Envoy's config can write these.
func CallMetadata(ctx context.Context, key string) string {
	values := metadata.ValueFromIncomingContext(ctx, key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

// EnvoyAddress returns Envoy's own address, where the gate needs it to find the
// client. Envoy gives it as the x-forwarded-for of its call.
func EnvoyAddress(ctx context.Context, r *gate.Request) netip.Addr {
	if !r.Peer.IsLoopback() && !r.Address.IsLoopback() {
		return netip.Addr{}
	}
	return clientaddr.Parse(CallMetadata(ctx, clientaddr.Header))
}

// Describe returns the entries of dynamic metadata that every door gives Envoy.
// Those that do not apply have no value.
func Describe(d *gate.Decision) [7]gate.Header {
	status, metered := "", ""
	if !d.Allowed() {
		status = strconv.Itoa(d.HTTPStatus())
	}
	if d.Metered {
		metered = "true"
	}
	return [...]gate.Header{
		{Name: MetadataPlan, Value: d.Plan},
		{Name: MetadataAccount, Value: d.Account},
		{Name: MetadataKeyID, Value: d.KeyID},
		{Name: MetadataLimit, Value: d.Limit},
		{Name: MetadataShadow, Value: strings.Join(d.Shadowed, ",")},
		{Name: MetadataStatus, Value: status},
		{Name: MetadataMetered, Value: metered},
	}
}

// AddMetadata adds a decision's dynamic metadata, as a google.protobuf.Struct.
func AddMetadata(m wire.Message, number wire.Number, d *gate.Decision) wire.Message {
	m, start := m.Open(number)
	for _, entry := range Describe(d) {
		m = m.StructText(entry.Name, entry.Value)
	}
	if d.Followed {
		m = m.StructText(MetadataFollow, d.Ticket)
	} else {
		m = m.StructText(MetadataTicket, d.Ticket)
	}
	if !d.Allowed() {
		return m.Close(start)
	}
	for _, h := range d.Headers {
		switch h.Name {
		case gate.AllowOriginHeader:
			m = m.StructText(MetadataCORSOrigin, h.Value)
		case gate.AllowCredentialsHeader:
			m = m.StructText(MetadataCORSCredentials, h.Value)
		}
	}
	return m.Close(start)
}
