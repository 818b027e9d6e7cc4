package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/plangate/plangate/internal/watch"
)

// TLSConfig is the flags for TLS on plangate's own ports.
type TLSConfig struct {
	GRPCTLSCert       string `name:"grpc-tls-cert" placeholder:"FILE" help:"Serve gRPC over TLS with this certificate."`
	GRPCTLSKey        string `name:"grpc-tls-key" placeholder:"FILE" help:"Its private key."`
	GRPCTLSClientCA   string `name:"grpc-tls-client-ca" placeholder:"FILE" help:"Let in only gRPC clients with a certificate that this authority signed."`
	GRPCTLSClientName string `name:"grpc-tls-client-name" placeholder:"NAME" help:"Let in only gRPC clients whose certificate also bears this DNS name."`
	AdminTLSCert      string `name:"admin-tls-cert" placeholder:"FILE" help:"Serve the admin port over TLS with this certificate."`
	AdminTLSKey       string `name:"admin-tls-key" placeholder:"FILE" help:"Its private key."`
}

// tlsFiles are PEM files: our certificate and key, and who signs the peer's. Each may be "".
type tlsFiles struct{ cert, key, ca string }

// watchTLS returns a function that gives what the files last held. It returns nil if there are no files.
func watchTLS(watcher *watch.Watcher, name string, files tlsFiles) (func() *tls.Config, error) {
	paths := slices.DeleteFunc([]string{files.cert, files.key, files.ca}, func(path string) bool { return path == "" })
	if len(paths) == 0 {
		return nil, nil
	}
	var current atomic.Pointer[tls.Config]
	load := func() (apply func() error, err error) {
		config, err := files.load()
		if err != nil {
			return nil, err
		}
		return func() error {
			current.Store(config)
			return nil
		}, nil
	}
	err := watcher.Add(watch.Source{Name: name, Paths: paths, Load: load})
	if err != nil {
		return nil, err
	}
	return current.Load, nil
}

// watchServerTLS returns a config with which each handshake uses the newest files.
// It returns nil if there are no files. clientName, if set, must be in each client's certificate.
func watchServerTLS(watcher *watch.Watcher, name string, files tlsFiles, protocol, clientName string) (*tls.Config, error) {
	current, err := watchTLS(watcher, name, files)
	if current == nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		loaded := current()
		config := &tls.Config{
			Certificates: loaded.Certificates,
			ClientCAs:    loaded.RootCAs,
			NextProtos:   []string{protocol},
			// A resumed session would outlive a change of authority.
			SessionTicketsDisabled: true,
		}
		if config.ClientCAs != nil {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		}
		if clientName != "" {
			config.VerifyConnection = func(state tls.ConnectionState) error {
				return state.PeerCertificates[0].VerifyHostname(clientName)
			}
		}
		return config, nil
	}}, nil
}

func (f tlsFiles) load() (*tls.Config, error) {
	config := new(tls.Config)
	if f.cert != "" {
		cert, err := readPEM(f.cert)
		if err != nil {
			return nil, err
		}
		key, err := readPEM(f.key)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", f.cert, f.key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if f.ca != "" {
		authorities, err := readPEM(f.ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		found := config.RootCAs.AppendCertsFromPEM(authorities)
		if !found {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", f.ca)
		}
	}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}
