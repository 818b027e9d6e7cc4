//go:build install

package e2e

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests build the last commit from a clone, which takes minutes.
// scripts/check-install.sh runs them.

func runIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return testenv.Output(t, cmd)
}

// freshClone returns a clone and its commit.
func freshClone(t *testing.T) (dir, commit string) {
	dir = t.TempDir()
	runIn(t, dir, "git", "clone", "--quiet", testenv.Root(t), ".")
	return dir, strings.TrimSpace(runIn(t, dir, "git", "rev-parse", "HEAD"))
}

func TestInstallWithGo(t *testing.T) {
	clone, commit := freshClone(t)
	bin := t.TempDir()
	t.Setenv("GOBIN", bin)
	runIn(t, clone, "go", "install", "./cmd/plangate")
	err := os.RemoveAll(clone)
	if err != nil {
		t.Fatal(err)
	}
	testInstalled(t, filepath.Join(bin, "plangate"), commit)
}

func TestInstallFromArchive(t *testing.T) {
	clone, commit := freshClone(t)
	// Only this machine's target could run, so only it is built.
	config := testenv.ReadFile(t, ".goreleaser.yaml")
	for field, value := range map[string]string{"goos": runtime.GOOS, "goarch": runtime.GOARCH} {
		config = regexp.MustCompile(field+`: \[.*\]`).ReplaceAllString(config, field+": ["+value+"]")
	}
	runIn(t, clone, testenv.Tool(t, "goreleaser"), "release", "--snapshot", "--config", testenv.WriteFile(t, "goreleaser.yaml", config))

	archives, _ := filepath.Glob(filepath.Join(clone, "dist", "*.tar.gz"))
	if len(archives) != 1 {
		t.Fatalf("archives: %q, want one", archives)
	}
	runIn(t, filepath.Join(clone, "dist"), "sha256sum", "--check", "checksums.txt")
	unpacked := t.TempDir()
	contains(t, runIn(t, unpacked, "tar", "-xvzf", archives[0]), "LICENSE", "plangate.schema.json", "docs/start.md", "deploy/istio/envoy-filter.yaml")
	err := os.RemoveAll(clone)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, runIn(t, unpacked, testenv.Tool(t, "helm"), "template", "deploy/helm/plangate"), "kind: Deployment")
	testInstalled(t, filepath.Join(unpacked, "plangate"), commit)
}

// testInstalled follows docs/start.md in an empty folder.
func testInstalled(t *testing.T, binary, commit string) {
	dir := t.TempDir()
	contains(t, runIn(t, dir, binary, "version", "--json"), commit)
	runIn(t, dir, binary, "init")

	port := testenv.FreePort()
	service, admin, listener := testenv.Loopback(port), testenv.Loopback(port+1), testenv.Loopback(testenv.FreePort())
	serve := exec.Command(binary, "serve", "--grpc", service, "--admin", admin)
	serve.Dir = dir
	testenv.Start(t, serve).Await(t, func() bool {
		status, _ := testenv.Get("http://" + admin + "/readyz")
		return status == 200
	})
	backend := httptest.NewServer(&api{})
	t.Cleanup(backend.Close)
	testenv.StartEnvoy(t, runIn(t, dir, binary, "envoy", "--upstream", backend.Listener.Addr().String(), "--service", service, "--listen", listener), listener)

	caller := newClient(t, listener)
	caller.from("127.0.0.2").expectBurst("/", tally{200: 1000, 429: 50})
	caller.from("127.0.0.3").expect("/", 200)
}
