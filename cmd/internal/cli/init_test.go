package cli

import (
	"os"
	"syscall"
	"testing"
)

func TestAContainersUserCanReadTheFilesThatItIsGiven(t *testing.T) {
	t.Chdir(t.TempDir())
	defer syscall.Umask(syscall.Umask(0o022))
	expectRun(t, "init", 0)
	expectRun(t, "envoy --upstream 127.0.0.1:8000 --out envoy.yaml", 0)
	for _, name := range []string{"plangate.yaml", "envoy.yaml"} {
		info, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode() != 0o644 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}
