package cli

import (
	"errors"
	"math"

	"github.com/plangate/plangate/envoy"
)

type envoyCommand struct {
	policyFlag
	Upstream   envoy.Address   `required:"" placeholder:"HOST:PORT" help:"The API."`
	Service    []envoy.Address `default:"127.0.0.1:8081" placeholder:"HOST:PORT" help:"Where plangate serves gRPC, or unix:PATH; repeat it for each replica (default: ${default})."`
	Listen     envoy.Address   `default:"0.0.0.0:10000" placeholder:"IP:PORT" help:"Where Envoy takes requests (default: ${default})."`
	Door       string          `default:"extauthz" enum:"extauthz,ratelimit,both" help:"The filter that asks plangate: extauthz, ratelimit, or both, with ratelimit on the next port."`
	Domain     string          `default:"plangate" help:"The rate limit domain, as given to serve."`
	EnvoyAdmin *envoy.Address  `placeholder:"IP:PORT" help:"Open Envoy's admin port, which has no password. Off by default."`

	ServiceTLSCA   string `name:"service-tls-ca" placeholder:"FILE" help:"Call plangate over TLS, trusting this authority. Files are named as Envoy sees them."`
	ServiceTLSName string `name:"service-tls-name" placeholder:"HOST" help:"The name in plangate's certificate (default: the first service's host)."`
	ServiceTLSCert string `name:"service-tls-cert" placeholder:"FILE" help:"A certificate for Envoy to show plangate."`
	ServiceTLSKey  string `name:"service-tls-key" placeholder:"FILE" help:"Its private key."`
}

func (envoyCommand) Help() string {
	return `The config is a complete bootstrap that fails closed: without an answer from plangate, callers get 503. Both doors give the same answers. Generate it again when the policy changes its identity, headers or refusal, or a rule reads something new.

  plangate envoy --upstream 127.0.0.1:8000 >envoy.yaml
  envoy -c envoy.yaml`
}

func (cmd *envoyCommand) Run(c *console) error {
	options := envoy.Options{
		Listeners: []envoy.Listener{{Address: cmd.Listen, Door: envoy.Door(cmd.Door)}},
		Upstream:  cmd.Upstream, Services: cmd.Service, Domain: cmd.Domain, Admin: cmd.EnvoyAdmin,
	}
	if cmd.Door == "both" {
		if cmd.Listen.Port == math.MaxUint16 {
			return usageError{errors.New("--door both needs a port after that of --listen")}
		}
		next := cmd.Listen
		next.Port++
		options.Listeners = []envoy.Listener{{Address: cmd.Listen, Door: envoy.ExtAuthz}, {Address: next, Door: envoy.RateLimit}}
	}
	if tls := (envoy.TLS{CA: cmd.ServiceTLSCA, Name: cmd.ServiceTLSName, Cert: cmd.ServiceTLSCert, Key: cmd.ServiceTLSKey}); tls != (envoy.TLS{}) {
		if options.ServiceTLS = &tls; tls.Name == "" && len(cmd.Service) > 0 {
			tls.Name = cmd.Service[0].Host
		}
	}
	if err := options.Validate(); err != nil {
		return usageError{err}
	}
	policy, err := cmd.load()
	if err != nil {
		return err
	}
	return envoy.Generate(c.out, policy, options)
}
