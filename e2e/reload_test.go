package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	policyReloads = `plangate_reloads_total{result="ok",source="policy"}`
	policyErrors  = `plangate_reloads_total{result="error",source="policy"}`
	policyFailing = `plangate_reload_failing{source="policy"}`
)

func awaitSeries(t *testing.T, p *testenv.Plangate, series string, atLeast int) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(series, " reaches ", atLeast), func() bool { return seriesValue(p, series) >= atLeast })
}

func TestRestartsAndReloadsFailNoRequest(t *testing.T) {
	t.Parallel()
	policy := func(version int) string {
		return meteredPolicy(fmt.Sprintf("rules: [{name: version, match: {path: /version}, limits: %d/day}]", 1000+version))
	}
	s := start(t, setup{policy: policy(0), door: "extauthz", redis: true})
	other, _ := s.startEnvoy("ratelimit")
	loads := []*traffic{s.key("key-a").traffic("/", 3), other.key("key-a").traffic("/", 3)}
	for version := 1; version <= 100; version++ {
		replaceFile(t, s.policyFile, policy(version))
		for _, p := range s.replicas {
			before := seriesValue(p, policyReloads)
			p.Signal(syscall.SIGHUP)
			awaitSeries(t, p, policyReloads, before+1)
		}
	}
	equal(t, "limit", s.key("key-b").expect("/version", 200).number("x-ratelimit-limit"), 1100)
	for _, p := range s.replicas {
		p.Signal(syscall.SIGTERM)
		awaitLog(t, p, "draining")
		awaitReadyz(t, p, 503)
		testenv.Eventually(t, "the replica has ended", p.HasEnded)
		lacks(t, p.Output(), "new Envoy config", `"error"`)
		p.Kill()
		p.Restart(t)
		loads[0].await(50, 200)
	}
	equal(t, "charged", loads[0].expectAllAdmitted()+loads[1].expectAllAdmitted(), s.key("key-a").charged())
}

func TestABadPolicyLeavesTheOldOneInForce(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: meteredPolicy(), door: "ratelimit"})
	c, p := s.key("key-a"), s.replicas[0]
	load := c.traffic("/", 2)
	for i, change := range []func(){
		func() { replaceFile(t, s.policyFile, "") },
		func() { replaceFile(t, s.policyFile, meteredPolicy("anonymus: small")) },
		func() {
			replaceFile(t, s.policyFile, strings.Replace(meteredPolicy(), "namespace: t", "namespace: u", 1))
		},
		func() { noError(t, os.Remove(s.policyFile)) },
	} {
		change()
		awaitSeries(t, p, policyErrors, i+1)
		equal(t, "failing", seriesValue(p, policyFailing), 1)
	}
	contains(t, p.Output(), "cannot reload", "anonymus", "takes a restart", "there is no policy at")

	// The first half is a valid policy, which knows no key.
	file, err := os.Create(s.policyFile)
	noError(t, err)
	first, second, _ := strings.Cut(meteredPolicy("identity: {key_headers: [x-api-key, x-token]}"), "keys:")
	fmt.Fprint(file, first)
	time.Sleep(3 * time.Second)
	fmt.Fprint(file, "keys:"+second)
	admitted := load.expectAllAdmitted()
	noError(t, file.Close())
	awaitSeries(t, p, policyReloads, 1)
	equal(t, "failing", seriesValue(p, policyFailing), 0)
	contains(t, p.Output(), "needs a new Envoy config")
	s.client, _ = s.startEnvoy("ratelimit")
	equal(t, "charged", s.with("x-token", "key-a").charged(), admitted)
}

func TestAConfigMapSwapLoadsOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	swap := func(version, policy string) {
		noError(t, os.Mkdir(filepath.Join(dir, version), 0o700))
		noError(t, os.WriteFile(filepath.Join(dir, version, "policy.yaml"), []byte(policy), 0o600))
		noError(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		noError(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	swap("..1", meteredPolicy())
	noError(t, os.Symlink("..data/policy.yaml", filepath.Join(dir, "policy.yaml")))
	s := start(t, setup{policy: meteredPolicy(), door: "extauthz", serve: []string{"--policy", filepath.Join(dir, "policy.yaml")}})
	s.expect("/", 401)
	swap("..2", meteredPolicy("anonymous: small"))
	noError(t, os.RemoveAll(filepath.Join(dir, "..1")))
	s.until("/", hasStatus(200))
	time.Sleep(2 * time.Second)
	equal(t, "reloads", seriesValue(s.replicas[0], policyReloads), 1)
	equal(t, "errors", seriesValue(s.replicas[0], policyErrors), 0)
}
