package bench

import (
	"encoding/csv"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// The parts of a proxy, whose CPU is shown apart.
const (
	inEnvoy = iota
	inService
	inRedis
	inPostgres
	partCount
)

// charges are sums over all callers.
type charges struct{ tokens, millionths int64 }

// meteredProxy is an Envoy in front of a model.
type meteredProxy struct {
	name, address string
	processes     [inPostgres][]int
	// postgres is nil without books.
	postgres *testenv.Postgres
	// charged reads the limiter's own figures. It is nil without a limiter.
	charged func() charges
	// served counts the calls that the model has answered through this proxy.
	served int64
}

func startMeteredProxy(b *testing.B, name, config, address string) *meteredProxy {
	p := &meteredProxy{name: name, address: address}
	p.processes[inEnvoy] = startProxy(b, name, config, address).processes
	return p
}

func startBareEnvoy(b *testing.B, api string) *meteredProxy {
	port := testenv.FreePort()
	config := fmt.Sprintf(plainEnvoy, port, "route: {cluster: api}", "", cluster("api", api, ""))
	return startMeteredProxy(b, "no limiter", config, testenv.Loopback(port))
}

// startOthers starts Envoy alone and, if its programs are given, Envoy AI Gateway.
func startOthers(b *testing.B, api string) []*meteredProxy {
	bare := startBareEnvoy(b, api)
	if *aiGatewayProgram == "" {
		return []*meteredProxy{bare}
	}
	return []*meteredProxy{bare, startAIGateway(b, api)}
}

func startMeteredService(b *testing.B, name, api, policy string, envoyFlags ...string) *meteredProxy {
	b.Setenv("PLANGATE_ADMIN_TOKEN", adminToken)
	return withBooks(b, policy).meteredProxy(b, name, api, envoyFlags...)
}

// meteredProxy starts the service's generated Envoy.
func (s service) meteredProxy(b *testing.B, name, api string, envoyFlags ...string) *meteredProxy {
	address := testenv.Loopback(testenv.FreePort())
	generate := testenv.Command(b, "envoy", "--upstream", api, "--listen", address, "--policy", s.policyFile, "--service", s.GRPC)
	generate.Args = append(generate.Args, envoyFlags...)
	p := startMeteredProxy(b, name, testenv.Output(b, generate), address)
	p.processes[inService] = []int{s.PID()}
	p.processes[inRedis] = []int{s.redis.PID()}
	p.postgres = s.postgres
	p.charged = func() charges { return exportedCharges(b, s.Admin) }
	return p
}

func startMeteredModule(b *testing.B, name, api, policy string) *meteredProxy {
	b.Setenv("PLANGATE_ADMIN_TOKEN", adminToken)
	redis, postgres := testenv.StartRedis(b), testenv.StartPostgres(b)
	// Envoy's config takes no password.
	b.Setenv("PLANGATE_BOOKS", postgres.URL)
	address, admin := testenv.Loopback(testenv.FreePort()), testenv.Loopback(testenv.FreePort())
	generate := testenv.Command(b, "envoy", "--door", "module", "--upstream", api, "--listen", address,
		"--policy", testenv.WriteFile(b, "policy.yaml", policy), "--store", redis.URL(), "--admin", admin)
	p := startMeteredProxy(b, name, testenv.Output(b, generate), address)
	p.processes[inRedis] = []int{redis.PID()}
	p.postgres = postgres
	p.charged = func() charges { return exportedCharges(b, admin) }
	return p
}

// exportedCharges adds up a replica's daily usage.
func exportedCharges(b *testing.B, admin string) (sum charges) {
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	export := testenv.Output(b, testenv.Command(b, "usage", "--admin-url", "http://"+admin, "--from", yesterday, "--detail"))
	rows, err := csv.NewReader(strings.NewReader(export)).ReadAll()
	if err != nil {
		b.Fatal(err)
	}
	for _, row := range rows[1:] {
		meter := row[2]
		amount, err := strconv.ParseFloat(row[4], 64)
		switch {
		case err != nil:
			b.Fatal(err)
		case meter == "tokens":
			sum.tokens += int64(amount)
		case meter == "spend":
			sum.millionths += int64(math.Round(amount * 1e6))
		}
	}
	return sum
}
