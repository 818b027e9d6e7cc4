// Package extauthz serves a gate through Envoy's ext_authz gRPC API.
package extauthz

import (
	"context"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

// Register adds the Authorization service to a server.
func Register(server grpc.ServiceRegistrar, g *gate.Gate) {
	door.Register(server, authv3.Authorization_ServiceDesc, func(ctx context.Context, message []byte) (wire.Message, error) {
		d := decoders.Get().(*decoder)
		defer d.release()
		request, ok := d.decode(message)
		if !ok {
			return nil, door.ErrMalformed
		}
		if values := metadata.ValueFromIncomingContext(ctx, door.AddressKey); len(values) > 0 {
			request.Address = gate.ParseAddress(values[len(values)-1])
		}
		return encode(request, g.Decide(ctx, request), &g.Policy().Identity), nil
	})
}
