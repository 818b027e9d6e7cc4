package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// dynamicModule is an Envoy with the module, whose listener comes from a file that the test replaces.
type dynamicModule struct {
	*stack
	module *testenv.Plangate
	// envoyAdmin is the address of Envoy's own admin port.
	envoyAdmin string
	// listener is the generated one, as an item of a YAML list.
	listener, listenerFile string
	updates                int
}

func startDynamicModule(t *testing.T, policy, store string) *dynamicModule {
	s := &dynamicModule{
		stack:        &stack{api: &api{}},
		envoyAdmin:   testenv.Loopback(testenv.FreePort()),
		listenerFile: testenv.WriteFile(t, "listeners.yaml", ""),
	}
	s.client = newClient(t, testenv.Loopback(testenv.FreePort()))
	s.policyFile = testenv.WriteFile(t, "policy.yaml", policy)
	s.apiAddress = serveLocally(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Go's server notices that a client has left only once it has read the body.
		_, _ = io.Copy(io.Discard, r.Body)
		s.api.ServeHTTP(w, r)
	}))
	admin := testenv.Loopback(testenv.FreePort())
	config := s.envoyConfig([]string{"envoy", "--door", "module", "--policy", s.policyFile, "--upstream", s.apiAddress,
		"--listen", s.address, "--store", store, "--admin", admin, "--envoy-admin", s.envoyAdmin})

	head, rest, _ := strings.Cut(config, "  listeners:\n")
	listener, clusters, _ := strings.Cut(rest, "\n  clusters:\n")
	s.listener = strings.Replace(listener, "- name:", "- \"@type\": type.googleapis.com/envoy.config.listener.v3.Listener\n      name:", 1)
	replaceFile(t, s.listenerFile, "resources:\n"+s.listener)
	bootstrap := fmt.Sprintf("%s  clusters:\n%s\nnode: {id: test, cluster: test}\n"+
		"dynamic_resources: {lds_config: {path_config_source: {path: %q}}}\n", head, clusters, s.listenerFile)
	s.module = testenv.StartModule(t, bootstrap, s.address, admin, variablesFor(withAdminAPI), "--drain-time-s", "1", "--drain-strategy", "immediate")
	s.replicas = []*testenv.Plangate{s.module}
	return s
}

func (s *dynamicModule) envoyStat(name string) int {
	_, page := testenv.Get("http://" + s.envoyAdmin + "/stats?filter=" + name)
	return numberAfter(name+":", page)
}

// updateListener returns once Envoy has accepted or rejected a listener with some more settings.
func (s *dynamicModule) updateListener(result string, settings ...string) {
	s.updates++
	stat := "listener_manager.lds.update_" + result
	before := s.envoyStat(stat)
	listener := strings.Replace(s.listener, "stat_prefix: module", fmt.Sprintf("stat_prefix: module\n                server_name: v%d", s.updates), 1)
	replaceFile(s.t, s.listenerFile, "resources:\n"+withSettings(listener, settings...))
	testenv.Eventually(s.t, stat+" rises", func() bool { return s.envoyStat(stat) > before })
}

func (s *dynamicModule) awaitDrained() {
	testenv.Eventually(s.t, "the old listeners are gone", func() bool {
		return s.envoyStat("listener_manager.total_filter_chains_draining") == 0
	})
}

func TestAListenerUpdateKeepsTheModulesServer(t *testing.T) {
	t.Parallel()
	s := startDynamicModule(t, meteredPolicy(), testenv.StartRedis(t).URL())
	s.key("key-a").expect("/", 200)
	s.updateListener("success")
	s.awaitDrained()
	s.key("key-a").expect("/", 200)
	equal(t, "decisions that the server has seen", seriesValue(s.module, "plangate_decision_seconds_count"), 2)
}

func TestADepositSurvivesChangedSettingsAReaderAndAKill(t *testing.T) {
	t.Parallel()
	store := sqliteStore(t)
	s := startDynamicModule(t, backupPolicy, store)
	s.updateListener("success", "max-in-flight: 4000")
	s.awaitDrained()

	// A reader that finds no lock takes itself for the last, and deletes the write-ahead log.
	// It is Python's, as our own build of SQLite has a second check.
	const read = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('SELECT count(*) FROM records').fetchall(); db.close()"
	testenv.Output(t, exec.Command("python3", "-c", read, strings.TrimPrefix(store, "sqlite:")))

	testenv.Eventually(t, "the new server takes the deposit", func() bool {
		return s.adminCommand("credit add --account acme --amount 100 --id pay-1").Run() == nil
	})
	s.module.Kill()
	s.module.Restart(t)
	contains(t, s.operate("credit show --account acme --json"), `"left": 100`)
}
