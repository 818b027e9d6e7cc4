// Package ratelimit serves a gate through Envoy's RateLimitService gRPC API. It
// also takes the calls that settle tickets, for both doors, and those for the
// domains of envoyproxy/ratelimit's files.
package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// DefaultDomain is the domain for which the policy answers.
const DefaultDomain = "plangate"

// Options configure the service. The zero value is ready for use.
type Options struct {
	Domain string
	// Log gets the failures that Envoy would not show.
	Log *zap.Logger
	// Files, if set, answers for every other domain.
	Files *Files
}

type service struct {
	gate *gate.Gate
	Options
}

// Register adds the RateLimitService to a server. With a nil gate, only Options.Files can admit a request.
func Register(server grpc.ServiceRegistrar, g *gate.Gate, options Options) {
	options.Domain = cmp.Or(options.Domain, DefaultDomain)
	options.Log = cmp.Or(options.Log, zap.NewNop())
	door.Register(server, rlsv3.RateLimitService_ServiceDesc, (&service{g, options}).handle)
}

// handle refuses what it cannot count. A gRPC error would not do, as Envoy's
// default is then to let the request through.
func (s *service) handle(ctx context.Context, message []byte) (wire.Message, error) {
	if s.Files != nil && s.Files.takes(message, s.Domain) {
		return s.Files.handle(ctx, message)
	}
	c := decode(message)
	defer c.release()
	var d *gate.Decision
	switch {
	case c.Malformed:
		return nil, door.ErrMalformed
	case s.gate == nil:
		d = door.NoPolicy()
	case c.ticket != "":
		s.settle(ctx, c)
		return encodeOK(), nil
	case c.domain != s.Domain:
		d = s.gate.Misconfigured(ctx, &c.request, fmt.Sprintf("The proxy asked about the domain %.64q, but the policy answers for %q.", c.domain, s.Domain))
	case c.descriptors > descriptors.MaxDescriptors:
		d = s.gate.Misconfigured(ctx, &c.request, fmt.Sprintf("The proxy sent more than %d descriptors.", descriptors.MaxDescriptors))
		return encode(d, 0), nil
	case c.refund:
		d = s.gate.Misconfigured(ctx, &c.request, "The proxy sent is_negative_hits, but a policy refunds only by settling a ticket.")
	default:
		c.request.Proxy = door.EnvoyAddress(ctx, &c.request)
		d = s.gate.Decide(ctx, &c.request)
	}
	return encode(d, c.descriptors), nil
}

func (s *service) settle(ctx context.Context, c *call) {
	_, err := s.gate.Settle(ctx, c.ticket, c.response)
	if errors.Is(err, gate.ErrBadTicket) {
		s.Log.Error("cannot settle a request", zap.Error(err))
	} else if err != nil {
		s.Log.Warn("cannot settle a request now, and will try again", zap.Error(err))
	}
}
