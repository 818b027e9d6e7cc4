//go:build extra

package e2e

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// firstRelease is the commit whose replicas write version 1 of the stored format.
const firstRelease = "e21c408"

// buildFirstRelease needs the repository's whole history.
func buildFirstRelease(t *testing.T) string {
	dir := t.TempDir()
	archive := filepath.Join(dir, "source.tar")
	testenv.Output(t, exec.Command("git", "-C", testenv.Root(t), "archive", "-o", archive, firstRelease))
	testenv.Output(t, exec.Command("tar", "-C", dir, "-xf", archive))
	binary := filepath.Join(dir, "old-plangate")
	testenv.Output(t, exec.Command("go", "build", "-C", dir, "-pgo=off", "-o", binary, "./cmd/plangate"))
	return binary
}

const rolloutPolicy = `
usage_history: 7d
usage_path: /usage
plans:
  pro: {limits: 1000/day}
keys:
  static: [{key: k, plan: pro, account: acme}]
rules:
  - {name: quota, match: {path: /quota}, limits: [30/h, 500/month]}
  - {name: slots, match: {path: /slow}, concurrent: 3}
  - {name: rows, match: {path: /rows}, limits: 1000/h, charge: {response_header: x-rows, reserve: 50}}
  - {name: logins, match: {path: /login}, limits: 1/h, ban: {after: 2, within: 1h, for: 1h}}
`

// hasUsed looks at the answer of the usage path.
func hasUsed(name string, used int) func(reply) bool {
	type limit struct {
		Name string
		Used int
	}
	return func(r reply) bool {
		var usage struct{ Limits []limit }
		_ = json.Unmarshal([]byte(r.body), &usage)
		return slices.Contains(usage.Limits, limit{name, used})
	}
}

func TestExtraOldAndNewReplicasServeSideBySide(t *testing.T) {
	oldBinary := buildFirstRelease(t)
	forDoors(t, ticketDoors, func(t *testing.T, door string) {
		s := &stack{api: &api{}, policyFile: testenv.WriteFile(t, "policy.yaml", rolloutPolicy)}
		s.t = t
		upstream := httptest.NewServer(s.api)
		t.Cleanup(upstream.Close)
		t.Cleanup(s.api.release)
		shared := append([]string{"--policy", s.policyFile, "--store", testenv.StartRedis(t).URL()}, withAdminAPI[:2]...)
		port := testenv.FreePort()
		old := &testenv.Plangate{GRPC: testenv.Loopback(port), Admin: testenv.Loopback(port + 1)}
		old.Process = testenv.Start(t, exec.Command(oldBinary, append([]string{"serve", "--grpc", old.GRPC, "--admin", old.Admin}, shared...)...))
		old.Await(t, testenv.Listening(old.Admin))
		s.replicas = []*testenv.Plangate{testenv.StartPlangate(t, shared...)}
		runOld := func(args ...string) string {
			cmd := exec.Command(oldBinary, args...)
			cmd.Env = append(os.Environ(), "PLANGATE_ADMIN_TOKEN="+operatorToken, "PLANGATE_ADMIN_URL=http://"+old.Admin)
			return testenv.Output(t, cmd)
		}
		// Envoy keeps the old release's config until the rollout is over.
		through := func(services ...string) client {
			address := testenv.Loopback(testenv.FreePort())
			args := []string{"envoy", "--policy", s.policyFile, "--door", door, "--listen", address, "--upstream", upstream.Listener.Addr().String()}
			for _, service := range services {
				args = append(args, "--service", service)
			}
			testenv.StartEnvoy(t, runOld(args...), address)
			return newClient(t, address).key("k")
		}
		viaOld, viaNew, viaBoth := through(old.GRPC), through(s.replicas[0].GRPC), through(old.GRPC, s.replicas[0].GRPC)

		viaOld.expect("/quota", 200)
		viaNew.expect("/quota", 200)
		viaBoth.expectBurst("/quota", tally{200: 28, 429: 32})

		reached, finish := s.overlap(viaBoth, "/slow", 8)
		equal(t, "requests at once", reached, 3)
		finish()

		// Each replica settles some of the other's reserves.
		for range 10 {
			viaBoth.with(answerHeader, "x-rows:7").expect("/rows", 200)
		}
		viaOld.until("/usage", hasUsed("rows/hour", 70))
		viaNew.until("/usage", hasUsed("rows/hour", 70))
		viaOld.until("/usage", hasUsed("pro/day", 30+3+10))

		viaOld.expect("/login", 200, 429)
		viaNew.expect("/login", 429, 403)
		viaOld.expect("/login", 403)
		contains(t, runOld("bans", "list"), "acme")
		runOld("bans", "add", "--address", "192.0.2.7", "--for", "1h")
		testenv.Eventually(t, "the new replica lists the old one's ban", func() bool {
			return strings.Contains(s.operate("bans list"), "192.0.2.7")
		})
	})
}
