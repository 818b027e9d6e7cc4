package dropin

import (
	"net/url"
	"os"
	"strings"
)

func (t *translator) store() {
	if !strings.EqualFold(t.text("BACKEND_TYPE", "redis"), "redis") {
		t.fail("BACKEND_TYPE", "plangate counts in Redis, not in Memcached")
	}
	if t.boolean("REDIS_AWS_IAM_AUTH", false) {
		t.fail("REDIS_AWS_IAM_AUTH", "plangate does not sign in with AWS IAM; use REDIS_AUTH or REDIS_AUTH_FILE")
	}
	if t.boolean("REDIS_PERSECOND", false) {
		t.perSecondRedis()
	}
	t.flag("store", t.redisURL().String(), "REDIS_URL")
	if t.isSet("REDIS_TIMEOUT") {
		t.flag("store-timeout", t.duration("REDIS_TIMEOUT", ""), "REDIS_TIMEOUT")
	}
}

// perSecondRedis is not used: one Redis must hold all of a request's limits to decide them at once.
func (t *translator) perSecondRedis() {
	if t.boolean("REDIS_PERSECOND_TLS", false) && !t.boolean("REDIS_TLS", false) {
		t.fail("REDIS_PERSECOND_TLS", "limits by the second are counted at REDIS_URL too, which has no TLS")
	}
	t.notice("limits by the second are counted at REDIS_URL, with all others", "REDIS_PERSECOND")
}

func (t *translator) redisURL() *url.URL {
	const defaultSocket = "/var/run/nutcracker/ratelimit.sock"
	address := t.text("REDIS_URL", defaultSocket)
	topology := t.choice("REDIS_TYPE", "single", "cluster", "sentinel")
	isSocket := t.choice("REDIS_SOCKET_TYPE", "unix", "tcp", "tcp4", "tcp6") == "unix"
	useTLS := t.redisTLS()
	user := t.redisUser()

	if topology == "single" && isSocket && !strings.Contains(address, "://") {
		if useTLS {
			t.fail("REDIS_TLS", "plangate has no TLS over a Unix socket; set REDIS_SOCKET_TYPE=tcp")
		}
		if !strings.HasPrefix(address, "/") {
			t.fail("REDIS_URL", "expected the absolute path of a socket; for HOST:PORT, set REDIS_SOCKET_TYPE=tcp")
		}
		return &url.URL{Scheme: "unix", User: user, Path: address}
	}

	servers := strings.Split(address, ",")
	query := url.Values{}
	if topology == "sentinel" {
		query.Set("master_name", strings.TrimSpace(servers[0]))
		servers = servers[1:]
	}
	u := t.joinServers(servers)
	if useTLS {
		u.Scheme = "rediss"
	}
	if topology != "single" {
		u.Scheme += "+" + topology
	}
	if user != nil {
		u.User = user
	}
	if topology == "sentinel" {
		// In a Sentinel URL the user is the sentinels', and the query has the primary's.
		password, _ := u.User.Password()
		query.Set("username", u.User.Username())
		query.Set("password", password)
		u.User = userOf(t.getenv("REDIS_SENTINEL_AUTH"))
	}
	u.RawQuery = query.Encode()
	return u
}

// joinServers makes one URL of servers that are each HOST:PORT or a redis:// URL.
// The user and the database are those of the first.
func (t *translator) joinServers(servers []string) *url.URL {
	joined := &url.URL{Scheme: "redis"}
	if len(servers) == 0 {
		t.fail("REDIS_URL", "with REDIS_TYPE=sentinel, expected the primary's name and then the sentinels, with commas between")
	}
	for i, server := range servers {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "redis://" + server
		}
		u, err := url.Parse(server)
		switch {
		case err != nil || u.Host == "" || u.RawQuery != "" || u.Scheme != "redis" && u.Scheme != "rediss":
			t.fail("REDIS_URL", "expected HOST:PORT, or redis://[USER:PASSWORD@]HOST:PORT[/DB]")
			return joined
		case i == 0:
			joined = u
		default:
			joined.Host += "," + u.Host
		}
	}
	return joined
}

// redisTLS reports whether Redis is to be reached over TLS.
func (t *translator) redisTLS() bool {
	if !t.boolean("REDIS_TLS", false) {
		t.notice("REDIS_TLS is not true", "REDIS_TLS_CACERT", "REDIS_TLS_CLIENT_CERT", "REDIS_TLS_CLIENT_KEY")
		return false
	}
	t.pass("REDIS_TLS_CACERT", "store-tls-ca")
	t.passKeyPair("REDIS_TLS_CLIENT_CERT", "REDIS_TLS_CLIENT_KEY", "store-tls")
	if t.boolean("REDIS_TLS_SKIP_HOSTNAME_VERIFICATION", false) {
		t.notice("Redis's certificate must bear the name in REDIS_URL", "REDIS_TLS_SKIP_HOSTNAME_VERIFICATION")
	}
	return true
}

// redisUser returns nil if the URL is to have no user.
func (t *translator) redisUser() *url.Userinfo {
	const file = "REDIS_AUTH_FILE"
	if !t.isSet(file) {
		return userOf(t.getenv("REDIS_AUTH"))
	}
	content, err := os.ReadFile(t.text(file, ""))
	if err != nil {
		t.fail(file, "cannot read the file")
		return nil
	}
	if !strings.Contains(string(content), ":") {
		t.pass(file, "store-password-file")
		return nil
	}
	t.notice("the file has a user, so it is read only at the start", file)
	return userOf(strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff")))
}

// userOf reads PASSWORD or USER:PASSWORD. It returns nil for "".
func userOf(auth string) *url.Userinfo {
	if auth == "" {
		return nil
	}
	user, password, hasUser := strings.Cut(auth, ":")
	if hasUser {
		return url.UserPassword(user, password)
	}
	return url.UserPassword("", auth)
}
