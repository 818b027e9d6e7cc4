//go:build extra

package deploy

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestExtraWorkflows(t *testing.T) {
	files, _ := filepath.Glob("../.github/workflows/*.yml")
	if len(files) == 0 {
		t.Fatal("there are no workflows")
	}
	testenv.Output(t, exec.Command(testenv.Tool(t, "actionlint"), files...))
}

func TestExtraReleaseConfig(t *testing.T) {
	// GoReleaser wants a remote's name, which a clone may lack. It does not call it.
	dir := filepath.Dir(testenv.WriteFile(t, ".goreleaser.yaml", testenv.ReadFile(t, ".goreleaser.yaml")))
	for _, line := range [][]string{
		{"git", "init"},
		{"git", "remote", "add", "origin", "https://localhost/plangate/plangate"},
		{testenv.Tool(t, "goreleaser"), "check"},
	} {
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		testenv.Output(t, cmd)
	}
}
