package e2e

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const roomyPlan = "{limits: 1000/h}"

// startTLSAPI serves HTTP/2 and HTTP/1.1 over TLS, with a certificate for 127.0.0.1.
func startTLSAPI(t *testing.T, certs testenv.Certs) *httptest.Server {
	certificate, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	noError(t, err)
	server := httptest.NewUnstartedServer(namedAPI("tls"))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	// Some of these tests make Envoy break off its handshakes.
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func expectWebSocket(t *testing.T, c client) {
	t.Helper()
	conn, err := dialSocket(c.address)
	noError(t, err)
	defer conn.Close()
	expectEcho(t, conn)
}

func TestAnHTTPSUpstreamIsVerified(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	server := startTLSAPI(t, certs)
	policy := anonymous(roomyPlan)

	c := startInFront(t, policy, "--upstream", server.URL, "--upstream-ca", certs.CA)
	equal(t, "the API's protocol", c.expect("/", 200).header.Get("x-protocol"), "HTTP/2.0")
	expectWebSocket(t, c)

	startInFront(t, policy, "--upstream", server.URL, "--upstream-ca", testenv.NewCerts(t).CA).expect("/", 503)

	// The certificate does not bear the name localhost, so only the address serves.
	_, port, err := net.SplitHostPort(server.Listener.Addr().String())
	noError(t, err)
	byName := "https://localhost:" + port
	startInFront(t, policy, "--upstream", byName, "--upstream-ca", certs.CA).expect("/", 503)
	both := startInFront(t, policy, "--upstream", byName, "--upstream", server.URL, "--upstream-ca", certs.CA)
	for range 4 {
		equal(t, "the API's host", both.with("host", "public.example").expect("/", 200).header.Get("x-host"), "127.0.0.1")
	}
}

func TestAnH2CUpstream(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(namedAPI("h2c"))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)

	c := startInFront(t, anonymous(roomyPlan), "--upstream", "h2c://"+server.Listener.Addr().String())
	equal(t, "the API's protocol", c.expect("/", 200).header.Get("x-protocol"), "HTTP/2.0")
	expectWebSocket(t, c)
}

func TestAListenerWithACertificate(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	plain := startInFront(t, anonymous("{limits: 2/h}"), "--upstream", startNamedAPI(t, "api").URL,
		"--listen-tls-cert", certs.Cert, "--listen-tls-key", certs.Key)
	equal(t, "the status without TLS", plain.do("/").status, 0)

	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: certs.Pool}, ForceAttemptHTTP2: true}
	defer transport.CloseIdleConnections()
	for _, want := range []int{200, 200, 429} {
		response, err := (&http.Client{Transport: transport}).Get("https://" + plain.address)
		noError(t, err)
		noError(t, response.Body.Close())
		equal(t, "status", response.StatusCode, want)
		equal(t, "protocol", response.Proto, "HTTP/2.0")
	}
}

func TestAnIdleRequestEndsAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	s := start(t, setup{
		policy: anonymous("{concurrent: 1, lease: 1h}"),
		door:   "extauthz",
		envoy:  []string{"--idle-timeout", "1500ms"},
	})
	idle := s.with(answerLate, "before").do("/")
	if idle.status != http.StatusGatewayTimeout && idle.status != http.StatusRequestTimeout {
		t.Errorf("an idle request got status %d, want a timeout", idle.status)
	}
	s.until("/", hasStatus(200))
}
