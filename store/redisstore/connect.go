package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/plangate/plangate/internal/rawconn"
)

// Schemes lists those that Open takes.
var Schemes = []string{"redis", "rediss", "unix", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"}

// The parsers quote their input, and a stray "/", "?" or "#" in a password moves
// the rest of it into the part that they complain of. So these replace their errors.
const urlAdvice = ", with only the options of go-redis after the ?, and percent-encode the password"

var (
	errURL         = errors.New("the Redis URL is not valid: write redis://[USER:PASSWORD@]HOST:PORT[/DB] or unix:///PATH" + urlAdvice)
	errSentinelURL = errors.New("the Sentinel URL is not valid: write redis+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT][/DB]?master_name=NAME" + urlAdvice)
	errClusterURL  = errors.New("the Cluster URL is not valid: write redis+cluster://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]" + urlAdvice)
)

// poolSize leaves connections for Client's users while every sender has one.
const poolSize = maxSenders + 4

var noNotifications = maintnotifications.Config{Mode: maintnotifications.ModeDisabled}

// connect returns a client that resends nothing, dials once, and obeys deadlines,
// whatever the URL says.
func connect(address string, o *Options) (redis.UniversalClient, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Fragment != "" || u.Opaque != "" {
		return nil, errURL
	}
	var topology string
	if u.Scheme, topology, _ = strings.Cut(u.Scheme, "+"); o.TLS != nil && u.Scheme != "rediss" {
		return nil, errors.New("certificates are given, but the URL does not start with rediss, so they would not be used")
	}
	switch topology {
	case "":
		return connectServer(u, o)
	case "sentinel":
		return connectSentinel(u, o)
	case "cluster":
		return connectCluster(u, o)
	}
	return nil, errURL
}

func connectServer(u *url.URL, o *Options) (redis.UniversalClient, error) {
	c, err := redis.ParseURL(u.String())
	if err != nil || strings.Contains(u.Host, ",") {
		return nil, errURL
	}
	c.MaxRetries, c.DialerRetries, c.ContextTimeoutEnabled = -1, 1, true
	c.DialTimeout, c.ReadTimeout, c.PoolSize = o.Timeout, o.Timeout, poolSize
	c.Protocol, c.DisableIdentity, c.MaintNotificationsConfig = 2, true, new(noNotifications)
	c.Dialer, c.CredentialsProviderContext = o.dialer(c.TLSConfig), o.credentials(c.Username, c.Password)
	return redis.NewClient(c), nil
}

// connectSentinel gives the URL's user to the sentinels, and to the primary too
// unless the query names one.
func connectSentinel(u *url.URL, o *Options) (redis.UniversalClient, error) {
	c, err := redis.ParseFailoverURL(withSeeds(u))
	if err != nil || c.MasterName == "" || c.ReplicaOnly || c.RouteByLatency || c.RouteRandomly {
		return nil, errSentinelURL
	}
	if c.Username == "" && c.Password == "" {
		c.Username, c.Password = c.SentinelUsername, c.SentinelPassword
	}
	c.SentinelPassword = cmp.Or(o.SentinelPassword, c.SentinelPassword)
	c.MaxRetries, c.DialerRetries, c.ContextTimeoutEnabled = -1, 1, true
	// A dial asks a silent sentinel twice before it turns to the others.
	c.DialTimeout, c.ReadTimeout, c.PoolSize = 4*o.Timeout, o.Timeout, poolSize
	c.Protocol, c.DisableIdentity = 2, true
	c.Dialer, c.CredentialsProviderContext = o.dialer(c.TLSConfig), o.credentials(c.Username, c.Password)
	return redis.NewFailoverClient(c), nil
}

func connectCluster(u *url.URL, o *Options) (redis.UniversalClient, error) {
	c, err := redis.ParseClusterURL(withSeeds(u))
	if database := strings.Trim(u.Path, "/"); err != nil || database != "" && database != "0" || c.ReadOnly || c.RouteByLatency || c.RouteRandomly {
		return nil, errClusterURL
	}
	c.MaxRetries, c.DialerRetries, c.ContextTimeoutEnabled = -1, 1, true
	c.DialTimeout, c.ReadTimeout, c.PoolSize = o.Timeout, o.Timeout, poolSize
	c.Protocol, c.DisableIdentity, c.MaintNotificationsConfig = 2, true, new(noNotifications)
	c.Dialer, c.CredentialsProviderContext = o.dialer(c.TLSConfig), o.credentials(c.Username, c.Password)
	c.MaxRedirects, c.DisableRoutingPolicies = 3, true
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
		if socket = rawconn.Wrap(socket); fromURL == nil {
			return socket, nil
		}
		config := fromURL.Clone()
		if o.TLS != nil {
			own := o.TLS()
			config.RootCAs, config.Certificates = own.RootCAs, own.Certificates
		}
		if host, _, _ := net.SplitHostPort(address); net.ParseIP(host) == nil || net.ParseIP(config.ServerName) != nil {
			config.ServerName = host
		}
		secured := tls.Client(socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close() // A handshake that timed out has closed it.
			return nil, err
		}
		return secured, nil
	}
}
