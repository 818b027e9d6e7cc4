// Package extproc follows admitted requests through Envoy's ext_proc filter.
// Envoy opens a stream for each request that has a ticket to follow, and the
// end of that stream is the end of the request.
package extproc

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

// Options configure the service. The zero value is ready for use.
type Options struct {
	// Log gets the failures that Envoy would not show.
	Log *zap.Logger
}

// Service is Envoy's ExternalProcessor.
type Service struct {
	gate      *gate.Gate
	log       *zap.Logger
	following atomic.Int64
	// running is held for reading while a request is followed, so that Stop can wait for all.
	running sync.RWMutex
}

// Register adds the ExternalProcessor to a server.
func Register(server grpc.ServiceRegistrar, g *gate.Gate, options Options) *Service {
	s := &Service{gate: g, log: cmp.Or(options.Log, zap.NewNop())}
	extprocv3.RegisterExternalProcessorServer(server, s)
	return s
}

// Following counts the requests that are being followed.
func (s *Service) Following() int { return int(s.following.Load()) }

// Stop calls stopServer, which must end every stream as grpc.Server.Stop does, and
// waits until their requests are settled. Envoy lets the responses go on unseen.
// Each is charged as if its client had left, so that an upgrade overcharges nobody.
func (s *Service) Stop(stopServer func()) {
	stopServer()
	s.running.Lock()
	defer s.running.Unlock()
}

// Process follows one request.
func (s *Service) Process(stream extprocv3.ExternalProcessor_ProcessServer) error {
	s.running.RLock()
	defer s.running.RUnlock()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ticket := ticketOf(first)
	if ticket == "" {
		// Envoy lets a request go on when its stream ends cleanly.
		return nil
	}
	follower, err := s.gate.Follow(ticket)
	if err != nil {
		s.log.Error("cannot follow a request", zap.Error(err))
		return status.Error(codes.InvalidArgument, err.Error())
	}
	s.following.Add(1)
	defer s.following.Add(-1)

	// A follower must end even after a panic, or it would renew its slots for ever.
	ending := gate.Abandoned
	defer func() { s.end(stream.Context(), follower, ending) }()
	ending = newExchange(follower).run(stream, first)
	return nil
}

func (s *Service) end(ctx context.Context, follower *gate.Follower, ending gate.Ending) {
	err := follower.End(ctx, ending)
	if err != nil {
		s.log.Warn("cannot settle a request now, and will try again", zap.Error(err))
	}
}

// ticketOf looks in the metadata of whichever filter decided.
func ticketOf(request *extprocv3.ProcessingRequest) string {
	for _, namespace := range request.GetMetadataContext().GetFilterMetadata() {
		ticket := namespace.GetFields()[door.MetadataFollow].GetStringValue()
		if ticket != "" {
			return ticket
		}
	}
	return ""
}
