package testenv

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a server that keeps nothing when it stops.
type Redis struct {
	*Process
	Address string
	// Client is for the test's own look at the data.
	Client *redis.Client

	program, dir string
	args         []string
}

// StartRedis starts redis-server with some more settings.
func StartRedis(t testing.TB, settings ...string) *Redis {
	t.Helper()
	return StartServer(t, "redis-server", settings...)
}

// StartServer starts some build of Redis or Valkey.
func StartServer(t testing.TB, program string, settings ...string) *Redis {
	t.Helper()
	port := FreePort()
	r := &Redis{Address: Loopback(port), program: Tool(t, program), dir: t.TempDir()}
	r.args = append([]string{"--port", strconv.Itoa(port), "--bind", "127.0.0.1", "--save", ""}, settings...)
	r.Client = redis.NewClient(&redis.Options{Addr: r.Address, Protocol: 2, DisableIdentity: true})
	t.Cleanup(func() { _ = r.Client.Close() })
	r.Restart(t)
	return r
}

// URL is the server's as a store.
func (r *Redis) URL() string { return "redis://" + r.Address }

// Restart starts the server again on its port, after Kill.
func (r *Redis) Restart(t testing.TB) {
	t.Helper()
	cmd := exec.Command(r.program, r.args...)
	cmd.Dir = r.dir
	r.Process = Start(t, cmd)
	r.Await(t, Listening(r.Address))
}
