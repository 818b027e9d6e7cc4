package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestReplayingEnvoysOwnLogPredictsTheRefusals(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "access.log")
	withAccessLog := func(config string) string {
		logger := `{name: log, typed_config: {"@type": type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog, path: ` + log + `}}`
		return regexp.MustCompile(`( +)stat_prefix: .*\n`).ReplaceAllString(config, "${0}${1}access_log: ["+logger+"]\n")
	}
	policy := anonymous("{limits: 5/h}") + `
identity: {trusted_hops: 1}
rules: {name: failures, match: {path: /login}, limits: 2/h, charge: {status: 401}}`
	s := start(t, setup{policy: policy, door: "extauthz", editEnvoy: withAccessLog})
	s.forwardedFor("192.0.2.1").expect("/", 200, 200, 200, 200, 200, 429, 429)
	s.forwardedFor("192.0.2.2").answering(401).expect("/login", 401, 401, 429)
	s.proxy.Stop()
	lines, err := os.ReadFile(log)
	noError(t, err)
	equal(t, "logged lines", strings.Count(string(lines), "\n"), 10)

	var report struct{ Admitted, Refused int }
	noError(t, json.Unmarshal([]byte(testenv.Output(t, testenv.Command(t, "replay", "--json", "--policy", s.policyFile, log))), &report))
	equal(t, "admitted and refused", [2]int{report.Admitted, report.Refused}, [2]int{7, 3})

	stricter := testenv.WriteFile(t, "stricter.yaml", strings.Replace(policy, "5/h", "4/h", 1))
	text := testenv.Output(t, testenv.Command(t, "replay", "--policy", s.policyFile, "--policy", stricter, log))
	contains(t, text, "admits 7 and refuses 3", "failures/hour", "192.0.2.2", "newly refused: 1; newly admitted: 0")
}
