// Package tlsfiles makes TLS configs from PEM files, and follows changes to them.
package tlsfiles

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

// Files are PEM files: our certificate and key, and who signs the peer's. Each may be "".
type Files struct{ Cert, Key, CA string }

// Watch returns a function that gives what the files last held. It returns nil if there are no files.
func Watch(watcher *watch.Watcher, name string, files Files) (func() *tls.Config, error) {
	paths := slices.DeleteFunc([]string{files.Cert, files.Key, files.CA}, func(path string) bool { return path == "" })
	if len(paths) == 0 {
		return nil, nil
	}
	var current atomic.Pointer[tls.Config]
	load := func() (apply func() error, err error) {
		config, err := files.Load()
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

// WatchServer returns a config with which each handshake uses the newest files.
// It returns nil if there are no files. clientName, if set, must be in each client's certificate.
func WatchServer(watcher *watch.Watcher, name string, files Files, protocol, clientName string) (*tls.Config, error) {
	current, err := Watch(watcher, name, files)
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

// Load reads the files once.
func (f Files) Load() (*tls.Config, error) {
	config := new(tls.Config)
	if f.Cert != "" {
		cert, err := readPEM(f.Cert)
		if err != nil {
			return nil, err
		}
		key, err := readPEM(f.Key)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", f.Cert, f.Key, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if f.CA != "" {
		authorities, err := readPEM(f.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		found := config.RootCAs.AppendCertsFromPEM(authorities)
		if !found {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", f.CA)
		}
	}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}
