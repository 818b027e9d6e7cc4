package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/plangate/plangate/cmd/internal/admin"
)

const (
	// headersWithin and requestWithin bound the time in which a request must arrive.
	headersWithin = 10 * time.Second
	requestWithin = 30 * time.Second
	// maxHeaders is in bytes.
	maxHeaders = 64 << 10
	// smallBody is the most bytes of a body that is served without waiting for a turn.
	smallBody = 16 << 10
	// maxLargeBodies is how many requests with a larger body are served at once.
	// The handlers take bodies of up to 4 MiB.
	maxLargeBodies = 8
	// turnWithin bounds the wait for a turn.
	turnWithin = 10 * time.Second
)

func newAdminPort(config Config, routes http.Handler, c common) (port, error) {
	files := tlsFiles{cert: config.AdminTLSCert, key: config.AdminTLSKey}
	tlsConfig, err := watchServerTLS(c.watcher, "admin-tls", files, "http/1.1", "")
	if err != nil {
		return port{}, fmt.Errorf("--admin-tls-cert: %w", err)
	}
	return newHTTPPort("admin", config.Admin, routes, tlsConfig, c.log), nil
}

// newHTTPPort returns a port that speaks HTTP, or HTTPS if tlsConfig is set.
func newHTTPPort(name, address string, routes http.Handler, tlsConfig *tls.Config, log *zap.Logger) port {
	server := &http.Server{
		Handler:           limitLargeBodies(routes),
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

// limitLargeBodies makes requests with large bodies take turns, so that clients
// that never finish theirs hold little memory. Small ones never wait.
func limitLargeBodies(next http.Handler) http.Handler {
	turns := semaphore.NewWeighted(maxLargeBodies)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength >= 0 && r.ContentLength <= smallBody {
			next.ServeHTTP(w, r)
			return
		}
		// A chunked body has no stated length, so its start tells whether it is small.
		start, err := io.ReadAll(io.LimitReader(r.Body, smallBody+1))
		if err != nil {
			admin.WriteProblem(w, http.StatusBadRequest, "the body did not arrive whole")
			return
		}
		if len(start) > smallBody {
			waiting, cancel := context.WithTimeout(r.Context(), turnWithin)
			defer cancel()
			err := turns.Acquire(waiting, 1)
			if err != nil {
				w.Header().Set("Connection", "close")
				admin.WriteProblem(w, http.StatusServiceUnavailable, "too many large requests are under way; try again")
				return
			}
			defer turns.Release(1)
		}
		whole := *r
		whole.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
		next.ServeHTTP(w, &whole)
	})
}
