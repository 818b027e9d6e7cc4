package descriptorservice

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/tlsfiles"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/ratelimit/xds"
)

// XDSFlags is the flags for getting descriptors from a controller.
type XDSFlags struct {
	XDS              string            `name:"xds" placeholder:"HOST:PORT" group:"Descriptors over xDS" help:"Get descriptors from this controller, or unix:PATH, in place of files. The flags for descriptor files apply."`
	XDSNode          string            `name:"xds-node" default:"default" placeholder:"ID" group:"Descriptors over xDS" help:"The node id by which the controller knows this service (default: ${default})."`
	XDSNodeMetadata  map[string]string `name:"xds-node-metadata" mapsep:"none" placeholder:"NAME=VALUE" group:"Descriptors over xDS" help:"Metadata of the node. May be repeated."`
	XDSHeader        map[string]string `name:"xds-header" mapsep:"none" placeholder:"NAME=VALUE" group:"Descriptors over xDS" help:"A header to send the controller. May be repeated."`
	XDSTLS           bool              `name:"xds-tls" group:"Descriptors over xDS" help:"Reach the controller over TLS. Each of the flags below implies it."`
	XDSTLSCA         string            `name:"xds-tls-ca" placeholder:"FILE" group:"Descriptors over xDS" help:"Who signs the controller's certificate (default: the system's authorities)."`
	XDSTLSCert       string            `name:"xds-tls-cert" placeholder:"FILE" group:"Descriptors over xDS" help:"A certificate to show the controller."`
	XDSTLSKey        string            `name:"xds-tls-key" placeholder:"FILE" group:"Descriptors over xDS" help:"Its private key."`
	XDSTLSServerName string            `name:"xds-tls-server-name" placeholder:"NAME" group:"Descriptors over xDS" help:"The name in the controller's certificate (default: its host)."`
}

// followXDS starts to take descriptors from the controller, which need not be up.
func (d *Service) followXDS(env process.Env) error {
	flags := d.config.XDSFlags
	if !isControllerAddress(flags.XDS) {
		return errors.New("--xds: expected HOST:PORT or unix:PATH")
	}
	options, err := d.config.readOptions()
	if err != nil {
		return err
	}
	tlsConfig, err := flags.clientTLS(env)
	if err != nil {
		return fmt.Errorf("TLS for xDS: %w", err)
	}
	connected := promauto.With(env.Metrics).NewGauge(prometheus.GaugeOpts{
		Name: "plangate_xds_connected", Help: "1 while a stream is open on which the xDS server has answered.",
	})
	client := &xds.Client{
		Server:       flags.XDS,
		NodeID:       flags.XDSNode,
		NodeMetadata: flags.XDSNodeMetadata,
		Headers:      flags.XDSHeader,
		TLS:          tlsConfig,
		Apply:        func(resources []*rlsconf.RateLimitConfig) error { return d.applyResources(resources, options) },
		Rejected:     func() { d.limiter.Metrics().ConfigsRejected.Add(1) },
		Connected:    connected,
		Log:          env.Log,
	}
	env.Background.Start(client.Run)
	return nil
}

func isControllerAddress(address string) bool {
	if strings.HasPrefix(address, "unix:") {
		return true
	}
	_, _, err := net.SplitHostPort(address)
	return err == nil && !strings.Contains(address, "://")
}

func (d *Service) applyResources(resources []*rlsconf.RateLimitConfig, options descriptors.ReadOptions) error {
	config, err := descriptors.FromResources(resources, options)
	if err != nil {
		return err
	}
	err = d.config.checkDomains(config, d.besidePolicy)
	if err != nil {
		return err
	}
	d.setConfig(config)
	return nil
}

// clientTLS returns a function that gives a config with the newest files, or nil for plain text.
func (x XDSFlags) clientTLS(env process.Env) (func() *tls.Config, error) {
	if (x.XDSTLSCert == "") != (x.XDSTLSKey == "") {
		return nil, errors.New("--xds-tls-cert and --xds-tls-key each need the other")
	}
	current, err := tlsfiles.Watch(env.Watcher, "xds-tls", tlsfiles.Files{Cert: x.XDSTLSCert, Key: x.XDSTLSKey, CA: x.XDSTLSCA})
	if err != nil {
		return nil, err
	}
	if current == nil && !x.XDSTLS && x.XDSTLSServerName == "" {
		return nil, nil
	}
	return func() *tls.Config {
		config := new(tls.Config)
		if current != nil {
			config = current().Clone()
		}
		config.ServerName = x.XDSTLSServerName
		return config
	}, nil
}
