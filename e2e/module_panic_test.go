//go:build extra

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testenv"
)

// plantedBug makes a function follow a nil pointer. That reaches Go as a signal,
// for which Envoy has a handler of its own.
type plantedBug struct {
	file, function string
	// condition is Go code, in terms of the function's parameters.
	condition string
}

// buildModuleWith returns the folder of a module that has some bugs, each in another file.
func buildModuleWith(t *testing.T, bugs ...plantedBug) string {
	replaced := map[string]string{}
	for _, bug := range bugs {
		path := filepath.Join(testenv.Root(t), bug.file)
		before, after, found := strings.Cut(testenv.ReadFile(t, bug.file), bug.function)
		equal(t, bug.file+" has "+bug.function, found, true)
		after = strings.Replace(after, "{\n", fmt.Sprintf("{\nif %s { *(*int)(nil) = 0 }\n", bug.condition), 1)
		replaced[path] = testenv.WriteFile(t, "bug.go", before+bug.function+after)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	noError(t, err)
	folder := t.TempDir()
	testenv.Output(t, exec.Command("go", "build", "-C", testenv.Root(t), "-buildmode=c-shared",
		"-overlay", testenv.WriteFile(t, "overlay.json", string(overlay)),
		"-o", filepath.Join(folder, "libplangate.so"), "./cmd/libplangate"))
	return folder
}

func TestExtraPanicsLeaveEnvoyUp(t *testing.T) {
	folder := buildModuleWith(t,
		plantedBug{"gate/decide.go", "func (g *Gate) Decide(", `request.Target == "/bug/decision"`},
		plantedBug{"store/redisstore/request.go", "func (r *request) add(", "len(c.txn.Charges) > 0 && c.txn.Charges[0].Cost == 7"},
		// This one runs on a thread of Envoy's.
		plantedBug{"gate/follow.go", "func (f *Follower) ReadHeaders(", "status == 418"})
	policy := anonymous("{limits: 1000000/h, concurrent: 1, lease: 1h}") + `rules:
  - {name: dear, match: {path: /bug/store}, plan_cost: 7}
  - {name: tokens, limits: 1000000/h, charge: {response_json: tokens, reserve: 1}}`
	s := start(t, setup{
		policy: policy, door: "module", store: testenv.StartRedis(t).URL(),
		moduleVariables: []string{"ENVOY_DYNAMIC_MODULES_SEARCH_PATH=" + folder},
	})

	// The log leaves out repeats, so each bug is met until its stack is there.
	meet := func(function string, request func()) {
		testenv.Eventually(t, "the log has "+function, func() bool {
			request()
			s.until("/", hasStatus(200))
			return strings.Contains(s.proxy.Output(), function)
		})
	}
	meet("(*Gate).Decide", func() { s.expect("/bug/decision", 503) })
	meet("(*request).add", func() { s.expect("/bug/store", 503) })
	meet("(*Follower).ReadHeaders", func() { s.answering(418).until("/", hasStatus(418)) })
	equal(t, "exit status", s.proxy.Stop(), 0)
}
