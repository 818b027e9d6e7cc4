package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// billing is an HTTP key source that knows the keys which start with "good".
type billing struct {
	url   string
	asked atomic.Int64
	plan  atomic.Value
}

func startBilling(t *testing.T, plan string) *billing {
	b := new(billing)
	b.plan.Store(plan)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.asked.Add(1)
		var question struct{ Key, SHA256 string }
		err := json.NewDecoder(r.Body).Decode(&question)
		switch {
		case err != nil || r.Header.Get("authorization") != "Bearer billing-s3cret" || len(question.SHA256) != 64:
			w.WriteHeader(http.StatusForbidden)
		case !strings.HasPrefix(question.Key, "good"):
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprintf(w, `{"plan": %q, "account": "acme", "extra": 1}`, b.plan.Load())
		}
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

// settings is the policy's field for this source.
func (b *billing) settings() string {
	return "http: {url: " + b.url + ", headers: {authorization: Bearer billing-s3cret}}"
}

func TestLookup(t *testing.T) {
	t.Parallel()
	for _, door := range doors {
		t.Run(door, func(t *testing.T) {
			source := startBilling(t, "pro")
			policy := tiers + "keys: {lookup: {" + source.settings() + "}}"
			s := start(t, setup{policy: policy, door: door, redis: true, serve: withAdminAPI})
			s.key("good-1").expectBurst("/", tally{200: 1000})
			between(t, "lookups", int(source.asked.Swap(0)), 1, 2)
			contains(t, s.operate("usage --account acme"), "on plan pro", "8000")

			for _, replica := range s.replicas {
				replica.Kill()
				replica.Restart(t)
			}
			s.key("good-1").steadily(onPlan("pro"))
			equal(t, "lookups after a restart", source.asked.Load(), 0)

			var guesses sync.WaitGroup
			var refused atomic.Int64
			for i := range 100 {
				guesses.Go(func() {
					if s.key(fmt.Sprint("guess-", i)).do("/").status == 429 {
						refused.Add(1)
					}
				})
			}
			guesses.Wait()
			equal(t, "lookups of guesses", source.asked.Swap(0), 20)
			between(t, "refused guesses", int(refused.Load()), 1, 80)
			s.key("good-1").expect("/", 200, 200)
			for i := range 30 {
				s.from("127.0.0.2").key(fmt.Sprint("good-new-", i)).expect("/", 200)
			}

			source.plan.Store("basic")
			s.operate("keys forget --account acme")
			s.key("good-1").steadily(func(r reply) bool { return r.number("x-ratelimit-limit") == 1000 })

			source.plan.Store("gold")
			s.from("127.0.0.2").key("good-unseen").expect("/", 503)
			contains(t, s.logs(), `unknown plan \"gold\"`)
			lacks(t, s.logs()+strings.Join(s.redisServer.Client.Keys(t.Context(), "*").Val(), " "), "good-", "guess-", "billing-s3cret")
		})
	}
}

func TestTheLLMExample(t *testing.T) {
	policy := strings.NewReplacer("http://billing.internal", startBilling(t, "team").url, "${BILLING_TOKEN}", "billing-s3cret").
		Replace(testenv.ReadFile(t, "examples/llm-api.yaml"))
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.expect("OPTIONS /v1/chat/completions", 200)
		s.expect("POST /v1/chat/completions", 401)
		customer := s.with("authorization", "Bearer good-key")
		lacks(t, customer.expect("POST /v1/projects/a/export", 200, 200).body, "good-key")
		contains(t, customer.expect("POST /v1/projects/a/export", 429).body, "exports/hour")
		contains(t, customer.expect("POST /v1/projects/b/export", 200).header.Get("ratelimit-policy"), `"team/month";q=1000000`)
		customer.answeringEvents(`data: {"usage":{"total_tokens":2000000}}||`).expect("POST /v1/chat/completions", 200)
		contains(t, customer.answering(500).until("POST /v1/chat/completions", hasStatus(429)).body, "tokens/minute")
	})
}

func TestTheWebAppExample(t *testing.T) {
	onRedis(t, setup{policy: testenv.ReadFile(t, "examples/web-app.yaml")}, func(t *testing.T, s *stack) {
		s.answering(401).expect("POST /login", 401, 401, 401, 401, 401)
		between(t, "retry-after", s.until("POST /password-reset", hasStatus(403)).number("retry-after"), 100, 120)
		s.expect("/", 200)
		equal(t, "limit on /healthz", s.expect("/healthz", 200).header.Get("x-ratelimit-limit"), "")
		contains(t, s.from("127.0.0.2").answering(404).until("/guess", hasStatus(429)).body, "url-guessing")
		contains(t, s.from("127.0.0.3").until("PUT /doc", hasStatus(429)).body, "writes/minute")
	})
}
