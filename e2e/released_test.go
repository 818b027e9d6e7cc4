package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
)

// released holds what users of the first release have. Its README says how it was made.
const released = "e2e/testdata/released/v1/"

func TestReleasedPoliciesMeanWhatTheyDid(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(t), released, "policies/*.yaml"))
	if err != nil || len(files) < 10 {
		t.Fatalf("found %d policies: %v", len(files), err)
	}
	for _, file := range files {
		name := released + "policies/" + strings.TrimSuffix(filepath.Base(file), ".yaml")
		for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(testenv.ReadFile(t, name+".yaml"), -1) {
			t.Setenv(variable[1], "value")
		}
		policy, err := plans.Load(file)
		if err != nil {
			t.Error(err)
			continue
		}
		today, err := json.Marshal(view.OfPolicy(policy))
		if err != nil {
			t.Fatal(err)
		}
		now := flatten(t, string(today))
		now["/valid"] = "true"
		for path, then := range flatten(t, testenv.ReadFile(t, name+".json")) {
			equal(t, filepath.Base(file)+": "+path, now[path], then)
		}
	}
}

// flatten maps the path of each scalar in some JSON to its text, and that of each list to its length.
func flatten(t *testing.T, text string) map[string]string {
	var root any
	err := json.Unmarshal([]byte(text), &root)
	if err != nil {
		t.Fatal(err)
	}
	flat := map[string]string{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				visit(path+"/"+name, field)
			}
		case []any:
			flat[path] = fmt.Sprint(len(value), " items")
			for i, item := range value {
				visit(fmt.Sprint(path, "/", i), item)
			}
		default:
			flat[path] = fmt.Sprint(value)
		}
	}
	visit("", root)
	return flat
}

func TestReleasedLibraryExamplesStillWork(t *testing.T) {
	t.Parallel()
	run := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir = filepath.Join(testenv.Root(t), released, "library")
		return testenv.Output(t, cmd)
	}
	run("vet", "./middleware", "./mysqlstore", "./names")
	equal(t, "examples that pass", strings.Count(run("test", "-v", "./examples"), "--- PASS: Example"), 3)
}

func TestReleasedEnvoyConfigsStillWork(t *testing.T) {
	policy := testenv.ReadFile(t, released+"envoy/policy.yaml")
	forEachDoor(t, func(t *testing.T, door string) {
		s := &stack{api: &api{}}
		s.t = t
		upstream := httptest.NewServer(s.api)
		t.Cleanup(upstream.Close)
		t.Cleanup(s.api.release)
		replica := testenv.StartPlangate(t, "--policy", testenv.WriteFile(t, "policy.yaml", policy))
		address := testenv.Loopback(testenv.FreePort())
		port := func(address string) string {
			_, port, _ := net.SplitHostPort(address)
			return "port_value: " + port
		}
		config := strings.NewReplacer(
			"port_value: 11111", port(address),
			"port_value: 22222", port(upstream.Listener.Addr().String()),
			"port_value: 33333", port(replica.GRPC),
		).Replace(testenv.ReadFile(t, released+"envoy/"+door+".yaml"))
		testenv.StartEnvoy(t, config, address)
		s.client = newClient(t, address)

		// Each client behind the trusted proxy has a bucket.
		s.forwardedFor("192.0.2.1").expect("/", 200, 200, 429)
		equal(t, "remaining", s.forwardedFor("192.0.2.2").expect("/", 200).remaining(), 1)
		s.forwardedFor("192.0.2.1").expect("/healthz", 200)

		// The API learns the account, and not the key.
		seen := s.expect("/a?key=k&b=1", 200).body
		contains(t, seen, "acme", "b=1")
		lacks(t, seen, "key=k")

		customer := s.key("k")
		contains(t, customer.expect("/usage", 200).body, `"pro/hour"`)
		equal(t, "the refusal", customer.with("host", "a.example", "x-mode", "bulk").expect("/", 200, 402).body, "pay")

		reached, finish := s.overlap(customer, "/slow", 3)
		equal(t, "requests at once", reached, 1)
		finish()
		customer.until("/slow", hasStatus(200))

		// Each charge is settled by its response.
		used := func(rule string, want int) {
			t.Helper()
			customer.until("/usage", func(r reply) bool {
				var usage gate.Usage
				_ = json.Unmarshal([]byte(r.body), &usage)
				return slices.ContainsFunc(usage.Limits, func(l gate.LimitStatus) bool {
					return l.Name == rule+"/hour" && l.Used == int64(want)
				})
			})
		}
		customer.expect("POST /login", 200)
		used("logins", 0)
		customer.answering(401).expect("POST /login", 401)
		used("logins", 1)
		customer.with(answerHeader, "x-rows:7").expect("/rows", 200)
		used("rows", 7)
		customer.answeringJSON(`{"usage": {"total_tokens": 35}}`).expect("/chat", 200)
		used("tokens", 35)
	})
}
