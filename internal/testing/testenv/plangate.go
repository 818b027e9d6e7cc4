package testenv

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/plangate/plangate/internal/panics"
)

var built struct {
	once sync.Once
	dir  string
	err  error
}

// Main runs a package's tests, and then removes the binary that they built.
func Main(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built.dir)
}

// Binary builds plangate once, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	skipUnlessProgramsMayRun(t)
	root := Root(t)
	built.once.Do(func() {
		built.dir, built.err = os.MkdirTemp("", "plangate")
		if built.err != nil {
			return
		}
		built.err = build(root, fmt.Sprint("-race=", hasRaceDetector()), "-o", built.dir, "./cmd/plangate")
	})
	if built.err != nil {
		t.Fatal(built.err)
	}
	return filepath.Join(built.dir, "plangate")
}

func hasRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// build runs go build in a folder.
func build(folder string, args ...string) error {
	if hasRaceDetector() {
		// Optimising by the profile would compile every dependency again.
		args = slices.Insert(args, 0, "-pgo=off")
	}
	output, err := exec.Command("go", append([]string{"build", "-C", folder}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// Command returns a plangate command. The race detector would wait a second at its exit.
func Command(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(Binary(t), args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Output runs a command that must succeed, and returns what it prints.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, output, &stderr)
	}
	return string(output)
}

// Plangate is one replica.
type Plangate struct {
	*Process
	GRPC, Admin string
	// MayPanic is for a build with bugs planted in it. Otherwise a panic in the log fails the test.
	MayPanic bool
	launch   func(testing.TB) *Process
}

// StartPlangate runs plangate serve with some more arguments.
func StartPlangate(t testing.TB, args ...string) *Plangate {
	t.Helper()
	port := FreePort()
	p := &Plangate{GRPC: Loopback(port), Admin: Loopback(port + 1)}
	args = append([]string{"serve", "--grpc", p.GRPC, "--admin", p.Admin}, args...)
	p.launch = func(t testing.TB) *Process { return Start(t, Command(t, args...)) }
	p.Restart(t)
	return p
}

// Restart starts the replica again on its ports, after it has ended.
func (p *Plangate) Restart(t testing.TB) {
	t.Helper()
	process := p.launch(t)
	t.Cleanup(func() {
		if strings.Contains(process.Output(), "DATA RACE") {
			t.Error("plangate has a data race")
		}
		if !p.MayPanic && strings.Contains(process.Output(), panics.ErrPanic.Error()) {
			t.Error("plangate had a panic")
		}
	})
	p.Process = process
	p.Await(t, func() bool {
		// A first start that is slow opens the admin port before it can serve.
		status, answer := Get("http://" + p.Admin + "/readyz")
		return status != 0 && !strings.Contains(answer, "the first start on these books")
	})
}

// StartEnvoy runs Envoy until it takes requests on an address.
func StartEnvoy(t testing.TB, config, address string) *Process {
	t.Helper()
	p := Start(t, exec.Command(Tool(t, "envoy"), "-c", WriteFile(t, "envoy.yaml", config), "--disable-hot-restart", "--concurrency", "2"))
	p.AwaitEnvoy(t, address)
	return p
}

// AwaitEnvoy waits until an Envoy takes requests on an address.
func (p *Process) AwaitEnvoy(t testing.TB, address string) {
	t.Helper()
	p.Await(t, func() bool { return strings.Contains(p.Output(), "starting workers") && Listening(address)() })
}

// Get fetches a URL, and returns its status and body; 0 if there was no answer.
func Get(url string) (int, string) {
	response, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	var body bytes.Buffer
	_, _ = body.ReadFrom(response.Body)
	return response.StatusCode, body.String()
}
