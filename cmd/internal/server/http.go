package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/overload"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/tlsfiles"
)

const (
	// headersWithin and requestWithin bound the time in which a request must arrive.
	headersWithin = 10 * time.Second
	requestWithin = 30 * time.Second
	// maxHeaders is in bytes.
	maxHeaders = 64 << 10
)

func newAdminPort(config Config, routes http.Handler, env process.Env) (port, error) {
	files := tlsfiles.Files{Cert: config.AdminTLSCert, Key: config.AdminTLSKey}
	tlsConfig, err := tlsfiles.WatchServer(env.Watcher, "admin-tls", files, "http/1.1", "")
	if err != nil {
		return port{}, fmt.Errorf("--admin-tls-cert: %w", err)
	}
	return newHTTPPort("admin", config.Admin, routes, tlsConfig, env.Log), nil
}

// newHTTPPort returns a port that speaks HTTP, or HTTPS if tlsConfig is set.
func newHTTPPort(name, address string, routes http.Handler, tlsConfig *tls.Config, log *zap.Logger) port {
	server := &http.Server{
		Handler:           overload.LimitLargeBodies(routes),
		ReadHeaderTimeout: headersWithin,
		ReadTimeout:       requestWithin,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeaders,
		ErrorLog:          zap.NewStdLog(log),
	}
	return port{
		name:   name,
		listen: func() (net.Listener, error) { return net.Listen("tcp", address) },
		serve: func(listener net.Listener) error {
			if tlsConfig != nil {
				listener = tls.NewListener(listener, tlsConfig)
			}
			return server.Serve(listener)
		},
		stop: func(ctx context.Context) {
			err := server.Shutdown(ctx)
			if err != nil {
				_ = server.Close() // It can only fail on the listener, which is closed already.
			}
		},
	}
}
