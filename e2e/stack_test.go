// Package e2e tests the plangate binary behind real Envoy, on real stores.
package e2e

import (
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/plangate/plangate/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var doors = []string{"extauthz", "ratelimit"}

// setup describes a stack.
type setup struct {
	policy string
	door   string
	// redis runs two replicas on one Redis, in place of one on the memory store.
	redis bool
	// store replaces that Redis by a URL.
	store string
	// serve and envoy are more arguments for those commands.
	serve, envoy []string
	// editEnvoy changes the generated config.
	editEnvoy func(string) string
}

// stack is Envoy, plangate and an API. It is also a client of that Envoy.
type stack struct {
	client
	setup
	api         *api
	apiAddress  string
	redisServer *testenv.Redis
	replicas    []*testenv.Plangate
	proxy       *testenv.Process
	policyFile  string
}

func start(t *testing.T, config setup) *stack {
	t.Helper()
	s := &stack{setup: config, api: &api{}, policyFile: testenv.WriteFile(t, "policy.yaml", config.policy)}
	s.t = t
	server := httptest.NewServer(s.api)
	t.Cleanup(func() { s.api.release(); server.CloseClientConnections(); server.Close() })
	s.apiAddress = server.Listener.Addr().String()

	args := append([]string{"--policy", s.policyFile}, config.serve...)
	if config.redis && config.store == "" {
		s.redisServer = testenv.StartRedis(t)
		s.store = s.redisServer.URL()
	}
	if s.store != "" {
		args = append(args, "--store", s.store)
	}
	s.replicas = append(s.replicas, testenv.StartPlangate(t, args...))
	if config.redis {
		s.replicas = append(s.replicas, testenv.StartPlangate(t, args...))
	}
	s.client, s.proxy = s.startEnvoy(config.door)
	return s
}

// startEnvoy puts one more Envoy in front of the stack.
func (s *stack) startEnvoy(door string) (client, *testenv.Process) {
	address := testenv.Loopback(testenv.FreePort())
	args := []string{"envoy", "--policy", s.policyFile, "--upstream", s.apiAddress, "--listen", address, "--door", door}
	for i := 0; i < len(s.replicas) && !slices.Contains(s.envoy, "--service"); i++ {
		args = append(args, "--service", s.replicas[i].GRPC)
	}
	config := testenv.Output(s.t, testenv.Command(s.t, append(args, s.envoy...)...))
	if s.editEnvoy != nil {
		edited := s.editEnvoy(config)
		if edited == config {
			s.t.Fatal("the edit changed nothing in the config")
		}
		config = edited
	}
	return newClient(s.t, address), testenv.StartEnvoy(s.t, config, address)
}

// onBothDoors runs a test on a new stack for each door.
func onBothDoors(t *testing.T, config setup, test func(*testing.T, *stack)) {
	for _, config.door = range doors {
		config := config
		t.Run(config.door, func(t *testing.T) { test(t, start(t, config)) })
	}
}

// everywhere runs a test on both doors and both stores.
func everywhere(t *testing.T, config setup, test func(*testing.T, *stack)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { onBothDoors(t, config, test) })
	config.redis = true
	t.Run("redis", func(t *testing.T) { onBothDoors(t, config, test) })
}

// onRedis runs a test on both doors, with two replicas on Redis.
func onRedis(t *testing.T, config setup, test func(*testing.T, *stack)) {
	t.Parallel()
	config.redis = true
	onBothDoors(t, config, test)
}
