package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	sellersKey = "sk-the%sellers-own"
	// resellersPolicy does not strip the customer's key itself.
	resellersPolicy = `
identity: {key_headers: [x-api-key, authorization, x-goog-api-key], key_query: key}
plans: {pro: {limits: 1000/h, concurrent: 10, allow: {paths: /**}}}
keys: {static: {key: customers-key, plan: pro}}
`
)

// reseller is an Envoy config that sends the API the key in the variable VENDOR_KEY.
type reseller struct{ door, config, address, admin string }

func newReseller(t *testing.T, door string, args ...string) reseller {
	policyFile := testenv.WriteFile(t, "policy.yaml", resellersPolicy)
	r := reseller{door: door, address: testenv.Loopback(testenv.FreePort()), admin: testenv.Loopback(testenv.FreePort())}
	args = append(args, "--policy", policyFile, "--door", door, "--listen", r.address, "--envoy-admin", r.admin,
		"--upstream", startNamedAPI(t, "vendor").URL, "--upstream-key-env", "VENDOR_KEY")
	if door != "module" {
		args = append(args, "--service", testenv.StartPlangate(t, "--policy", policyFile).GRPC)
	}
	r.config = testenv.Output(t, testenv.Command(t, append([]string{"envoy"}, args...)...))
	return r
}

func (r reseller) envoy(t *testing.T, variables ...string) *exec.Cmd {
	args := []string{"--concurrency", "1", "--log-level", "debug"}
	cmd := exec.Command(testenv.Tool(t, "envoy"), append(args, "-c", testenv.WriteFile(t, "envoy.yaml", r.config), "--disable-hot-restart")...)
	if r.door == "module" {
		cmd = testenv.EnvoyWithModule(t, r.config, args...)
	}
	cmd.Env = append(cmd.Environ(), variables...)
	return cmd
}

func TestTheAPIGetsTheSellersKeyAndNotTheCustomers(t *testing.T) {
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		for _, c := range []struct {
			args         []string
			header, want string
		}{
			{nil, "authorization", "Bearer " + sellersKey},
			{[]string{"--upstream-key-header", "X-API-Key"}, "x-api-key", sellersKey},
		} {
			r := newReseller(t, door, c.args...)
			// A secret that was read from a file ends in a line break.
			proxy := testenv.Start(t, r.envoy(t, "VENDOR_KEY="+sellersKey+"\r\n"))
			proxy.AwaitEnvoy(t, r.address)

			nobody := newClient(t, r.address)
			for _, reply := range []reply{
				nobody.key("customers-key").key("customers-key").expect("/", 200),
				nobody.with("authorization", "Bearer customers-key").expect("/", 200),
				nobody.with("x-goog-api-key", "customers-key").expect("/", 200),
				nobody.expect("/?key=customers-key&alt=sse", 200),
			} {
				equal(t, c.header, reply.seen().Headers[c.header], c.want)
				equal(t, "copies of the seller's key", strings.Count(reply.body, sellersKey), 1)
				lacks(t, reply.body, "customers-key")
			}
			nobody.expect("/", 401)

			_, dump := testenv.Get("http://" + r.admin + "/config_dump")
			contains(t, dump, "VENDOR_KEY")
			lacks(t, dump, sellersKey)
			contains(t, proxy.Output(), "router decoding headers")
			equal(t, "the key is in Envoy's log", strings.Contains(proxy.Output(), sellersKey), false)
		}
	})
}

func TestEnvoyDoesNotStartWithoutTheSellersKey(t *testing.T) {
	t.Parallel()
	r := newReseller(t, "extproc")
	for _, variable := range []string{"OTHER=a", "VENDOR_KEY=", "VENDOR_KEY= ", "VENDOR_KEY=Bearer " + sellersKey} {
		proxy := testenv.Start(t, r.envoy(t, variable))
		testenv.Eventually(t, "Envoy ends with "+variable, proxy.HasEnded)
		equal(t, "the cause is logged", strings.Contains(proxy.Output(), "the variable VENDOR_KEY must hold the upstream's key, as one word"), true)
		equal(t, "the key is in Envoy's log", strings.Contains(proxy.Output(), sellersKey), false)
	}
}
