package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// validate returns the objects that pass, and the faults of the others.
func validate(t *testing.T, stream string) (string, error) {
	cmd := exec.Command(testenv.Tool(t, "go"), "run", "-C", "validate", ".")
	cmd.Stdin = strings.NewReader(stream)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func expectValid(t *testing.T, stream string, objects ...string) {
	t.Helper()
	output, err := validate(t, stream)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	contains(t, output, objects...)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

var controlPlanes = []string{"istio", "envoy-gateway", "contour"}

// demandingPolicy needs every filter that a mesh can have.
const demandingPolicy = `
plans: {pro: {limits: 10/s, concurrent: 2}}
keys:
  jwt: {issuer: "https://id.example", audiences: api, jwks: "https://id.example/keys", plan: tier}
rules:
  - {name: large, match: {path: /chat, body: {model: large}}, limits: 5/h, charge: {response_header: x-tokens}}
`

// printed returns what plangate envoy --for prints for a policy.
func printed(t *testing.T, mesh, policy string, args ...string) string {
	args = append([]string{"envoy", "--for", mesh, "--policy", testenv.WriteFile(t, "policy.yaml", policy)}, args...)
	return testenv.Output(t, testenv.Command(t, args...))
}

// objectsIn returns the files of a folder that hold Kubernetes objects, as one stream.
func objectsIn(t *testing.T, dir string) (stream string) {
	files, _ := filepath.Glob(dir + "/*.yaml")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(string(text), "\nkind: ") {
			stream += "---\n" + string(text)
		}
	}
	return stream
}

// meshManifests returns the bundled manifests, and others that use each part of the templates.
func meshManifests(t *testing.T) (stream string) {
	for _, dir := range controlPlanes {
		stream += objectsIn(t, dir)
	}
	contourDir := t.TempDir()
	printed(t, "contour", "plans: {pro: {limits: 1/s}}\nrules: {name: m, by: 'body:model', limits: 1/h}", "--out-dir", contourDir)
	withBody := objectsIn(t, contourDir)
	contains(t, withBody, "withRequestBody")

	return stream + withBody +
		printed(t, "istio", demandingPolicy, "--gateway", "123/edge", "--selector", "app=true") +
		printed(t, "istio", demandingPolicy, "--selector", "app=My_Edge") +
		printed(t, "envoy-gateway", demandingPolicy, "--gateway", "123/1", "--listener", "http", "--listener", "https") +
		printed(t, "envoy-gateway", demandingPolicy, "--gateway-class", "shared", "--listener", "tcp-80")
}

func TestManifestsFitTheirAPIs(t *testing.T) {
	expectValid(t, meshManifests(t), "EnvoyFilter/", "EnvoyPatchPolicy/", "ValidatingAdmissionPolicy/", "ExtensionService/", "HTTPProxy/")
}

func TestManifestsAreTheGeneratorsOutput(t *testing.T) {
	lines := regexp.MustCompile(`(?m)^//go:generate .*plangate (.*) --out-dir (\S+)$`)
	commands := lines.FindAllStringSubmatch(testenv.ReadFile(t, "deploy/generate.go"), -1)
	if len(commands) != len(controlPlanes) {
		t.Fatalf("generate.go has %d commands, want one for each mesh", len(commands))
	}
	for _, command := range commands {
		fresh := t.TempDir()
		testenv.Output(t, testenv.Command(t, append(strings.Fields(command[1]), "--out-dir", fresh)...))
		difference, err := exec.Command("diff", "-r", command[2], fresh).CombinedOutput()
		if err != nil {
			t.Errorf("deploy/%s is out of date; run make generate\n%s", command[2], difference)
		}
	}
}

func TestValidatorFindsFaults(t *testing.T) {
	stream := strings.NewReplacer(
		"workloadSelector:", "workloadSelectors:",
		"jsonPatches:", "jsonpatches:",
		"failOpen:", "failsOpen:",
	).Replace(meshManifests(t)) + "---\n{apiVersion: apps/v1, kind: Deployment, spec: {replicaCount: 2}}"
	output, err := validate(t, stream)
	if err == nil {
		t.Error("the validator passed faulty manifests")
	}
	contains(t, output, `unknown field "workloadSelectors"`, "spec.jsonpatches", "authorization.failsOpen", "spec.replicaCount")
}
