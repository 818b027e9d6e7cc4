package server

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/plangate/plangate/cmd/internal/overload"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/tlsfiles"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/extauthz"
	"github.com/plangate/plangate/extproc"
	"github.com/plangate/plangate/internal/bypass"
	"github.com/plangate/plangate/ratelimit"
)

const (
	// streamWorkers keep their grown stacks until a collection, and take turns, so
	// more would cost more. Past this many calls in flight, gRPC starts a goroutine for each.
	streamWorkers = 96
	// maxMessage is in bytes. Envoy sends up to twice a route's buffer at once, and the
	// buffer is max_body, which a reload can raise to 64 MiB. The last MiB is for headers.
	maxMessage = 2*64<<20 + 1<<20
	// streamWindow is how many bytes a client may send on a stream that nobody is
	// reading yet. Fixed windows save the pings with which gRPC would size them.
	streamWindow     = 64 << 10
	connectionWindow = 16 << 20
	// A connection is pinged after pingAfter of silence, and is closed if the ping,
	// or anything else sent on it, goes unanswered for deadAfter.
	pingAfter = 30 * time.Second
	deadAfter = 20 * time.Second
)

// newGRPCPort returns the port that Envoy calls.
func newGRPCPort(config Config, e engines, o *observers, ready *process.Readiness, env process.Env) (port, error) {
	files := tlsfiles.Files{Cert: config.GRPCTLSCert, Key: config.GRPCTLSKey, CA: config.GRPCTLSClientCA}
	tlsConfig, err := tlsfiles.WatchServer(env.Watcher, "grpc-tls", files, "h2", config.GRPCTLSClientName)
	if err != nil {
		return port{}, fmt.Errorf("TLS for gRPC: %w", err)
	}
	// No call that works lasts this long: it waits for the store twice at most.
	longestCall := 10*time.Second + 2*config.StoreTimeout
	guard := overload.NewGuard(config.MaxInFlight, longestCall, env)

	options := append(transportOptions(config.ConnectionAge), grpc.InTapHandle(guard.Admit))
	if tlsConfig != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(tlsConfig)))
	}
	var trace grpc.UnaryServerInterceptor
	if o.tracer != nil {
		trace = o.tracer.Intercept
		options = append(options, grpc.UnaryInterceptor(trace))
	}
	server := grpc.NewServer(options...)

	rateLimitOptions := ratelimit.Options{Domain: config.Domain, Log: env.Sampled}
	if e.descriptors != nil {
		rateLimitOptions.Files = e.descriptors.Files
	}
	extauthz.Register(guard.Around(server), e.gate)
	ratelimit.Register(guard.Around(server), e.gate, rateLimitOptions)
	var following *extproc.Service
	if e.gate != nil {
		limits := inline.Options{MaxInFlight: config.MaxInFlight, OnShed: guard.Shed, Log: env.Sampled}
		following = newExtProc(guard.Around(server), e.gate, trace, limits, env)
	}
	// Health checks bypass the guard, so that a busy replica is not taken for dead.
	healthpb.RegisterHealthServer(server, ready.Health)
	reflection.Register(server)
	guard.SpareStreams(server)

	return port{
		name:   "grpc",
		listen: func() (net.Listener, error) { return listen(config.GRPC) },
		serve: func(listener net.Listener) error {
			return server.Serve(extproc.Listener(bypass.Listener{Listener: listener, UserTimeout: deadAfter}))
		},
		stop: func(ctx context.Context) {
			followUntil := time.Now().Add(config.Finish)
			finishCalls(ctx, server)
			if following == nil {
				server.Stop()
				return
			}
			awaitFollowed(following, followUntil, env.Log)
			// Envoy lets the remaining responses go on unseen. Each is charged for
			// what had passed, so that an upgrade overcharges nobody.
			server.Stop()
			settling, cancel := context.WithTimeout(context.Background(), finishWithin)
			defer cancel()
			following.Stop(settling)
		},
	}, nil
}

// finishCalls takes no new calls, and waits until the open ones have ended or ctx has.
func finishCalls(ctx context.Context, server *grpc.Server) {
	finished := make(chan struct{})
	go func() {
		server.GracefulStop()
		close(finished)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
	}
}

func transportOptions(connectionAge time.Duration) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.NumStreamWorkers(streamWorkers),
		grpc.ForceServerCodecV2(door.Codec()),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		// At its age a connection gets GOAWAY, and Envoy opens another for new calls.
		// No grace period is set, so the streams on the old one last as long as they need.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: connectionAge, Time: pingAfter, Timeout: deadAfter}),
		// By default gRPC closes a connection on which Envoy pings more than once in five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
	}
}
