package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// nobody is the user and group under which Envoy Gateway runs its rate limit service.
const nobody = 65534

// Ratelimit is a service that takes envoyproxy/ratelimit's variables: that program, or plangate.
type Ratelimit struct {
	*Process
	// These are addresses on loopback.
	GRPC, HTTP, Debug, Metrics string
}

// PublicDir returns a folder that every user may read, unlike the test's own.
func PublicDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "public")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	err = os.Chmod(dir, 0o755)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// WritePublicFile puts a file in place at once, along with its folders, for every user to read.
func WritePublicFile(t testing.TB, path, content string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err != nil {
		t.Fatal(err)
	}
	hidden := filepath.Join(filepath.Dir(path), ".new")
	err = os.WriteFile(hidden, []byte(content), 0o644)
	if err != nil {
		t.Fatal(err)
	}
	err = os.Rename(hidden, path)
	if err != nil {
		t.Fatal(err)
	}
}

// PlangateAsRatelimit returns the path of plangate under the name ratelimit.
func PlangateAsRatelimit(t testing.TB) string {
	t.Helper()
	path := filepath.Join(PublicDir(t), "ratelimit")
	// A symbolic link would lead into a folder that other users cannot enter.
	err := os.Link(Binary(t), path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// RatelimitCommand returns a command with no variables but the given ones, each
// NAME=VALUE. It runs in the root folder and, if the test runs as root, as nobody.
func RatelimitCommand(program string, variables ...string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Dir = "/"
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, variables...)
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// StartRatelimit runs a RatelimitCommand until its HTTP port is open. It moves each port
// to a free one on loopback. Statsd is off unless the variables turn it on.
func StartRatelimit(t testing.TB, program string, variables ...string) *Ratelimit {
	t.Helper()
	first, second := FreePort(), FreePort()
	r := &Ratelimit{GRPC: Loopback(first), HTTP: Loopback(first + 1), Debug: Loopback(second), Metrics: Loopback(second + 1)}
	// Of two values for a variable, the later one counts.
	all := append([]string{"USE_STATSD=false"}, variables...)
	all = append(all,
		"GRPC_HOST=127.0.0.1", "GRPC_PORT="+strconv.Itoa(first),
		"HOST=127.0.0.1", "PORT="+strconv.Itoa(first+1),
		"DEBUG_HOST=127.0.0.1", "DEBUG_PORT="+strconv.Itoa(second),
		"PROMETHEUS_ADDR="+r.Metrics)
	r.Process = Start(t, RatelimitCommand(program, all...))
	t.Cleanup(func() {
		if strings.Contains(r.Output(), "DATA RACE") {
			t.Error("the service has a data race")
		}
	})
	for _, address := range []string{r.GRPC, r.HTTP, r.Debug} {
		r.Await(t, Listening(address))
	}
	return r
}
