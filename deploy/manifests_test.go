// Package deploy tests what can be checked without a cluster.
package deploy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// validate returns the objects that pass, and the faults of the others.
func validate(stream string) (string, error) {
	cmd := exec.Command("go", "run", "-C", "validate", ".")
	cmd.Stdin = strings.NewReader(stream)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func expectValid(t *testing.T, stream string, objects ...string) {
	t.Helper()
	output, err := validate(stream)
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

func meshManifests(t *testing.T) (stream string) {
	for _, dir := range controlPlanes {
		files, _ := filepath.Glob(dir + "/*.yaml")
		for _, file := range files {
			if filepath.Base(file) != "values.yaml" {
				stream += "---\n" + testenv.ReadFile(t, "deploy/"+file)
			}
		}
	}
	return stream
}

func TestManifestsFitTheirAPIs(t *testing.T) {
	expectValid(t, meshManifests(t), "meshConfig", "AuthorizationPolicy/", "EnvoyFilter/",
		"SecurityPolicy/", "ReferenceGrant/", "EnvoyPatchPolicy/", "ExtensionService/", "HTTPProxy/")
}

func TestValidatorFindsFaults(t *testing.T) {
	stream := strings.NewReplacer(
		"envoyExtAuthzGrpc:", "envoyExtAuthGrpc:",
		"action: CUSTOM", "action: CUSTOMARY",
		"workloadSelector:", "workloadSelectors:",
		"op: add", "op: append",
		"failOpen: false\n    grpc:", "failopen: false\n    grpc:",
		"protocol: h2c", "protocol: grpc",
		"responseTimeout: 2s", "responseTimeout: soon",
		"readOnlyRootFilesystem", "readOnlyRoot",
	).Replace(meshManifests(t) + render(t, ""))
	output, err := validate(stream)
	if err == nil {
		t.Error("the validator passed faulty manifests")
	}
	contains(t, output, `unknown field "envoyExtAuthGrpc"`, "CUSTOMARY", `unknown field "workloadSelectors"`, "/operation/op'",
		"spec.extAuth.failopen", "/spec/protocol'", "/responseTimeout'", `readOnlyRoot"`)
}

func TestWorkflows(t *testing.T) {
	files, _ := filepath.Glob("../.github/workflows/*.yml")
	if len(files) == 0 {
		t.Fatal("there are no workflows")
	}
	testenv.Output(t, exec.Command(testenv.Tool(t, "actionlint"), files...))
}

func TestReleaseConfig(t *testing.T) {
	// GoReleaser wants a remote's name, which a clone may lack. It does not call it.
	dir := filepath.Dir(testenv.WriteFile(t, ".goreleaser.yaml", testenv.ReadFile(t, ".goreleaser.yaml")))
	for _, line := range [][]string{
		{"git", "init"}, {"git", "remote", "add", "origin", "https://localhost/plangate/plangate"}, {testenv.Tool(t, "goreleaser"), "check"},
	} {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		testenv.Output(t, cmd)
	}
}
