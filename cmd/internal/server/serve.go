package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/plangate/plangate/extauthz"
	"github.com/plangate/plangate/internal/rawconn"
	"github.com/plangate/plangate/ratelimit"
)

// finishWithin bounds the wait for calls in flight at the end. A health watch never ends.
const finishWithin = 5 * time.Second

// serve answers until stop is closed, and then drains.
func (s *service) serve(ctx context.Context, stop <-chan struct{}) error {
	grpcServer, err := s.newGRPC()
	if err != nil {
		return err
	}
	adminTLS, err := s.serverTLS("admin-tls", tlsFiles{cert: s.AdminTLSCert, key: s.AdminTLSKey}, "http/1.1")
	if err != nil {
		return fmt.Errorf("--admin-tls-cert: %w", err)
	}
	ready := &readiness{health: s.health}
	s.awaitStore(ctx, ready)

	grpcListener, err := listen(s.GRPC)
	if err != nil {
		return fmt.Errorf("--grpc: %w", err)
	}
	defer grpcListener.Close()
	adminListener, err := net.Listen("tcp", s.Admin)
	if err != nil {
		return fmt.Errorf("--admin: %w", err)
	}
	if adminTLS != nil {
		adminListener = tls.NewListener(adminListener, adminTLS)
	}
	admin := s.newAdmin(ready)

	go s.watcher.Run(ctx)
	failed := make(chan error, 2)
	go func() { failed <- grpcServer.Serve(rawconn.Listener{Listener: grpcListener}) }()
	go func() { failed <- admin.Serve(adminListener) }()
	s.log.Info("serving", zap.Stringer("grpc", grpcListener.Addr()), zap.Stringer("admin", adminListener.Addr()),
		zap.String("store", s.storeKind), zap.String("namespace", s.policy.Namespace), zap.Bool("policy", s.hasPolicy.Load()))
	select {
	case err = <-failed:
	case <-stop:
		ready.set(draining)
		s.log.Info("draining; a second signal ends it at once", zap.Stringer("for", s.Drain))
		time.Sleep(s.Drain)
	}
	finish(grpcServer, admin)
	return err
}

func (s *service) newGRPC() (*grpc.Server, error) {
	config, err := s.serverTLS("grpc-tls", tlsFiles{s.GRPCTLSCert, s.GRPCTLSKey, s.GRPCTLSClientCA}, "h2")
	if err != nil {
		return nil, fmt.Errorf("TLS for gRPC: %w", err)
	}
	if config != nil {
		s.grpcOptions = append(s.grpcOptions, grpc.Creds(credentials.NewTLS(config)))
	}
	doors := s.newShedder(nil)
	server := newGRPCServer(append(s.grpcOptions, grpc.InTapHandle(doors.admitStream))...)
	doors.server = server
	extauthz.Register(doors, s.gate)
	ratelimit.Register(doors, s.gate, s.rateLimitOptions)
	healthpb.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server, nil
}

func (s *service) newAdmin(ready *readiness) *http.Server {
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.mux.Handle("GET /readyz", ready)
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	return &http.Server{Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: zap.NewStdLog(s.log)}
}

func finish(grpcServer *grpc.Server, admin *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), finishWithin)
	defer cancel()
	context.AfterFunc(ctx, grpcServer.Stop)
	grpcServer.GracefulStop()
	if admin.Shutdown(ctx) != nil {
		_ = admin.Close() // Its listener is closed already.
	}
}

// listen takes IP:PORT or unix:PATH. A socket is open to its owner and group,
// and replaces one that a killed process left behind.
func listen(address string) (net.Listener, error) {
	path, isSocket := strings.CutPrefix(address, "unix:")
	if !isSocket {
		return net.Listen("tcp", address)
	}
	if path = strings.TrimPrefix(path, "//"); path == "" {
		return nil, errors.New("expected a path after unix:, such as unix:/run/plangate.sock")
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close() // Listen reports that it is in use.
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // Listen reports that it is still there.
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil || strings.HasPrefix(path, "@") {
		return listener, err
	}
	if err := os.Chmod(path, 0o660); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
