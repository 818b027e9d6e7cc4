// Package envoy writes the Envoy config that puts a policy in front of an API.
//
// Generate writes a whole bootstrap, Into adds plangate to a bootstrap of the
// user's, and Manifests writes a mesh's resources. All three take their filters
// from one wiring, so each filter is written once, in templates/filters.tmpl.
package envoy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans"
)

// Door is the way in which Envoy asks plangate.
type Door string

// The doors.
const (
	// ExtProc decides a request and follows it to its end on one stream.
	ExtProc   Door = "extproc"
	ExtAuthz  Door = "extauthz"
	RateLimit Door = "ratelimit"
	// Module runs plangate inside Envoy, so it calls no service.
	Module Door = "module"
)

// namespace is where the door's filter keeps plangate's dynamic metadata.
func (d Door) namespace() string {
	switch d {
	case ExtAuthz:
		return door.ExtAuthzNamespace
	case RateLimit:
		return door.RateLimitNamespace
	default:
		return door.Namespace
	}
}

// seesResponse reports whether the deciding filter stays with a request to its end.
// On the other doors, further filters report that end, or follow the request.
func (d Door) seesResponse() bool { return d == ExtProc || d == Module }

// validate takes "" too, which stands for the door that suits the policy.
func (d Door) validate() error {
	if !slices.Contains([]Door{"", ExtProc, ExtAuthz, RateLimit, Module}, d) {
		return fmt.Errorf("unknown door %q", d)
	}
	return nil
}

// Service says how Envoy reaches plangate.
type Service struct {
	// Replicas are the addresses of plangate's gRPC port.
	Replicas []Address
	// Domain is the rate limit domain for which the policy answers; "" is the default.
	Domain string
	// TLS is nil where plangate serves plain text.
	TLS *TLS
}

// DefaultReplica is where plangate serve listens unless it is told otherwise.
var DefaultReplica = Address{Host: "127.0.0.1", Port: 8081}

// Validate says why Envoy could not call the service.
func (s Service) Validate() error {
	if s.TLS != nil && (s.TLS.CA == "" || s.TLS.Name == "") {
		return errors.New("TLS to the service needs an authority and a name to check its certificate by")
	}
	if s.TLS != nil && (s.TLS.Cert == "") != (s.TLS.Key == "") {
		return errors.New("TLS to the service needs Envoy's own certificate and its key together")
	}
	return checkOneCluster("services", s.Replicas)
}

// checkOneCluster refuses addresses that no single type of cluster can hold.
func checkOneCluster(what string, addresses []Address) error {
	if slices.ContainsFunc(addresses, Address.IsName) && slices.ContainsFunc(addresses, Address.isSocket) {
		return fmt.Errorf("the %s cannot mix host names and Unix sockets", what)
	}
	return nil
}

// TLS says how Envoy secures its calls. The files are PEM, on Envoy's machine.
type TLS struct {
	// CA signs the server's certificate, which must bear Name: a host name or an IP address.
	CA, Name string
	// Cert and Key are Envoy's own, for mutual TLS.
	Cert, Key string
}

// systemAuthorities is the file of public authorities in Envoy's and Istio's images.
const systemAuthorities = "/etc/ssl/certs/ca-certificates.crt"

// Differs reports whether two policies need different configs on any gRPC door.
func Differs(a, b *plans.Policy) bool {
	return ExtAuthz.Differs(a, b) || RateLimit.Differs(a, b) || ExtProc.Differs(a, b)
}

// Differs reports whether two policies need different configs on this door.
func (d Door) Differs(a, b *plans.Policy) bool { return sampleConfig(a, d) != sampleConfig(b, d) }

// sampleConfig returns a policy's bootstrap for fixed addresses, or "" if the door cannot serve it.
func sampleConfig(policy *plans.Policy, d Door) string {
	var config strings.Builder
	err := Generate(&config, policy, Options{
		Listeners: []Listener{{Address: DefaultReplica, Door: d}},
		Upstreams: []Upstream{{Protocol: H2C, Address: DefaultReplica}},
	})
	if err != nil {
		return ""
	}
	return config.String()
}
