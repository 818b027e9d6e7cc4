//go:build extra

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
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

// meetBug repeats a request until a function's stack is in the log, which leaves out
// repeats. After each, Envoy must still serve.
func (s *stack) meetBug(function string, request func()) {
	testenv.Eventually(s.t, "the log has "+function, func() bool {
		request()
		s.until("/", hasStatus(200))
		return strings.Contains(s.proxy.Output(), function)
	})
}

func TestExtraPanicsLeaveEnvoyUp(t *testing.T) {
	folder := buildModuleWith(t,
		plantedBug{"gate/decide.go", "func (g *Gate) Decide(", `request.Target == "/bug/decision"`},
		plantedBug{"store/redisstore/request.go", "func (r *request) add(", "len(c.txn.Charges) > 0 && c.txn.Charges[0].Cost == 7"},
		// This one runs on a thread of Envoy's.
		plantedBug{"gate/settle/follow.go", "func (f *Follower) ReadHeaders(", "status == 418"})
	policy := anonymous("{limits: 1000000/h, concurrent: 1, lease: 1h}") + `rules:
  - {name: dear, match: {path: /bug/store}, plan_cost: 7}
  - {name: tokens, limits: 1000000/h, charge: {response_json: tokens, reserve: 1}}`
	s := start(t, setup{
		policy: policy, door: "module", store: testenv.StartRedis(t).URL(),
		moduleVariables: []string{"ENVOY_DYNAMIC_MODULES_SEARCH_PATH=" + folder},
	})
	s.replicas[0].MayPanic = true
	s.meetBug("(*Gate).Decide", func() { s.expect("/bug/decision", 503) })
	s.meetBug("(*request).add", func() { s.expect("/bug/store", 503) })
	s.meetBug("(*Follower).ReadHeaders", func() { s.answering(418).until("/", hasStatus(418)) })
	equal(t, "exit status", s.proxy.Stop(), 0)
}

func TestExtraPanicsInTheBackgroundLeaveEnvoyUp(t *testing.T) {
	folder := buildModuleWith(t,
		plantedBug{"plans/load.go", "func Parse(", `string(data) == "bug"`},
		plantedBug{"gate/bookkeeper/takeover.go", "func (k *Keeper) takeOver(", "true"},
		plantedBug{"keys/notes.go", "func (d *Directory) shareAnswer(", "true"},
		plantedBug{"gate/settle/lease.go", "func (l *lease) renew(", "true"},
		plantedBug{"gate/notify/notify.go", "func (s *Sender) attempt(", "true"},
		plantedBug{"store/redisstore/scan.go", "func (x *index) scanInTurn(", "true"},
		plantedBug{"cmd/internal/audit/audit.go", "func (t *Trail) saveUnsaved(", "true"},
		plantedBug{"cmd/internal/server/observe.go", "func (o *observers) post(", "true"})
	policy := fmt.Sprintf(`anonymous: free
plans: {free: {limits: 1000000/h, concurrent: 9}, pro: {limits: 2/day}}
keys: {lookup: {%s}}
notify: {url: %q, secret: %q}`, startBilling(t, "pro").settings(), startWebhookReceiver(t, 200).url, webhookSecret)
	s := start(t, setup{
		policy: policy, door: "module", store: testenv.StartRedis(t).URL(), serve: withAdminAPI,
		moduleVariables: []string{"ENVOY_DYNAMIC_MODULES_SEARCH_PATH=" + folder},
	})
	s.replicas[0].MayPanic = true

	s.key("good-1").expect("/", 200, 200, 429)
	s.beginStream(t.Context(), "data: 1")
	replaceFile(t, s.policyFile, "bug")
	for _, function := range []string{
		"plans.Parse", "(*Keeper).takeOver", ".shareAnswer", "(*lease).renew", "(*Sender).attempt", ".scanInTurn", ".saveUnsaved", "(*observers).post",
	} {
		s.meetBug(function, func() {})
	}
	awaitSeries(t, s.replicas[0], `plangate_reload_failing{source="policy"}`, 1)
	replaceFile(t, s.policyFile, policy)
	awaitSeries(t, s.replicas[0], `plangate_reloads_total{result="ok",source="policy"}`, 1)

	s.api.release()
	equal(t, "exit status", s.proxy.Stop(), 0)

	// At the start, a panic fails Envoy's config as a bad setting does.
	config := moduleConfig(t, s.policyFile)
	replaceFile(t, s.policyFile, "bug")
	for _, mode := range []string{"validate", "serve"} {
		envoy := testenv.EnvoyWithModule(t, config, "--mode", mode)
		envoy.Env = append(envoy.Env, s.moduleVariables...)
		contains(t, rejection(t, envoy), "plans.Parse")
	}
}
