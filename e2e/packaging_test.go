package e2e

import (
	"encoding/json"
	"os/exec"
	"runtime"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	var v struct{ Version, Go, Platform string }
	err := json.Unmarshal([]byte(testenv.Output(t, testenv.Command(t, "version", "--json"))), &v)
	if err != nil {
		t.Fatal(err)
	}
	contains(t, testenv.Output(t, exec.Command("go", "version", "-m", testenv.Binary(t))),
		": "+v.Go+"\n", "\tmod\tgithub.com/plangate/plangate\t"+v.Version+"\t")
	equal(t, "the platform", v.Platform, runtime.GOOS+"/"+runtime.GOARCH)
	equal(t, "the line", testenv.Output(t, testenv.Command(t, "version")), "plangate "+v.Version+" "+v.Go+" "+v.Platform+"\n")
}

func TestSchemaCommand(t *testing.T) {
	t.Parallel()
	equal(t, "the schema", testenv.Output(t, testenv.Command(t, "schema")), testenv.ReadFile(t, "schema/policy.schema.json"))
}
