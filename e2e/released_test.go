package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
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

// released holds what users of the release have. Its README says how it was made.
const released = "e2e/testdata/released/v2/"

func TestReleasedPoliciesMeanWhatTheyDid(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Root(t), released, "policies/*.yaml"))
	if err != nil || len(files) < 25 {
		t.Fatalf("found %d policies: %v", len(files), err)
	}
	for _, file := range files {
		name := released + "policies/" + strings.TrimSuffix(filepath.Base(file), ".yaml")
		for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(testenv.ReadFile(t, name+".yaml"), -1) {
			t.Setenv(variable[1], exampleValue(variable[1]))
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
		then := strings.Replace(testenv.ReadFile(t, name+".json"), `"valid": true,`, "", 1)
		keepsFields(t, filepath.Base(file), string(today), then)
	}
}

// exampleValue is what an environment variable held when the policies were checked.
func exampleValue(variable string) string {
	switch {
	case strings.Contains(variable, "SECRET"):
		return "whsec_dmFsdWV2YWx1ZXZhbHVldmFsdWV2YWx1ZQ=="
	case strings.Contains(variable, "URL"):
		return "http://127.0.0.1/value"
	}
	return "value"
}

// keepsFields compares two JSON texts. Today's may have more fields.
func keepsFields(t *testing.T, what, today, then string) {
	t.Helper()
	now := flatten(t, today)
	for path, want := range flatten(t, then) {
		equal(t, what+": "+path, now[path], want)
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
	run("vet", "./middleware", "./names")
	contains(t, run("test", "-v", "./mysqlstore"), "--- PASS: TestOnMariaDB")
	equal(t, "examples that pass", strings.Count(run("test", "-v", "./examples"), "--- PASS: Example"), 3)
}

// startReleased runs today's plangate behind the release's config for a door.
func startReleased(t *testing.T, door string) *stack {
	s := &stack{api: &api{}}
	s.t = t
	upstream := httptest.NewServer(s.api)
	t.Cleanup(upstream.Close)
	t.Cleanup(s.api.release)
	policy := filepath.Join(testenv.Root(t), released, "envoy", "policy-with-bodies.yaml")
	if door == "ratelimit" {
		policy = filepath.Join(filepath.Dir(policy), "policy.yaml")
	}
	address := testenv.Loopback(testenv.FreePort())
	configFor := func(plangate string) string {
		port := func(address string) string {
			_, port, _ := net.SplitHostPort(address)
			return port
		}
		return strings.NewReplacer(
			"11111", port(address),
			"22222", port(upstream.Listener.Addr().String()),
			"33333", port(plangate),
			"policy-with-bodies.yaml", policy,
		).Replace(testenv.ReadFile(t, released+"envoy/"+door+".yaml"))
	}
	if door == "module" {
		admin := testenv.Loopback(testenv.FreePort())
		testenv.StartModule(t, configFor(admin), address, admin, nil)
	} else {
		testenv.StartEnvoy(t, configFor(testenv.StartPlangate(t, "--policy", policy).GRPC), address)
	}
	s.client = newClient(t, address)
	return s
}

// postModel sends a chat request with the client's headers, and returns its status.
func postModel(c client, model string) int {
	body := strings.NewReader(`{"model": "` + model + `", "messages": [{"role": "user", "content": "Hello"}]}`)
	request, err := http.NewRequest(http.MethodPost, "http://"+c.address+"/v1/chat/completions", body)
	noError(c.t, err)
	for header := range slices.Chunk(c.headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	response, err := c.transport.RoundTrip(request)
	noError(c.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	noError(c.t, err)
	return response.StatusCode
}

func TestReleasedEnvoyConfigsStillWork(t *testing.T) {
	forDoors(t, andModule("extauthz", "ratelimit"), func(t *testing.T, door string) {
		s := startReleased(t, door)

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

		if door != "ratelimit" {
			llm := customer.answeringJSON(`{"usage": {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}}`)
			equal(t, "a small model", postModel(llm, "small"), 200)
			equal(t, "a large model", postModel(llm, "large"), 200)
			used("large", 42)
		}
	})
}
