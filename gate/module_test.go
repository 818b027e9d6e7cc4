package gate

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const outsideProgram = `package main

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

func main() {
	policy, err := plans.Build(plans.Spec{Anonymous: "free", Plans: map[string]plans.PlanSpec{"free": {Limits: []string{"1/h"}}}})
	if err != nil {
		panic(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	for range 2 {
		fmt.Println(g.Decide(context.Background(), &gate.Request{Address: gate.ParseAddress("192.0.2.1")}).Reason)
	}
}
`

func TestAnotherModuleUsesTheGateWithoutEnvoyOrSQL(t *testing.T) {
	const module = "github.com/plangate/plangate"
	dir := t.TempDir()
	// Our own requirements and sums let it build from the module cache alone.
	goMod := strings.Replace(testenv.ReadFile(t, "go.mod"), module, "example.com/shop", 1) +
		"\nrequire " + module + " v0.0.0\nreplace " + module + ` => "` + testenv.Root(t) + "\"\n"
	for name, content := range map[string]string{"go.mod": goMod, "go.sum": testenv.ReadFile(t, "go.sum"), "main.go": outsideProgram} {
		err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) string {
		cmd := exec.Command(testenv.Tool(t, "go"), args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		return testenv.Output(t, cmd)
	}
	equal(t, run("run", "."), "admitted\nlimited\n")
	packages := run("list", "-deps", ".")
	equal(t, strings.Contains(packages, module+"/gate\n"), true)
	for _, unwanted := range []string{"envoyproxy", "cncf/xds", "google.golang.org/grpc", "goose", "pgx", "mysql", "sqlite", "go-redis"} {
		if strings.Contains(packages, unwanted) {
			t.Errorf("the gate pulls in %s", unwanted)
		}
	}
}

func TestTheManualShowsTheWholeExample(t *testing.T) {
	program := testenv.ReadFile(t, "examples/middleware/main.go")
	equal(t, strings.Contains(testenv.ReadFile(t, "docs/library.md"), "```go\n"+program+"```"), true)
}
