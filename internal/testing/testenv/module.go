package testenv

import (
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var builtModule struct {
	once sync.Once
	err  error
}

// ModuleFolder builds libplangate.so once, and returns its folder. The module never
// has the race detector, which cannot run inside Envoy.
func ModuleFolder(t testing.TB) string {
	t.Helper()
	root, folder := Root(t), filepath.Dir(Binary(t))
	builtModule.once.Do(func() {
		builtModule.err = build(root, "-buildmode=c-shared", "-o", filepath.Join(folder, "libplangate.so"), "./cmd/libplangate")
	})
	if builtModule.err != nil {
		t.Fatal(builtModule.err)
	}
	return folder
}

// EnvoyWithModule returns a command that runs Envoy on a config, where it can find the module.
func EnvoyWithModule(t testing.TB, config string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Tool(t, "envoy"), append([]string{"-c", WriteFile(t, "envoy.yaml", config), "--disable-hot-restart"}, args...)...)
	cmd.Env = append(cmd.Environ(), "ENVOY_DYNAMIC_MODULES_SEARCH_PATH="+ModuleFolder(t))
	return cmd
}

// StartModule runs an Envoy with several workers, whose config has the module with
// an admin port. The result is a replica without a gRPC port.
func StartModule(t testing.TB, config, address, admin string, variables []string, args ...string) *Plangate {
	t.Helper()
	p := &Plangate{Admin: admin}
	p.launch = func(t testing.TB) *Process {
		cmd := EnvoyWithModule(t, config, append([]string{"--concurrency", "3"}, args...)...)
		cmd.Env = append(cmd.Env, variables...)
		envoy := Start(t, cmd)
		envoy.AwaitEnvoy(t, address)
		return envoy
	}
	p.Restart(t)
	return p
}
