package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// demo is scripts/demo.sh on ports of its own.
type demo struct {
	envoy, admin, api int
	bin               string
}

func newDemo(t *testing.T) demo {
	t.Parallel()
	d := demo{testenv.FreePort(), testenv.FreePort(), testenv.FreePort(), t.TempDir()}
	testenv.Output(t, exec.Command("go", "build", "-C", testenv.Root(t), "-o", d.bin, "./examples/echo"))
	err := os.Symlink(testenv.Binary(t), filepath.Join(d.bin, "plangate"))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (d demo) command(t *testing.T) *exec.Cmd {
	cmd := exec.Command(filepath.Join(testenv.Root(t), "scripts", "demo.sh"))
	cmd.Env = append(os.Environ(), "DEMO_BIN="+d.bin, "GORACE=atexit_sleep_ms=0", "PLANGATE_STORE=not for the demo",
		fmt.Sprint("DEMO_PORT=", d.envoy), fmt.Sprint("DEMO_ADMIN_PORT=", d.admin), fmt.Sprint("DEMO_API_PORT=", d.api))
	return cmd
}

func TestDemoLimitsStaysUpAndCleansUp(t *testing.T) {
	d := newDemo(t)
	script := testenv.Start(t, d.command(t))
	t.Cleanup(func() { script.Stop() })
	script.Await(t, func() bool { return strings.Contains(script.Output(), "Ctrl-C") })

	sections := strings.Split(script.Output(), "\n\n")
	contains(t, sections[1], "No key", "200 OK", "429 Too Many Requests", "retry-after: 1")
	contains(t, sections[2], "token-1234", "200 OK", "429 Too Many Requests", "x-ratelimit-limit: 2")
	equal(t, "calls that the ultra plan passed", strings.Count(sections[3], "200 OK"), 4)
	for _, port := range []int{d.envoy, d.envoy + 1} {
		contains(t, script.Output(), fmt.Sprint("http://127.0.0.1:", port, "/hello"))
		equal(t, "plan", newClient(t, testenv.Loopback(port)).key("token-abcd").expect("/hello", 200).seen().Headers["x-plangate-plan"], "ultra")
	}

	_, token, _ := strings.Cut(script.Output(), fmt.Sprint("http://127.0.0.1:", d.admin, "/dashboard/#token="))
	operator := newClient(t, testenv.Loopback(d.admin)).with("authorization", "Bearer "+token[:32])
	operator.until("/dashboard/activity", func(r reply) bool { return strings.Contains(r.body, `"identity":"127.0.0.2"`) })
	operator.until("/v1/accounts/show?account=northwind", func(r reply) bool { return strings.Contains(r.body, `"limit":"basic/second"`) })
	for path, want := range map[string]string{
		"/v1/keys":                      `"total":2`,
		"/v1/credit?account=acme":       `"added":25.00`,
		"/v1/usage/detail?account=acme": `"meter":"reports"`,
		"/v1/bans":                      `"rule":"login"`,
		"/v1/audit":                     "add credit",
	} {
		operator.until(path, func(r reply) bool { return strings.Contains(r.body, want) })
	}

	script.Signal(syscall.SIGINT)
	for _, port := range []int{d.envoy, d.envoy + 1, d.admin, d.admin + 1, d.api} {
		testenv.Eventually(t, fmt.Sprint("port ", port, " is free"), func() bool { return !testenv.Listening(testenv.Loopback(port))() })
	}
}

func TestDemoNamesAPortThatIsTaken(t *testing.T) {
	d := newDemo(t)
	listener, err := net.Listen("tcp", testenv.Loopback(d.envoy+1))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cmd := d.command(t)
	output, _ := cmd.CombinedOutput()
	equal(t, "exit status", cmd.ProcessState.ExitCode(), 1)
	contains(t, string(output), fmt.Sprintf("Port %d is taken", d.envoy+1), "DEMO_PORT=")
}
