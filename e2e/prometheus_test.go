package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestAlertRules(t *testing.T) {
	cmd := exec.Command(testenv.Tool(t, "promtool"), "test", "rules", "alerts_test.yml")
	cmd.Dir = filepath.Join(testenv.Root(t), "deploy", "prometheus")
	contains(t, testenv.Output(t, cmd), "SUCCESS")
}

// startPrometheus runs the bundled config, quicker and against a stack's replicas.
func startPrometheus(t *testing.T, s *stack) (address string) {
	config := testenv.ReadFile(t, "deploy/prometheus/prometheus.yml")
	alerts := filepath.Join(testenv.Root(t), "deploy", "prometheus", "alerts.yml")
	local := strings.NewReplacer("plangate-1:8080", s.replicas[0].Admin, "plangate-2:8080", s.replicas[1].Admin,
		"5s", "1s", "alerts.yml", alerts).Replace(config)
	address = testenv.Loopback(testenv.FreePort())
	testenv.Start(t, exec.Command(testenv.Tool(t, "prometheus"), "--config.file", testenv.WriteFile(t, "prometheus.yml", local),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)).Await(t, func() bool {
		status, _ := testenv.Get("http://" + address + "/-/ready")
		return status == 200
	})
	return address
}

func TestGrafanaQueriesAndAlertsOnRealPrometheus(t *testing.T) {
	t.Parallel()
	policy := anonymous("{limits: 1/h}") + "rules:\n" +
		"  - {name: trial, limits: 1/h, shadow: true}\n" +
		"  - {name: tokens, limits: 1000/h, charge: {response_header: x-tokens}}\n"
	billing := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(billing.Close)
	policy += "keys: {lookup: {http: {url: '" + billing.URL + "'}}}"
	s := start(t, setup{policy: policy, door: "extauthz", redis: true})
	prometheus := startPrometheus(t, s)
	calls := 0
	// A rate needs traffic between two scrapes, and a quantile without any is NaN.
	hasData := func(query string) {
		t.Helper()
		testenv.Eventually(t, query+" has data", func() bool {
			calls++
			s.from("127.0.0.2").forwardedFor(fmt.Sprint("192.0.2.", calls%250)).do("/")
			// Each address has a budget of unknown keys.
			s.from(fmt.Sprint("127.0.1.", 1+calls%250)).key(fmt.Sprint("key-", calls)).do("/")
			status, body := testenv.Get("http://" + prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
			if status != 200 {
				t.Fatalf("%s: %s", query, body)
			}
			return strings.Contains(body, `"value":[`) && !strings.Contains(body, "NaN")
		})
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	noError(t, json.Unmarshal([]byte(testenv.ReadFile(t, "deploy/grafana/dashboards/plangate.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			hasData(strings.NewReplacer("$job", "plangate", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	// promtool's tests make up their series, so check that plangate has them.
	for _, name := range regexp.MustCompile(`plangate_\w+`).FindAllString(testenv.ReadFile(t, "deploy/prometheus/alerts.yml"), -1) {
		hasData(name)
	}
	hasData(`ALERTS{alertname="PlangateSharedBucket", alertstate="firing"}`)
}
