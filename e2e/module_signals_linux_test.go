package e2e

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestEnvoyOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: anonymous("{limits: 100/h}"), door: "extauthz"})
	address := testenv.Loopback(testenv.FreePort())
	config := s.envoyConfig([]string{"envoy", "--door", "module", "--policy", s.policyFile, "--upstream", s.apiAddress, "--listen", address})
	reader, writer, err := os.Pipe()
	noError(t, err)
	defer writer.Close()
	go io.Copy(io.Discard, reader) //nolint:errcheck // It ends when the reader is closed.

	envoy := testenv.EnvoyWithModule(t, withSettings(config, "decision-log: 1"), "--concurrency", "1")
	envoy.Stderr = writer
	noError(t, envoy.Start())
	t.Cleanup(func() { _ = envoy.Process.Kill() })
	c := newClient(t, address)
	c.until("/", hasStatus(200))

	// Each decision writes a line.
	noError(t, reader.Close())
	c.expect("/", 200, 200, 200)
	noError(t, envoy.Process.Signal(syscall.SIGTERM))
	noError(t, envoy.Wait())
}

// signalEachThread does what the kernel may: give a process's signal to any of its threads.
func signalEachThread(pid int, signal syscall.Signal) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // A process that has ended has none.
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.Tgkill(pid, id, signal) // The thread may have ended.
	}
}

func TestEnvoysSignalsDoNotHarmTheModule(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: meteredPolicy("rules: [{name: followed, concurrent: 100}]"), door: "module"})
	load := s.key("key-a").traffic("/", 30)
	load.await(30, 200)
	for round := 0; round < 1000 && !s.proxy.HasEnded(); round++ {
		signalEachThread(s.proxy.PID(), syscall.SIGUSR1)
		signalEachThread(s.proxy.PID(), syscall.SIGHUP)
		time.Sleep(3 * time.Millisecond)
	}
	equal(t, "charged", load.expectAllAdmitted(), s.key("key-a").charged())
	equal(t, "exit status", s.proxy.Stop(), 0)
}
