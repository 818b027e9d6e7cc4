package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// skewedCaller draws caller n about 1/n as often as the first.
func skewedCaller(int) string { return key(int(math.Pow(baseCallers, rand.Float64())) - 1) }

func BenchmarkFeatures(b *testing.B) {
	withRule := func(name, rule string) subject {
		return onRedis(b, policy(threeWindows, "rules: {name: r, limits: 1000000000/min, "+rule+"}")).rateLimit(name, baseCaller)
	}
	base := onRedis(b, policy(threeWindows, ""))
	compare(b, "Features", 64, *calls,
		base.rateLimit("a plan alone", baseCaller),
		base.rateLimit("skewed callers", skewedCaller),
		withRule("a rule", "match: {path: /v1/**}"),
		withRule("a rule by all", "by: all"),
		withRule("a rule with a CEL condition and cost",
			`match: {when: "path.startsWith('/v1/') && 'fields' in query"}, charge: "cel:size(query['fields'])"`),
		withBooks(b, policy(threeWindows, "usage_history: 90d")).rateLimit("daily usage", baseCaller),
		tokenSubject(b))
}

// tokenSubject calls as Envoy does once it has verified a JWT.
func tokenSubject(b *testing.B) subject {
	const jwt = "keys: {jwt: {issuer: i, audiences: a, jwks: 'https://id.example/keys', plan: tier}}"
	s := onRedis(b, "plans: {pro: {limits: "+threeWindows+"}}\n"+jwt)
	token := "Bearer ey" + strings.Repeat("A", 40) + "." + strings.Repeat("B", 300) + "." + strings.Repeat("C", 342)
	return s.subject("a verified JWT", load.RateLimit(s.GRPC, func(b []byte, _ int) []byte {
		claims := []string{"header.authorization", token, "claim.sub", fmt.Sprint("user-", anyone(baseCallers)), "claim.tier", "pro"}
		return load.Descriptors(b, "plangate", slices.Concat(entries("192.0.2.1", ""), claims))
	}))
}

func BenchmarkStores(b *testing.B) {
	base := policy(threeWindows, "")
	cluster := testenv.StartCluster(b)
	onCluster := onMemory(b, base, "--store", cluster.URL()).rateLimit("Redis Cluster, three nodes", baseCaller)
	for _, node := range cluster {
		onCluster.clusterNodes = append(onCluster.clusterNodes, node.PID())
	}
	compare(b, "Stores", 64, *calls,
		onRedis(b, base).rateLimit("Redis", baseCaller),
		onCluster,
		onMemory(b, base, "--store", "sqlite:"+filepath.Join(b.TempDir(), "bench.db")).rateLimit("SQLite", baseCaller),
		onMemory(b, base).rateLimit("memory", baseCaller))
}

// chat is a request to a language model of about so many bytes, which names its model last.
func chat(size int) []byte {
	const message = `{"role":"user","content":"Tell me of \"rate limits\", in plain words.\nBe brief."},`
	return []byte(`{"messages":[` + strings.Repeat(message, size/len(message)) + `{}],"model":"large"}`)
}

func BenchmarkBodies(b *testing.B) {
	s := onRedis(b, policy(threeWindows, `rules: {name: r, by: [caller, "body:model"], limits: 1000000000/min}`))
	withBody := func(name string, body []byte) subject { return s.extAuthzWithBody(b, name, body) }
	compare(b, "Request bodies", 16, *calls/100,
		withBody("a body of 0.1 KB", chat(100)),
		withBody("a body of 1 KB", chat(1_000)),
		withBody("a body of 30 KB", chat(30_000)),
		withBody("a body of 1 MB", chat(1_000_000)))
}

const checkToken = "bench"

// post calls the admin API, and decodes its answer.
func post[Answer any](client *http.Client, url, body string) (answer Answer, err error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+checkToken)
	response, err := client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}

// checkSubject calls /v1/check, and /v1/settle if that gives a ticket.
func checkSubject(b *testing.B, name, plan string) subject {
	s := onRedis(b, policy(plan, ""), "--admin-token", checkToken)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	b.Cleanup(client.CloseIdleConnections)
	row := s.subject(name, load.Plan{})
	row.call = func(i int) (bool, error) {
		decision, err := post[struct {
			Allowed bool
			Ticket  string
		}](client, "http://"+s.Admin+"/v1/check", `{"key":"`+baseCaller(i)+`"}`)
		if err != nil || decision.Ticket == "" {
			return decision.Allowed, err
		}
		settlement, err := post[struct{ Settled bool }](client, "http://"+s.Admin+"/v1/settle", fmt.Sprintf(`{"ticket":%q}`, decision.Ticket))
		return settlement.Settled, err
	}
	return row
}

func BenchmarkCheck(b *testing.B) {
	compare(b, "The admin API", 64, *calls/5,
		onRedis(b, policy(threeWindows, "")).rateLimit("the ratelimit door", baseCaller),
		checkSubject(b, "/v1/check", threeWindows),
		checkSubject(b, "/v1/check and /v1/settle, with a slot", threeWindows+", concurrent: 1000"))
}

// handlerSubject calls a handler in this process, with no socket.
func handlerSubject(name string, handler http.Handler) subject {
	return subject{name: name, service: os.Getpid(), call: func(i int) (bool, error) {
		request, err := http.NewRequest(http.MethodGet, path, nil)
		if err != nil {
			return false, err
		}
		request.RemoteAddr = "192.0.2.1:40000"
		request.Header.Set("X-Api-Key", baseCaller(i))
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		return response.Code == http.StatusOK, nil
	}}
}

func gateInMemory(b *testing.B, text string) *gate.Gate {
	policy, err := plans.Parse("policy", []byte(text))
	if err != nil {
		b.Fatal(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	b.Cleanup(func() { _ = g.Close() }) // Nothing is left to settle.
	return g
}

func BenchmarkMiddleware(b *testing.B) {
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"usage":{"total_tokens":70}}`)
	})
	behind := func(name, text string) subject { return handlerSubject(name, gateInMemory(b, text).Middleware(api)) }
	const tokens = "rules: {name: r, limits: 1000000000/min, charge: {response_json: usage.total_tokens}}"
	compare(b, "The Go middleware, on the memory store", 2, *calls,
		handlerSubject("the handler alone", api),
		behind("a plan", policy(threeWindows, "")),
		behind("a plan with a slot", policy(threeWindows+", concurrent: 1000", "")),
		behind("a plan, and a charge by the response", policy(threeWindows, tokens)))
}
