package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// moduleConfig returns a generated config. Settings are added as lines of YAML.
func moduleConfig(t *testing.T, policyFile string, settings ...string) string {
	config := testenv.Output(t, testenv.Command(t, "envoy", "--door", "module", "--policy", policyFile,
		"--upstream", testenv.Loopback(testenv.FreePort()), "--listen", testenv.Loopback(testenv.FreePort())))
	return withSettings(config, settings...)
}

func withSettings(config string, settings ...string) string {
	before, after, _ := strings.Cut(config, "plangate_supplies:")
	newLine := before[strings.LastIndex(before, "\n"):]
	return before + strings.Join(append(settings, "plangate_supplies:"), newLine) + after
}

// envoyFailure runs an Envoy that must reject its config, and returns what it prints.
func envoyFailure(t *testing.T, config string, args ...string) string {
	t.Helper()
	return rejection(t, testenv.EnvoyWithModule(t, config, args...))
}

// rejection is envoyFailure for a command that is ready to run.
func rejection(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	envoy := testenv.Start(t, cmd)
	testenv.Eventually(t, "Envoy has ended", envoy.HasEnded)
	equal(t, "exit status", envoy.Stop(), 1)
	return envoy.Output()
}

func TestABadSettingFailsEnvoysConfigWithTheCause(t *testing.T) {
	t.Parallel()
	policyFile := testenv.WriteFile(t, "policy.yaml", anonymous("{limits: 1/h}"))
	config := moduleConfig(t, policyFile)
	for setting, cause := range map[string]string{
		"stor: memory":                           `unknown flag --stor, did you mean`,
		"store: 'redis://:hunter2@127.0.0.1:no'": "--store:",
		"max-in-flight: 0":                       "--max-in-flight must be at least 1",
		"grpc: '127.0.0.1:1'":                    "grpc is for plangate serve",
		"admin: localhost":                       "--admin: expected IP:PORT",
	} {
		output := envoyFailure(t, withSettings(config, setting), "--mode", "validate")
		contains(t, output, cause)
		lacks(t, output, "hunter2")
	}
	replaceFile(t, policyFile, anonymous("{limits: 1/fortnight}"))
	contains(t, envoyFailure(t, config, "--mode", "validate"), policyFile, "fortnight")
	contains(t, envoyFailure(t, config), policyFile, "fortnight")
}

func TestValidatingOpensNoPortNoConnectionAndNoFile(t *testing.T) {
	t.Parallel()
	policyFile := testenv.WriteFile(t, "policy.yaml", anonymous("{limits: 1/h}"))
	taken, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	noError(t, err)
	defer taken.Close()
	admin := "admin: " + taken.Addr().String()
	database := filepath.Join(t.TempDir(), "counts.db")

	for _, store := range []string{"store: redis://" + taken.Addr().String(), "store: sqlite:" + database} {
		testenv.Output(t, testenv.EnvoyWithModule(t, moduleConfig(t, policyFile, admin, store), "--mode", "validate"))
	}
	_, err = os.Stat(database)
	equal(t, "the database is missing", os.IsNotExist(err), true)
	noError(t, taken.SetDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = taken.Accept()
	equal(t, "nothing has connected", os.IsTimeout(err), true)

	contains(t, envoyFailure(t, moduleConfig(t, policyFile, admin)), "--admin", "address already in use")
}

func TestTheModuleInAUsersOwnEnvoyKeepsItsSettings(t *testing.T) {
	t.Parallel()
	policyFile := testenv.WriteFile(t, "policy.yaml", anonymous("{limits: 1/h}"))
	into := func(config string, args ...string) string {
		args = append(args, "--policy", policyFile, "--into", testenv.WriteFile(t, "envoy.yaml", config))
		return testenv.Output(t, testenv.Command(t, append([]string{"envoy"}, args...)...))
	}
	config := into(testenv.ReadFile(t, "envoy/testdata/shop.yaml"), "--door", "module", "--store", "redis://127.0.0.1:1")
	testenv.Output(t, testenv.EnvoyWithModule(t, config, "--mode", "validate"))
	lacks(t, config, "cluster_name: plangate")
	equal(t, "the config after a second run", into(config), config)
	contains(t, into(config, "--door", "module", "--admin", "127.0.0.1:2"), "redis://127.0.0.1:1", "127.0.0.1:2")
}

func TestTheModulesFlagsAreChecked(t *testing.T) {
	t.Parallel()
	policyFile := testenv.WriteFile(t, "policy.yaml", anonymous("{limits: 1/h}"))
	for flags, cause := range map[string]string{
		"--store memory":                                 "need --door module",
		"--door module --service 127.0.0.1:1":            "calls no service",
		"--door module --admin 127.0.0.1:10000":          "must differ",
		"--door module --store redis://:hunter2@redis":   "PLANGATE_STORE",
		"--door module --store redis://:hunter2@redis:x": "not a valid URL",
	} {
		args := append([]string{"envoy", "--policy", policyFile, "--upstream", "127.0.0.1:1"}, strings.Fields(flags)...)
		output, err := testenv.Command(t, args...).CombinedOutput()
		equal(t, flags+" fails", err != nil, true)
		contains(t, string(output), cause)
		lacks(t, string(output), "hunter2")
	}
}
