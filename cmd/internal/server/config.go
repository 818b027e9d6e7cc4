package server

import (
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/cmd/internal/descriptorservice"
	"github.com/plangate/plangate/cmd/internal/stores"
)

// Config is the flags of plangate serve.
type Config struct {
	Policy string `default:"plangate.yaml" placeholder:"FILE" help:"The policy (default: ${default})."`
	Store  string `default:"memory" placeholder:"URL" help:"Where to count: memory, sqlite:PATH, redis://HOST:PORT, unix:///PATH, redis+cluster://HOST:PORT or redis+sentinel://HOST:PORT?master_name=NAME; rediss for TLS (default: ${default})."`
	Books  string `placeholder:"URL" help:"Where to keep keys, accounts, credit, calls and usage: sqlite:PATH or postgres://USER@HOST/DATABASE. Give a URL with a password by the variable. The default is the file of a SQLite store, memory with the memory store, and no books with Redis."`
	GRPC   string `name:"grpc" default:"127.0.0.1:8081" placeholder:"IP:PORT" help:"Where Envoy calls, or unix:PATH (default: ${default})."`
	Admin  string `default:"127.0.0.1:8080" placeholder:"IP:PORT" help:"The admin port, with /healthz, /readyz and /metrics (default: ${default})."`

	Drain         time.Duration `default:"2s" placeholder:"DURATION" help:"How long to go on answering after SIGTERM, while health checks fail (default: ${default})."`
	Finish        time.Duration `default:"10m" placeholder:"DURATION" help:"How long after the drain to go on following responses that are still running, so that they are charged in full (default: ${default})."`
	MaxInFlight   int           `default:"4096" placeholder:"N" help:"Turn calls away past this many in flight. Half may wait for the store (default: ${default})."`
	ConnectionAge time.Duration `default:"30s" placeholder:"DURATION" help:"Ask Envoy to connect again after this long, so that new replicas get their share of calls. No call is cut. 0 never asks (default: ${default})."`

	stores.RedisFlags
	TLSConfig
	KeysConfig
	descriptorservice.Flags
	ObserveConfig

	// module is set where the server runs inside Envoy.
	module *Module
}

// TLSConfig is the flags for TLS on plangate's own ports.
type TLSConfig struct {
	GRPCTLSCert       string `name:"grpc-tls-cert" placeholder:"FILE" help:"Serve gRPC over TLS with this certificate."`
	GRPCTLSKey        string `name:"grpc-tls-key" placeholder:"FILE" help:"Its private key."`
	GRPCTLSClientCA   string `name:"grpc-tls-client-ca" placeholder:"FILE" help:"Let in only gRPC clients with a certificate that this authority signed."`
	GRPCTLSClientName string `name:"grpc-tls-client-name" placeholder:"NAME" help:"Let in only gRPC clients whose certificate also bears this DNS name."`
	AdminTLSCert      string `name:"admin-tls-cert" placeholder:"FILE" help:"Serve the admin port over TLS with this certificate."`
	AdminTLSKey       string `name:"admin-tls-key" placeholder:"FILE" help:"Its private key."`
}

// Validate says which flag is out of range.
func (c *Config) Validate() error {
	switch {
	case !slices.Contains([]string{"", "sqlite", "postgres", "postgresql"}, stores.Scheme(c.Books)):
		// The value may have a password.
		return errors.New("--books is sqlite:PATH, or a URL that starts with postgres://")
	case c.Drain < 0:
		return errors.New("--drain cannot be negative")
	case c.Finish < 0:
		return errors.New("--finish cannot be negative")
	case c.ConnectionAge < 0:
		return errors.New("--connection-age cannot be negative")
	case c.MaxInFlight < 1:
		return errors.New("--max-in-flight must be at least 1")
	case c.StoreTimeout <= 0:
		return errors.New("--store-timeout must be above 0")
	case c.GRPCTLSClientCA != "" && c.GRPCTLSCert == "":
		return errors.New("--grpc-tls-client-ca needs --grpc-tls-cert and --grpc-tls-key")
	case c.GRPCTLSClientName != "" && c.GRPCTLSClientCA == "":
		return errors.New("--grpc-tls-client-name needs --grpc-tls-client-ca")
	case onlyOne(c.GRPCTLSCert, c.GRPCTLSKey), onlyOne(c.AdminTLSCert, c.AdminTLSKey), onlyOne(c.StoreTLSCert, c.StoreTLSKey):
		return errors.New("each -tls-cert flag needs its -tls-key, and each key its certificate")
	}
	return nil
}

func onlyOne(cert, key string) bool { return (cert == "") != (key == "") }
