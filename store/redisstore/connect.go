package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/plangate/plangate/internal/bypass"
)

// Schemes lists those that Open takes.
var Schemes = []string{"redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"}

// These errors replace those of the URL parsers, which quote their input. A stray
// "/", "?" or "#" in a password would move part of it into the text that is quoted.
const urlAdvice = ", with only the options of go-redis after the ?, and percent-encode the password"

var (
	errURL         = errors.New("the Redis URL is not valid: write redis://[USER:PASSWORD@]HOST:PORT[/DB] or unix:///PATH" + urlAdvice)
	errSentinelURL = errors.New("the Sentinel URL is not valid: write redis+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT][/DB]?master_name=NAME" + urlAdvice)
	errClusterURL  = errors.New("the Cluster URL is not valid: write redis+cluster://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]" + urlAdvice)
)

// The settings of every client. go-redis has a separate options type for each topology.
const (
	// poolSize leaves connections for Client's users while every sender has one.
	poolSize = maxSenders + 4
	// For both of these, 0 would mean go-redis's default of several tries.
	noRetries, oneDial = -1, 1
	// resp2 has no push messages, so any data on an idle connection means that it is closing.
	resp2 = 2
)

var noNotifications = maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

// connect returns a client that resends nothing, dials once, and obeys deadlines,
// whatever the URL says.
func connect(address string, o *Options, g *generation) (redis.UniversalClient, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Fragment != "" || u.Opaque != "" {
		return nil, errURL
	}
	scheme, topology, _ := strings.Cut(u.Scheme, "+")
	u.Scheme = scheme
	if o.TLS != nil && scheme != "rediss" {
		return nil, errors.New("certificates are given, but the URL does not start with rediss, so they would not be used")
	}
	switch topology {
	case "":
		return connectServer(u, o, g)
	case "sentinel":
		return connectSentinel(u, o, g)
	case "cluster":
		return connectCluster(u, o, g)
	}
	return nil, errURL
}

func connectServer(u *url.URL, o *Options, g *generation) (redis.UniversalClient, error) {
	c, err := redis.ParseURL(u.String())
	if err != nil || strings.Contains(u.Host, ",") {
		return nil, errURL
	}
	c.MaxRetries = noRetries
	c.DialerRetries = oneDial
	c.ContextTimeoutEnabled = true
	c.DialTimeout, c.ReadTimeout = o.Timeout, o.Timeout
	c.PoolSize = poolSize
	c.Protocol = resp2
	c.DisableIdentity = true
	c.MaintNotificationsConfig = new(noNotifications)
	c.Dialer = o.dialer(c.TLSConfig)
	c.CredentialsProviderContext = o.credentials(c.Username, c.Password)
	c.OnConnect = g.identify
	return redis.NewClient(c), nil
}

// connectSentinel gives the URL's user to the sentinels, and to the primary too
// unless the query names one.
func connectSentinel(u *url.URL, o *Options, g *generation) (redis.UniversalClient, error) {
	c, err := redis.ParseFailoverURL(withSeeds(u))
	if err != nil || c.MasterName == "" || c.ReplicaOnly || c.RouteByLatency || c.RouteRandomly {
		return nil, errSentinelURL
	}
	if c.Username == "" && c.Password == "" {
		c.Username, c.Password = c.SentinelUsername, c.SentinelPassword
	}
	c.SentinelPassword = cmp.Or(o.SentinelPassword, c.SentinelPassword)
	c.MaxRetries = noRetries
	c.DialerRetries = oneDial
	c.ContextTimeoutEnabled = true
	// A dial asks a silent sentinel twice before it turns to the others.
	c.DialTimeout, c.ReadTimeout = 4*o.Timeout, o.Timeout
	c.PoolSize = poolSize
	c.Protocol = resp2
	c.DisableIdentity = true
	c.Dialer = o.dialer(c.TLSConfig)
	c.CredentialsProviderContext = o.credentials(c.Username, c.Password)
	c.OnConnect = g.identifyPrimary
	return redis.NewFailoverClient(c), nil
}

func connectCluster(u *url.URL, o *Options, g *generation) (redis.UniversalClient, error) {
	c, err := redis.ParseClusterURL(withSeeds(u))
	database := strings.Trim(u.Path, "/")
	hasDatabase := database != "" && database != "0"
	if err != nil || hasDatabase || c.ReadOnly || c.RouteByLatency || c.RouteRandomly {
		return nil, errClusterURL
	}
	c.MaxRetries = noRetries
	c.DialerRetries = oneDial
	c.ContextTimeoutEnabled = true
	c.DialTimeout, c.ReadTimeout = o.Timeout, o.Timeout
	c.PoolSize = poolSize
	c.Protocol = resp2
	c.DisableIdentity = true
	c.MaintNotificationsConfig = new(noNotifications)
	c.Dialer = o.dialer(c.TLSConfig)
	c.CredentialsProviderContext = o.credentials(c.Username, c.Password)
	c.OnConnect = g.identify
	c.MaxRedirects = 3
	c.DisableRoutingPolicies = true
	return redis.NewClusterClient(c), nil
}

// withSeeds moves the hosts after the first into addr=, where go-redis takes them.
func withSeeds(u *url.URL) string {
	hosts := strings.Split(u.Host, ",")
	u.Host = hosts[0]
	for _, host := range hosts[1:] {
		u.RawQuery += "&addr=" + url.QueryEscape(host)
	}
	return u.String()
}

func (o *Options) credentials(user, password string) func(context.Context) (string, string, error) {
	return func(context.Context) (string, string, error) {
		if o.Password == nil {
			return user, password, nil
		}
		current, err := o.Password()
		return user, current, err
	}
}

// dialer checks each server's certificate against the name that it was dialled
// by. One that was discovered as an IP address must bear the URL's name, if that has one.
func (o *Options) dialer(fromURL *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: o.Timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		socket = bypass.Wrap(socket)
		if fromURL == nil {
			return socket, nil
		}
		config := fromURL.Clone()
		if o.TLS != nil {
			own := o.TLS()
			config.RootCAs, config.Certificates = own.RootCAs, own.Certificates
		}
		host, _, _ := net.SplitHostPort(address)
		if net.ParseIP(host) == nil || net.ParseIP(config.ServerName) != nil {
			config.ServerName = host
		}
		secured := tls.Client(socket, config)
		err = secured.HandshakeContext(ctx)
		if err != nil {
			_ = socket.Close() // A handshake that timed out has closed it.
			return nil, err
		}
		return checkableTLS{secured}, nil
	}
}

// checkableTLS lets go-redis see that Redis closed a TLS connection while it was
// idle. Before each command go-redis peeks at the socket, but only if the
// connection itself offers it. Otherwise the command would be sent and fail, and a
// charge is never sent again.
type checkableTLS struct{ *tls.Conn }

func (c checkableTLS) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(syscall.Conn).SyscallConn()
}
