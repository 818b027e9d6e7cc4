// Package extauthz serves a gate through Envoy's ext_authz gRPC API.
package extauthz

import (
	"context"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
)

// Register adds the Authorization service to a server. With a nil gate it refuses every request.
func Register(server grpc.ServiceRegistrar, g *gate.Gate) {
	door.Register(server, authv3.Authorization_ServiceDesc, func(ctx context.Context, message []byte) (wire.Message, error) {
		return check(ctx, g, message)
	})
}

func check(ctx context.Context, g *gate.Gate, message []byte) (wire.Message, error) {
	d := decoders.Get().(*decoder)
	defer d.release()
	request, ok := d.decode(message)
	if !ok {
		return nil, door.ErrMalformed
	}
	if g == nil {
		return encodeRefusal(door.NoPolicy()), nil
	}
	request.Address = gate.ParseAddress(door.CallMetadata(ctx, door.AddressKey))
	request.Proxy = door.EnvoyAddress(ctx, request)
	declared := door.CallMetadata(ctx, door.DeclarationMetadataKey)
	if declared != "" {
		request.Declared = gate.ParseDeclaration(declared)
	}
	request.BodyOnRequest = request.Declared != gate.DeclaresAll && request.Declared.Has(door.BodyOnRequest)

	decision := g.Decide(ctx, request)
	if decision.Reason == gate.NeedsBody {
		return encodeBodyRequest(decision), nil
	}
	if !decision.Allowed() {
		return encodeRefusal(decision), nil
	}
	return encodeAdmission(decision, g.Rewrite(request, decision.Caller)), nil
}
