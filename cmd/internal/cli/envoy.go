package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"time"

	"github.com/plangate/plangate/envoy"
)

type envoyCommand struct {
	policyFlag
	Door string `placeholder:"DOOR" enum:",extproc,extauthz,ratelimit,both,module" default:"" help:"The filter that asks plangate: extproc, extauthz, ratelimit, or module, which runs plangate inside Envoy. The default is extproc for a policy that reads bodies or follows requests, else extauthz. With both, ratelimit is added on the next port."`

	Listener []string `placeholder:"NAME" help:"With --into, limit only the listener with this name or port. With --for envoy-gateway, a listener of the Gateway (default: http). Repeat it for several."`
	Out      string   `placeholder:"FILE" help:"Write to this file, which may be that of --into, and print nothing. After an error the file is unchanged."`
	envoyServiceFlags
	envoyModuleFlags

	envoyBootstrapFlags
	Into string `group:"Your own config" placeholder:"FILE" help:"Print this Envoy bootstrap, YAML or JSON, with plangate added."`
	envoyMeshFlags
}

// envoyServiceFlags say how Envoy reaches plangate.
type envoyServiceFlags struct {
	Service        []envoy.Address `placeholder:"HOST:PORT" help:"Where plangate serves gRPC, or unix:PATH; repeat it for each replica (default: 127.0.0.1:8081)."`
	Domain         string          `default:"plangate" help:"The rate limit domain, as given to serve."`
	ServiceTLSCA   string          `name:"service-tls-ca" placeholder:"FILE" help:"Call plangate over TLS, trusting this authority. Files are named as Envoy sees them."`
	ServiceTLSName string          `name:"service-tls-name" placeholder:"HOST" help:"The name in plangate's certificate (default: the first service's host)."`
	ServiceTLSCert string          `name:"service-tls-cert" placeholder:"FILE" help:"A certificate for Envoy to show plangate."`
	ServiceTLSKey  string          `name:"service-tls-key" placeholder:"FILE" help:"Its private key."`
}

// envoyBootstrapFlags describe a whole new config.
type envoyBootstrapFlags struct {
	Upstream          []envoy.Upstream `group:"A new config" placeholder:"URL" help:"The API: HOST:PORT, unix:PATH, or a URL with http://, https:// or h2c://. Repeat it for each server."`
	UpstreamCA        string           `group:"A new config" name:"upstream-ca" placeholder:"FILE" help:"The authority that signs an https upstream's certificate (default: the public ones)."`
	UpstreamKeyEnv    string           `group:"A new config" placeholder:"VARIABLE" help:"Send the API your own key in place of the customer's. Envoy reads it from this variable when it starts. Every plan must have allow.paths."`
	UpstreamKeyHeader string           `group:"A new config" placeholder:"NAME" help:"The header for that key, such as x-api-key (default: authorization, as a Bearer token)."`
	KeepHost          bool             `group:"A new config" help:"Send an https upstream the client's Host header, not its own name."`
	Listen            *envoy.Address   `group:"A new config" placeholder:"IP:PORT" help:"Where Envoy takes requests, or unix:PATH (default: 0.0.0.0:10000)."`
	ListenTLSCert     string           `group:"A new config" name:"listen-tls-cert" placeholder:"FILE" help:"Take requests over TLS, with this certificate."`
	ListenTLSKey      string           `group:"A new config" name:"listen-tls-key" placeholder:"FILE" help:"Its private key."`
	IdleTimeout       *time.Duration   `group:"A new config" placeholder:"DURATION" help:"End a request or WebSocket on which nothing moves for so long; 0 ends none (default: 15m)."`
	EnvoyAdmin        *envoy.Address   `group:"A new config" placeholder:"IP:PORT" help:"Open Envoy's admin port, which has no password. Off by default."`
}

func (envoyCommand) Help() string {
	return `The config fails closed: without an answer from plangate, callers get 503. plangate logs when a changed policy needs it written again.

  plangate envoy --upstream 127.0.0.1:8000 >envoy.yaml
  plangate envoy --into envoy.yaml --out envoy.yaml
  plangate envoy --upstream 127.0.0.1:8000 --door module --store redis://127.0.0.1:6379 >envoy.yaml
  plangate envoy --for envoy-gateway | kubectl apply -f -`
}

func (cmd *envoyCommand) Run(c *console) error {
	err := cmd.checkFlags()
	if err != nil {
		return usageError{err}
	}
	if cmd.Out == "" {
		return cmd.print(c)
	}
	var config bytes.Buffer
	buffered := *c
	buffered.out = &config
	err = cmd.print(&buffered)
	if err != nil {
		return err
	}
	return os.WriteFile(cmd.Out, config.Bytes(), 0o644)
}

func (cmd *envoyCommand) print(c *console) error {
	switch {
	case cmd.Into != "":
		return cmd.printInto(c)
	case cmd.For != "":
		return cmd.printManifests(c)
	}
	return cmd.printBootstrap(c)
}

// checkFlags refuses a flag that would do nothing.
func (cmd *envoyCommand) checkFlags() error {
	isNew := len(cmd.Upstream) > 0
	isInto := cmd.Into != ""
	isMesh := cmd.For != ""
	switch {
	case !isNew && !isInto && !isMesh:
		return errors.New("name the API with --upstream, your Envoy's config with --into, or your mesh with --for")
	case isNew && isInto, isNew && isMesh, isInto && isMesh:
		return errors.New("give only one of --upstream, --into and --for")
	case !isNew && !reflect.ValueOf(cmd.envoyBootstrapFlags).IsZero():
		return errors.New("--listen, --idle-timeout and the other flags of a new config need --upstream")
	case !isMesh && cmd.envoyMeshFlags != envoyMeshFlags{}:
		return errors.New("--gateway, --out-dir and the other flags of a mesh need --for")
	case cmd.Out != "" && cmd.OutDir != "":
		return errors.New("give only one of --out and --out-dir")
	case isNew && len(cmd.Listener) > 0:
		return errors.New("--listener picks a listener that exists; for a new one, use --listen")
	case isInto && cmd.Door == "both":
		return errors.New("with --into, a listener has one door; to mix them, run it again with --listener")
	}
	return cmd.checkModuleFlags()
}

func (cmd *envoyCommand) printInto(c *console) error {
	options := envoy.IntoOptions{Listeners: cmd.Listener, Door: envoy.Door(cmd.Door), Service: cmd.service()}
	options.Module = cmd.moduleSettings()
	err := options.Service.Validate()
	if err != nil {
		return usageError{err}
	}
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	source, err := os.ReadFile(cmd.Into)
	if err != nil {
		return err
	}
	notes, err := envoy.Into(c.out, source, policy, options)
	if err != nil {
		return fmt.Errorf("%s: %w", cmd.Into, err)
	}
	c.printNotes(notes)
	return nil
}

func (c *console) printNotes(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(c.err, "Note:", note)
	}
}

func (cmd *envoyCommand) printBootstrap(c *console) error {
	listeners, err := cmd.listeners()
	if err != nil {
		return usageError{err}
	}
	options := envoy.Options{
		Listeners:    listeners,
		ListenerCert: cmd.ListenTLSCert,
		ListenerKey:  cmd.ListenTLSKey,
		IdleTimeout:  cmd.IdleTimeout,
		Upstreams:    cmd.Upstream,
		UpstreamCA:   cmd.UpstreamCA,
		KeepHost:     cmd.KeepHost,
		Service:      cmd.service(),
		Module:       cmd.moduleSettings(),
		Admin:        cmd.EnvoyAdmin,
	}
	if cmd.UpstreamKeyEnv != "" || cmd.UpstreamKeyHeader != "" {
		options.UpstreamKey = &envoy.UpstreamKey{Variable: cmd.UpstreamKeyEnv, Header: cmd.UpstreamKeyHeader}
	}
	err = options.Validate()
	if err != nil {
		return usageError{err}
	}
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	return envoy.Generate(c.out, policy, options)
}

func (cmd *envoyCommand) listeners() ([]envoy.Listener, error) {
	address := envoy.Address{Host: "0.0.0.0", Port: 10000}
	if cmd.Listen != nil {
		address = *cmd.Listen
	}
	if cmd.Door != "both" {
		return []envoy.Listener{{Address: address, Door: envoy.Door(cmd.Door)}}, nil
	}
	if address.Socket != "" || address.Port == math.MaxUint16 {
		return nil, errors.New("--door both needs a port after that of --listen")
	}
	next := address
	next.Port++
	return []envoy.Listener{{Address: address}, {Address: next, Door: envoy.RateLimit}}, nil
}

func (f envoyServiceFlags) service() envoy.Service {
	service := envoy.Service{Replicas: f.Service, Domain: f.Domain}
	tls := envoy.TLS{CA: f.ServiceTLSCA, Name: f.ServiceTLSName, Cert: f.ServiceTLSCert, Key: f.ServiceTLSKey}
	if tls == (envoy.TLS{}) {
		return service
	}
	first := envoy.DefaultReplica
	if len(f.Service) > 0 {
		first = f.Service[0]
	}
	tls.Name = cmp.Or(tls.Name, first.Host)
	service.TLS = &tls
	return service
}
