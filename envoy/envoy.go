// Package envoy writes the Envoy config that puts a policy in front of an API.
package envoy

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/plangate/plangate/plans"
)

// Door is the API through which Envoy asks plangate.
type Door string

// The doors.
const (
	ExtAuthz  Door = "extauthz"
	RateLimit Door = "ratelimit"
)

// Address is a host and port, or a Unix socket.
type Address struct {
	Host string
	Port uint16
	// Socket is a path. If it is set, Host and Port are not.
	Socket string
}

// UnmarshalText reads HOST:PORT or unix:PATH.
func (a *Address) UnmarshalText(text []byte) error {
	if path, isSocket := strings.CutPrefix(string(text), "unix:"); isSocket && path != "" {
		*a = Address{Socket: strings.TrimPrefix(path, "//")}
		return nil
	}
	host, port, err := net.SplitHostPort(string(text))
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" || strings.ContainsAny(host, "/ ") {
		return fmt.Errorf("%q: expected HOST:PORT, such as 127.0.0.1:8000", text)
	}
	*a = Address{Host: host, Port: uint16(number)}
	return nil
}

// IsName reports whether the host takes a DNS lookup.
func (a Address) IsName() bool {
	_, err := netip.ParseAddr(a.Host)
	return a.Socket == "" && err != nil
}

// Listener is a port on which Envoy takes requests.
type Listener struct {
	Address Address
	Door    Door
}

// Options say where things are.
type Options struct {
	Listeners []Listener
	// Upstream is the API, and Services the replicas of plangate.
	Upstream Address
	Services []Address
	// Domain is the one for which the policy answers.
	Domain string
	// Admin is Envoy's admin port; nil leaves it out.
	Admin *Address
	// ServiceTLS is nil where plangate serves plain text.
	ServiceTLS *TLS
}

// TLS says how Envoy secures its calls. The files are PEM, on Envoy's machine.
type TLS struct {
	// CA signs the server's certificate, which must bear Name: a host name or an IP address.
	CA, Name string
	// Cert and Key are Envoy's own, for mutual TLS.
	Cert, Key string
}

// IsName reports whether Name is no IP address.
func (t *TLS) IsName() bool { return Address{Host: t.Name}.IsName() }

//go:embed templates/*.tmpl
var templateFiles embed.FS

// Generate writes a complete bootstrap. It fails closed, and holds no key.
func Generate(w io.Writer, policy *plans.Policy, options Options) error {
	if err := options.Validate(); err != nil {
		return err
	}
	t := template.New("bootstrap.tmpl")
	t.Funcs(template.FuncMap{
		"quote": strconv.Quote,
		"split": strings.Split,
		// include renders a template indented, so that each is written from the margin.
		"include": func(indent int, name string, data any) (string, error) {
			var out strings.Builder
			err := t.ExecuteTemplate(&out, name, data)
			margin := "\n" + strings.Repeat(" ", indent)
			return margin + strings.ReplaceAll(strings.TrimSpace(out.String()), "\n", margin), err
		},
	})
	if _, err := t.ParseFS(templateFiles, "templates/*.tmpl"); err != nil {
		return err
	}
	return t.Execute(w, newConfig(policy, options))
}

// Differs reports whether two policies need different configs, on either door.
func Differs(a, b *plans.Policy) bool {
	here := Address{Host: "127.0.0.1", Port: 1}
	options := Options{Listeners: []Listener{{here, ExtAuthz}, {here, RateLimit}}, Upstream: here, Services: []Address{here}}
	var first, second strings.Builder
	return Generate(&first, a, options) != nil || Generate(&second, b, options) != nil || first.String() != second.String()
}

// Validate says why Envoy would reject the addresses.
func (o *Options) Validate() error {
	if len(o.Listeners) == 0 || len(o.Services) == 0 {
		return errors.New("the config needs a listener and a service")
	}
	if slices.ContainsFunc(o.Services, Address.IsName) && slices.ContainsFunc(o.Services, func(a Address) bool { return a.Socket != "" }) {
		return errors.New("the services cannot mix host names and Unix sockets")
	}
	if o.Admin != nil && o.Admin.IsName() {
		return fmt.Errorf("the admin port needs an IP address, not %q", o.Admin.Host)
	}
	if t := o.ServiceTLS; t != nil && (t.CA == "" || t.Name == "" || (t.Cert == "") != (t.Key == "")) {
		return errors.New("TLS to the service needs the authority and the name to check its certificate by, and a key for any certificate of Envoy's own")
	}
	for _, listener := range o.Listeners {
		if listener.Address.IsName() || listener.Address.Socket != "" {
			return errors.New("a listener needs an IP address, such as 0.0.0.0 or 127.0.0.1")
		}
		if listener.Door != ExtAuthz && listener.Door != RateLimit {
			return fmt.Errorf("unknown door %q", listener.Door)
		}
	}
	return nil
}
