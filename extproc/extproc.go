// Package extproc serves a gate through Envoy's ext_proc gRPC API. Envoy opens one
// stream for a request, and the end of that stream is the end of the request.
//
// As a door, the stream decides its request and then follows it. Behind another door,
// it brings the ticket of a request that is already admitted, and only follows.
package extproc

import (
	"context"
	"sync/atomic"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/gate"
)

// Options configure the service.
type Options struct {
	inline.Options
	// Intercept, if set, runs around each decision as it does around the other doors' calls.
	Intercept grpc.UnaryServerInterceptor
}

// Service is Envoy's ExternalProcessor.
type Service struct {
	door      *inline.Door
	intercept grpc.UnaryServerInterceptor
	log       *zap.Logger
	open      atomic.Int64
}

// Register adds the ExternalProcessor to a server.
func Register(server grpc.ServiceRegistrar, g *gate.Gate, options Options) *Service {
	s := &Service{door: inline.New(g, options.Options), intercept: options.Intercept, log: options.Log}
	extprocv3.RegisterExternalProcessorServer(server, s)
	return s
}

// Following counts the requests that are being followed or settled.
func (s *Service) Following() int { return s.door.Following() }

// Open counts the streams. Besides the followed requests, they are those that wait
// for their body, or for the response on which their limit headers go.
func (s *Service) Open() int { return int(s.open.Load()) }

// Stop waits until the requests whose streams have ended are settled, or ctx ends.
func (s *Service) Stop(ctx context.Context) { s.door.Stop(ctx) }

// Process serves one request.
func (s *Service) Process(envoy extprocv3.ExternalProcessor_ProcessServer) error {
	s.open.Add(1)
	defer s.open.Add(-1)
	request := &stream{service: s, envoy: envoy}
	carrier := connectionOf(envoy.Context())
	if carrier != nil {
		carrier.add(request)
		defer carrier.remove(request)
	}
	return request.serve()
}

var processInfo = &grpc.UnaryServerInfo{FullMethod: extprocv3.ExternalProcessor_Process_FullMethodName}

func (s *Service) decide(ctx context.Context, request *inline.Request, answer *inline.Answer) {
	if s.intercept == nil {
		s.door.Decide(ctx, request, answer)
		return
	}
	// A decision has no error: a failure is an answer too.
	_, _ = s.intercept(ctx, request, processInfo, func(ctx context.Context, _ any) (any, error) {
		s.door.Decide(ctx, request, answer)
		return answer, nil
	})
}
