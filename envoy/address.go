package envoy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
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
	path, isSocket := strings.CutPrefix(string(text), "unix:")
	if isSocket && path != "" {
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
func (a Address) IsName() bool { return !a.isSocket() && isName(a.Host) }

func (a Address) isSocket() bool { return a.Socket != "" }

func isName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil
}

// Protocol is how Envoy speaks to the API.
type Protocol string

// The protocols, by the scheme that names each in a URL.
const (
	// HTTP is HTTP/1.1 without TLS.
	HTTP Protocol = "http"
	// HTTPS is HTTP/2 or HTTP/1.1 over TLS, as the API prefers.
	HTTPS Protocol = "https"
	// H2C is HTTP/2 without TLS.
	H2C Protocol = "h2c"
)

var defaultPorts = map[Protocol]string{HTTP: "80", HTTPS: "443", H2C: "80"}

// Upstream is one server of the API.
type Upstream struct {
	Protocol Protocol
	Address  Address
}

// UnmarshalText reads a URL without a path, or an Address, which stands for HTTP.
func (u *Upstream) UnmarshalText(text []byte) error {
	if strings.HasPrefix(string(text), "unix:") || !strings.Contains(string(text), "://") {
		u.Protocol = HTTP
		return u.Address.UnmarshalText(text)
	}
	// The errors do not repeat the text, as a URL may hold a password.
	parsed, err := url.Parse(string(text))
	if err != nil || defaultPorts[Protocol(parsed.Scheme)] == "" {
		return errUpstreamForm
	}
	if parsed.User != nil || strings.Trim(parsed.Path, "/") != "" || parsed.RawQuery != "" {
		return errUpstreamPath
	}
	u.Protocol = Protocol(parsed.Scheme)
	u.Address, err = addressOf(parsed)
	return err
}

var (
	errUpstreamForm = errors.New("expected HOST:PORT, or a URL that starts with http://, https:// or h2c://")
	errUpstreamPath = errors.New("an upstream has only a host and a port: each request keeps its own path and credentials")
)

// addressOf returns the server that an http, https or h2c URL names.
func addressOf(target *url.URL) (Address, error) {
	port := cmp.Or(target.Port(), defaultPorts[Protocol(target.Scheme)])
	var address Address
	err := address.UnmarshalText([]byte(net.JoinHostPort(target.Hostname(), port)))
	return address, err
}
