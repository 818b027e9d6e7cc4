package server

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/plangate/plangate/door"
)

const (
	// streamWorkers keep their grown stacks until a collection, and take turns, so
	// more would cost more. Past this many calls in flight, gRPC starts a goroutine for each.
	streamWorkers = 96
	// A fixed window saves the pings with which gRPC would size it.
	flowWindow = 1 << 20
	// maxMessage is in bytes. By default Envoy takes 60 KiB of headers.
	maxMessage = 1 << 20
)

func newGRPCServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.NumStreamWorkers(streamWorkers),
		grpc.ForceServerCodecV2(door.Codec()),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(flowWindow),
		grpc.StaticConnWindowSize(16*flowWindow),
		// By default gRPC closes a connection on which Envoy pings more than once in five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
	)...)
}
