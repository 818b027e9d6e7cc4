package e2e

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestMutualTLSWithCertificatesReloaded(t *testing.T) {
	t.Parallel()
	files, old, renewed := testenv.NewCerts(t), testenv.NewCerts(t), testenv.NewCerts(t)
	install := func(from testenv.Certs) {
		for to, from := range map[string]string{files.CA: from.CA, files.Cert: from.Cert, files.Key: from.Key} {
			content, err := os.ReadFile(from)
			noError(t, err)
			replaceFile(t, to, "\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n"))
		}
	}
	install(old)
	s := start(t, setup{
		policy: meteredPolicy(), door: "extauthz",
		serve: []string{"--grpc-tls-cert", files.Cert, "--grpc-tls-key", files.Key, "--grpc-tls-client-ca", files.CA, "--grpc-tls-client-name", "plangate.test", "--admin-tls-cert", files.Cert, "--admin-tls-key", files.Key},
		envoy: []string{"--service-tls-ca", old.CA, "--service-tls-cert", old.Cert, "--service-tls-key", old.Key},
	})
	p := s.replicas[0]
	expectThrough := func(status int, server, own testenv.Certs, more ...string) {
		t.Helper()
		s.envoy = append([]string{"--service-tls-ca", server.CA}, more...)
		if own.Cert != "" {
			s.envoy = append(s.envoy, "--service-tls-cert", own.Cert, "--service-tls-key", own.Key)
		}
		c, proxy := s.startEnvoy("ratelimit")
		c.key("key-a").expect("/", status)
		proxy.Kill()
	}
	adminIsTrustedBy := func(certs testenv.Certs) bool {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certs.Pool}, DisableKeepAlives: true}
		response, err := (&http.Client{Transport: transport}).Get("https://" + p.Admin + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	s.key("key-a").expect("/", 200)
	equal(t, "admin port trusted", adminIsTrustedBy(old), true)
	expectThrough(503, old, testenv.Certs{})
	expectThrough(503, old, renewed)
	expectThrough(503, renewed, old)
	expectThrough(503, old, old, "--service-tls-name", "other.test")

	replaceFile(t, files.Key, "not a key")
	awaitLog(t, p, "cannot reload")
	equal(t, "admin port trusted", adminIsTrustedBy(old), true)
	install(renewed)
	awaitLog(t, p, `"reloaded","source":"grpc-tls"`)
	testenv.Eventually(t, "the admin port has the new certificate", func() bool { return adminIsTrustedBy(renewed) })
	expectThrough(200, renewed, renewed, "--service-tls-name", "plangate.test")
	expectThrough(503, renewed, old)
}

func TestAClientCertificateMustBearTheName(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	s := start(t, setup{
		policy: meteredPolicy(), door: "extauthz",
		serve: []string{"--grpc-tls-cert", certs.Cert, "--grpc-tls-key", certs.Key, "--grpc-tls-client-ca", certs.CA, "--grpc-tls-client-name", "other.test"},
		envoy: []string{"--service-tls-ca", certs.CA, "--service-tls-cert", certs.Cert, "--service-tls-key", certs.Key},
	})
	s.key("key-a").expect("/", 503)
}

func TestUnixSocketOutlivesAKill(t *testing.T) {
	t.Parallel()
	socket := "unix:" + filepath.Join(t.TempDir(), "s")
	s := start(t, setup{policy: meteredPolicy(), door: "ratelimit", serve: []string{"--grpc", socket}, envoy: []string{"--service", socket}})
	s.key("key-a").expect("/", 200)
	output, _ := testenv.Command(t, "serve", "--policy", s.policyFile, "--grpc", socket).CombinedOutput()
	contains(t, string(output), "already in use")
	s.replicas[0].Kill()
	s.key("key-a").expect("/", 503)
	s.replicas[0].Restart(t)
	s.key("key-a").until("/", hasStatus(200))
}

// documentedACL is the rules of the ACL SETUSER command in the manual.
func documentedACL(t *testing.T) (rules []any) {
	for _, rule := range strings.Fields(regexp.MustCompile(`(?s)ACL SETUSER plangate on >PASSWORD (.*?)\n` + "```").FindStringSubmatch(testenv.ReadFile(t, "docs/operations.md"))[1]) {
		rules = append(rules, strings.Replace(rule, "~plangate:", "~t:", 1))
	}
	return rules
}

func addUser(t *testing.T, server *testenv.Redis, password string) {
	server.Do(t, append([]any{"acl", "setuser", "plangate", "reset", "on", ">" + password}, documentedACL(t)...)...)
}

func TestRedisOverMutualTLSWithAnACLAndARotatedPassword(t *testing.T) {
	t.Parallel()
	certs, address := testenv.NewCerts(t), testenv.Loopback(testenv.FreePort())
	server := testenv.StartRedis(t, "--tls-port", strings.Split(address, ":")[1], "--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-ca-cert-file", certs.CA)
	addUser(t, server, "first")
	password := testenv.WriteFile(t, "password", "\ufefffirst\r\n")
	flags := []string{"--store-password-file", password, "--store-tls-cert", certs.Cert, "--store-tls-key", certs.Key}
	s := start(t, setup{policy: meteredPolicy(), door: "extauthz", store: "rediss://plangate@" + address, serve: append(flags, "--store-tls-ca", certs.CA)})
	c := s.key("key-a")
	c.expect("/", 200, 200)
	equal(t, "commands denied", len(server.Client.ACLLog(t.Context(), 10).Val()), 0)

	addUser(t, server, "second")
	server.Do(t, "client", "kill", "user", "plangate")
	c.until("/", func(reply) bool { return strings.Contains(s.replicas[0].Output(), "WRONGPASS") })
	replaceFile(t, password, "second")
	equal(t, "charged", c.charged(), 2)
	awaitLog(t, testenv.StartPlangate(t, append(flags, "--policy", s.policyFile, "--store", s.store)...), "unknown authority")
}

func TestSentinelAndClusterOverTLS(t *testing.T) {
	t.Parallel()
	certs, policy := testenv.NewCerts(t), testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	settings := func(port string, more ...string) []string {
		return append(more, "--tls-port", port, "--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-ca-cert-file", certs.CA, "--tls-auth-clients", "no")
	}
	ports := make([]string, 3)
	for i := range ports {
		_, ports[i], _ = strings.Cut(testenv.Loopback(testenv.FreePort()), ":")
	}
	node := testenv.StartRedis(t, settings(ports[0], "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(testenv.FreePort()), "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1")...)
	node.Do(t, "cluster", "addslotsrange", 0, 16383)
	testenv.StartRedis(t, settings(ports[1])...)
	testenv.StartSentinel(t, &testenv.Redis{Address: "127.0.0.1:" + ports[1]},
		strings.ReplaceAll(strings.Join(settings(ports[2], "--tls-replication", "yes"), " "), "--", "\n"))
	for _, url := range []string{"rediss+cluster://127.0.0.1:" + ports[0], "rediss+sentinel://127.0.0.1:" + ports[2] + "?master_name=main"} {
		awaitReadyz(t, testenv.StartPlangate(t, "--policy", policy, "--store", url, "--store-tls-ca", certs.CA), 200)
	}
}

func TestNoStoreURLShowsItsPassword(t *testing.T) {
	t.Parallel()
	const marker = "m4rker-pw"
	socket, policy := filepath.Join(t.TempDir(), "s"), testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	server := testenv.StartRedis(t, "--unixsocket", socket)
	sentinel, _ := testenv.StartSentinel(t, server)
	absent := testenv.Loopback(testenv.FreePort())
	urls := []string{"unix://u:" + marker + "@" + socket, "redis+sentinel://" + sentinel + "?master_name=main&username=u&password=" + marker}
	for _, address := range []string{server.Address, absent} {
		for _, scheme := range []string{"redis", "rediss"} {
			rest := "://u:" + marker + "@" + address
			urls = append(urls, scheme+rest, scheme+"+cluster"+rest, scheme+"+sentinel"+rest+"?master_name=main&password="+marker)
		}
	}
	for _, url := range urls {
		p := testenv.StartPlangate(t, "--policy", policy, "--store", url, "--log-level", "debug", "--drain", "0s", "--store-timeout", "200ms")
		awaitLog(t, p, "cannot reach the store")
		_, ready := testenv.Get("http://" + p.Admin + "/readyz")
		_, metrics := testenv.Get("http://" + p.Admin + "/metrics")
		p.Signal(syscall.SIGHUP)
		equal(t, "exit status", p.Stop(), 0)
		lacks(t, p.Output()+ready+metrics, marker)
	}
	for _, args := range [][]string{
		{"--store", "redis://u:" + marker + "/x@" + absent}, {"--store", "reddis://u:" + marker + "@" + absent}, {"--store", marker + "@" + absent},
		{"--store", "redis+sentinel://u:" + marker + "@" + absent}, {"--store", server.URL(), "--store-password-file", marker},
	} {
		output, _ := testenv.Command(t, append([]string{"serve", "--policy", policy}, args...)...).CombinedOutput()
		contains(t, string(output), "--store: ")
		lacks(t, string(output), marker)
	}
}

func TestServeRefusesFlagsThatWouldBeIgnored(t *testing.T) {
	t.Parallel()
	certs, policy := testenv.NewCerts(t), testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	for want, args := range map[string][]string{
		"needs --grpc-tls-cert":      {"--grpc-tls-client-ca", certs.CA},
		"needs its -tls-key":         {"--admin-tls-cert", certs.Cert},
		"holds no certificate":       {"--grpc-tls-cert", certs.Cert, "--grpc-tls-key", certs.Key, "--grpc-tls-client-ca", certs.Key},
		"does not start with rediss": {"--store", "redis://" + testenv.Loopback(testenv.FreePort()), "--store-tls-ca", certs.CA},
		"but the store is memory":    {"--store-tls-ca", certs.CA},
		"at least 1":                 {"--max-in-flight", "0"},
	} {
		output, _ := testenv.Command(t, append([]string{"serve", "--policy", policy}, args...)...).CombinedOutput()
		contains(t, string(output), want)
	}
}
