// Package testenv runs real servers on loopback for tests. Each ends with its
// test, and a program that is missing fails the test. With -short, as in make quick,
// a test that needs one is skipped.
package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = 60 * time.Second

// ExternalStack names a variable that lists the listeners of a running Envoy with
// the bundled policy, as in docker-compose.yml. With it, tests that would start
// programs of their own are skipped.
const ExternalStack = "E2E_LISTENERS"

func skipUnlessProgramsMayRun(t testing.TB) {
	if testing.Short() {
		t.Skip("needs another program; make test runs it")
	}
	if os.Getenv(ExternalStack) != "" {
		t.Skip("needs a stack of its own")
	}
}

// Root returns the repository's top folder.
func Root(t testing.TB) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "scripts", "tools.sh"))
		if err == nil {
			return dir
		}
	}
	t.Fatal("the tests must run inside the repository")
	return ""
}

// OtherEnvoy names a variable that holds the path of an Envoy to test with, in place of the usual one.
const OtherEnvoy = "E2E_ENVOY"

// Tool returns the path of a program: the one that make fetched, or else the one on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	skipUnlessProgramsMayRun(t)
	if name == "envoy" && os.Getenv(OtherEnvoy) != "" {
		return os.Getenv(OtherEnvoy)
	}
	for _, candidate := range []string{filepath.Join(Root(t), ".tools", "bin", name), name} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed; run make tools", name)
	return ""
}

// Process is a running program.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a command until the test ends. A failed test shows its output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	err = cmd.Start()
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Stop reports the status.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			output := p.Output()
			t.Logf("%s wrote:\n%s", filepath.Base(cmd.Path), output[max(len(output)-4000, 0):])
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is what the process has written so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.log) // Start made the file.
	return string(output)
}

// HasEnded reports whether the process has exited.
func (p *Process) HasEnded() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process at once, and waits for that.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and returns its exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Await waits until the process is ready, and fails if it ends first.
func (p *Process) Await(t testing.TB, ready func() bool) {
	t.Helper()
	Eventually(t, filepath.Base(p.cmd.Path)+" is ready", func() bool {
		if p.HasEnded() {
			t.Fatalf("%s ended early", p.cmd.Path)
		}
		return ready()
	})
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Listening returns a test of whether an address takes connections.
func Listening(address string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}
}

var taken sync.Map

// FreePort returns an even port that is free on loopback, as is the next. It is
// below the range from which the kernel gives clients theirs.
func FreePort() int {
	for {
		port := 11000 + 2*rand.IntN(10000)
		if _, used := taken.LoadOrStore(port, true); !used && !Listening(Loopback(port))() && !Listening(Loopback(port+1))() {
			return port
		}
	}
}

// Loopback returns the address of a local port.
func Loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// WriteFile writes a file in a folder of the test's own, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	err := os.WriteFile(path, []byte(content), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// ReadFile reads a file of the repository.
func ReadFile(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(t), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
