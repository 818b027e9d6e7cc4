package cli

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// expectRun runs a command line, and checks its status and parts of what it prints.
func expectRun(t *testing.T, line string, status int, parts ...string) string {
	t.Helper()
	var output strings.Builder
	if got := Run(t.Context(), strings.Fields(line), strings.NewReader("token-1234\r\n"), &output, &output); got != status {
		t.Errorf("%s: status %d, want %d\n%s", line, got, status, &output)
	}
	for _, part := range parts {
		if !strings.Contains(output.String(), part) {
			t.Errorf("%s: %q is missing from:\n%s", line, part, &output)
		}
	}
	if strings.Contains(output.String(), "token-1234") && !strings.Contains(line, "--help") {
		t.Errorf("%s prints a key", line)
	}
	return output.String()
}

func TestInitWritesAValidPolicyOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	expectRun(t, "check", 1, "plangate init")
	expectRun(t, "init", 0)
	expectRun(t, "init", 1, "already exists")
	expectRun(t, "check", 0, "1000 per minute", "plan free, by address", "valid")
}

func TestCheckAndExplain(t *testing.T) {
	t.Chdir(testenv.Root(t))
	expectRun(t, "check --json", 0, `"valid": true`, `"static_keys": 2`)
	expectRun(t, "check --json --policy "+testenv.WriteFile(t, "bad.yaml", "plans:\n  a: {limts: 1/s}"), 1, `"line": 2`, `bad.yaml:2: unknown field "limts"`)
	expectRun(t, "explain --key token-1234 GET /", 0, "plan    basic", "2 per second")
	t.Setenv("PLANGATE_POLICY", filepath.Join("examples", "web-app.yaml"))
	expectRun(t, "explain --address 10.0.0.5 --header X-Forwarded-For:1.1.1.1,203.0.113.9 post //login", 0,
		"address 203.0.113.9", "yes failed-logins", "no  health: the path differs", "5 per 15min")
	expectRun(t, "keys hash", 0, "f4e7969805960ccee00fd6912ac55f8a83d04ae031e0c2119acf4b4166ab31e4")
}

func TestCheckShowsTheKeySourcesWithoutTheirSecrets(t *testing.T) {
	policy := testenv.WriteFile(t, "policy.yaml", `
plans: {pro: {limits: 1/s}}
usage_path: /v1/usage
usage_history: 90d
keys:
  lookup: {http: {url: "https://billing/plan?token=token-1234"}}
  jwt: {issuer: "https://id.example", audiences: api, jwks: "https://id.example/keys", account: org_id, plan: tier}
`)
	expectRun(t, "check "+policy, 0, "lookup       https; answers kept", "tokens       from https://id.example", "usage path   /v1/usage", "usage kept   90d")
}

func TestWrongUsageExitsWith2(t *testing.T) {
	t.Setenv("PLANGATE_ADMIN_TOKEN", "")
	for line, want := range map[string]string{
		"serv": "serve", "envoy": "--upstream", "envoy --upstream ftp://api": "HOST:PORT", "envoy --upstream a:1 --listen localhost:1": "IP address",
		"explain GET login": "start with /", "explain --header token-1234 GET /": "NAME:VALUE", "keys revoke token-1234": "16 hexadecimal",
		"usage": "--account", "keys list": "PLANGATE_ADMIN_TOKEN",
	} {
		expectRun(t, line, 2, want)
	}
	expectRun(t, "explain --help", 0, "plangate explain --key", "$PLANGATE_POLICY")
}

func TestTheBundledEnvoyConfigIsTheGeneratorsOutput(t *testing.T) {
	t.Chdir(testenv.Root(t))
	line := regexp.MustCompile(`plangate (envoy .*) >envoy/envoy.yaml`).FindStringSubmatch(testenv.ReadFile(t, "Makefile"))[1]
	if expectRun(t, line, 0) != testenv.ReadFile(t, "envoy/envoy.yaml") {
		t.Error("envoy/envoy.yaml is out of date; run make generate")
	}
	testenv.Output(t, exec.Command(testenv.Tool(t, "envoy"), "--mode", "validate", "-c", "envoy/envoy.yaml"))

	line = regexp.MustCompile(`plangate (envoy .*) >envoy/module.yaml`).FindStringSubmatch(testenv.ReadFile(t, "Makefile"))[1]
	if expectRun(t, line, 0) != testenv.ReadFile(t, "envoy/module.yaml") {
		t.Error("envoy/module.yaml is out of date; run make generate")
	}
}
