// Package e2e tests the plangate binary behind real Envoy, on real stores.
package e2e

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// ticketDoors hand a followed request to another stream. doors are all those on which
// Envoy calls the service, and envoyDoors adds the module.
var (
	ticketDoors = []string{"extauthz", "ratelimit"}
	doors       = []string{"extauthz", "ratelimit", "extproc"}
	envoyDoors  = andModule(doors...)
)

// andModule adds the module's door, unless the tests run on an Envoy that is too old for it.
func andModule(doors ...string) []string {
	if os.Getenv(testenv.OtherEnvoy) != "" {
		return doors
	}
	return append(slices.Clone(doors), "module")
}

// setup describes a stack.
type setup struct {
	policy string
	door   string
	// redis runs two replicas on one Redis, in place of one on the memory store. On the
	// module door, the first replica is the Envoy.
	redis bool
	// store replaces that Redis by a URL.
	store string
	// books is their URL, or postgresBooks, or noBooks. By default a stack on Redis
	// has a SQLite file that its replicas share, and any other has its store's own.
	// Stacks on one Redis must have the same books.
	books string
	// serve and envoy are more arguments for those commands.
	serve, envoy []string
	// moduleVariables are more environment variables for an Envoy that has the module.
	moduleVariables []string
	// editEnvoy changes the generated config.
	editEnvoy func(string) string
}

// The choices of setup.books that are no URL.
const (
	postgresBooks = "postgres"
	noBooks       = "none"
)

// stack is Envoy, plangate and an API. It is also a client of that Envoy.
type stack struct {
	client
	setup
	api         *api
	apiAddress  string
	redisServer *testenv.Redis
	postgres    *testenv.Postgres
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

	s.startStorage()
	if config.door != "module" {
		s.replicas = append(s.replicas, s.startReplica())
	}
	if config.redis {
		s.replicas = append(s.replicas, s.startReplica())
	}
	s.client, s.proxy = s.startEnvoy(config.door)
	return s
}

// startStorage leaves the URLs of the store and the books in the setup. One that needs no flag is "".
func (s *stack) startStorage() {
	if s.redis && s.store == "" {
		s.redisServer = testenv.StartRedis(s.t)
		s.store = s.redisServer.URL()
	}
	switch {
	case s.books == noBooks:
		s.books = ""
	case s.books == postgresBooks:
		s.postgres = testenv.StartPostgres(s.t)
		s.books = s.postgres.URL
	case s.books == "" && strings.HasPrefix(s.store, "redis"):
		s.books = sqliteBooks(s.t)
	}
}

func sqliteBooks(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "books.db") }

// storageFlags are the arguments of plangate serve that name the stack's store and books.
func (s *stack) storageFlags() (flags []string) {
	if s.store != "" {
		flags = append(flags, "--store", s.store)
	}
	if s.books != "" {
		flags = append(flags, "--books", s.books)
	}
	return flags
}

// startReplica starts a replica like the stack's own. No running Envoy knows of it.
func (s *stack) startReplica() *testenv.Plangate {
	return testenv.StartPlangate(s.t, slices.Concat([]string{"--policy", s.policyFile}, s.serve, s.storageFlags())...)
}

// startEnvoy puts one more Envoy in front of the stack.
func (s *stack) startEnvoy(door string) (client, *testenv.Process) {
	address := testenv.Loopback(testenv.FreePort())
	args := []string{"envoy", "--policy", s.policyFile, "--upstream", s.apiAddress, "--listen", address, "--door", door}
	if door == "module" {
		return s.startModule(address, args)
	}
	for _, replica := range s.replicas {
		if replica.GRPC != "" && !slices.Contains(s.envoy, "--service") {
			args = append(args, "--service", replica.GRPC)
		}
	}
	return newClient(s.t, address), testenv.StartEnvoy(s.t, s.envoyConfig(args), address)
}

// startModule makes the new Envoy the stack's first replica, in place of any that has ended.
func (s *stack) startModule(address string, args []string) (client, *testenv.Process) {
	admin := testenv.Loopback(testenv.FreePort())
	args = append(args, "--admin", admin)
	variables := variablesFor(slices.Concat([]string{"--store", "memory"}, s.serve, s.storageFlags()))
	variables = append(variables, s.moduleVariables...)
	module := testenv.StartModule(s.t, s.envoyConfig(args), address, admin, variables)
	s.replicas = slices.DeleteFunc(s.replicas, func(p *testenv.Plangate) bool { return p.GRPC == "" && p.HasEnded() })
	s.replicas = slices.Insert(s.replicas, 0, module)
	return newClient(s.t, address), module.Process
}

// variablesFor turns flags of plangate serve into their variables.
func variablesFor(args []string) (variables []string) {
	for _, arg := range args {
		name, isFlag := strings.CutPrefix(arg, "--")
		if isFlag {
			variables = append(variables, "PLANGATE_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"=true")
		} else {
			last := &variables[len(variables)-1]
			*last = strings.TrimSuffix(*last, "true") + arg
		}
	}
	return variables
}

// envoyConfig runs plangate envoy, and makes the stack's edit.
func (s *stack) envoyConfig(args []string) string {
	config := testenv.Output(s.t, testenv.Command(s.t, slices.Concat(args, s.envoy)...))
	if s.editEnvoy != nil {
		edited := s.editEnvoy(config)
		if edited == config {
			s.t.Fatal("the edit changed nothing in the config")
		}
		config = edited
	}
	return config
}

// onBothDoors runs a test on ext_authz and the rate limit filter.
func onBothDoors(t *testing.T, config setup, test func(*testing.T, *stack)) {
	onDoors(t, ticketDoors, config, test)
}

// onEveryDoor runs a test on the module too.
func onEveryDoor(t *testing.T, config setup, test func(*testing.T, *stack)) {
	onDoors(t, envoyDoors, config, test)
}

// onDoors runs a test on a new stack for each door.
func onDoors(t *testing.T, doors []string, config setup, test func(*testing.T, *stack)) {
	for _, config.door = range doors {
		config := config
		t.Run(config.door, func(t *testing.T) { test(t, start(t, config)) })
	}
}

// everywhere runs a test on one door with memory, and on every door with Redis.
func everywhere(t *testing.T, config setup, test func(*testing.T, *stack)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { onDoors(t, doors[:1], config, test) })
	config.redis = true
	t.Run("redis", func(t *testing.T) { onEveryDoor(t, config, test) })
}

// onRedis runs a test on every door, with two replicas on Redis.
func onRedis(t *testing.T, config setup, test func(*testing.T, *stack)) {
	t.Parallel()
	config.redis = true
	onEveryDoor(t, config, test)
}
