package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// probe runs plangate probe, and returns its exit status and all that it printed.
func probe(t *testing.T, args ...string) (int, string) {
	t.Helper()
	command := testenv.Command(t, append([]string{"probe"}, args...)...)
	output, _ := command.CombinedOutput()
	return command.ProcessState.ExitCode(), string(output)
}

func expectProbe(t *testing.T, wantStatus int, want string, args ...string) {
	t.Helper()
	status, output := probe(t, args...)
	equal(t, "the probe's exit status", status, wantStatus)
	contains(t, output, want)
	lacks(t, output, "s3cret")
}

func TestAProbeIsAnsweredOnEveryDoorAndCostsNothing(t *testing.T) {
	t.Parallel()
	const policy = `
headers: none
identity: {key_query: key}
plans: {pro: {limits: 1/h}}
keys: {static: {key: s3cret, plan: pro}}
rules: {name: health, match: {path: /health}, exempt: true}`
	onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		gateway := "http://" + s.address
		expectProbe(t, 0, gateway+"/v1: decided by plangate", gateway+"/v1?key=s3cret", gateway+"/health", gateway)
		s.key("s3cret").expect("/v1?note=plangate-probe", 200, 429)
		expectProbe(t, 0, "decided by plangate", "--header", "x-api-key: s3cret", "--method", "post", gateway)

		// The API echoes what it is sent, and one URL that fails is enough.
		expectProbe(t, 1, "200 OK. Requests to this URL pass without limits", gateway, "http://"+s.apiAddress+"/?key=s3cret")

		s.replicas[0].Kill()
		expectProbe(t, 1, "NOT decided by plangate", gateway+"/?key=s3cret")
	})
}

func TestAProbeChecksTheCertificateOfTheHostThatItNames(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	tlsFlags := []string{"--listen-tls-cert", certs.Cert, "--listen-tls-key", certs.Key}
	gateway := "https://" + start(t, setup{policy: "plans: {pro: {limits: 1/h}}", door: "extauthz", envoy: tlsFlags}).address

	expectProbe(t, 0, "decided by plangate", "--ca", certs.CA, "--header", "Host: plangate.test:443", gateway)
	expectProbe(t, 1, "not other.test", "--ca", certs.CA, "--header", "Host: other.test", gateway)
	expectProbe(t, 1, "unknown authority", gateway)

	redirecting := httptest.NewServer(http.RedirectHandler(gateway+"/?plangate-probe", http.StatusFound))
	t.Cleanup(redirecting.Close)
	expectProbe(t, 1, "302 Found", "--ca", certs.CA, redirecting.URL)

	expectProbe(t, 2, "write a URL as", "localhost:1/?key=s3cret")
	expectProbe(t, 2, "NAME:VALUE", "--header", "s3cret", gateway)
}
