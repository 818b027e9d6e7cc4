package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// onEachDurableStore runs a test with two replicas on each store that keeps accounts and credit.
func onEachDurableStore(t *testing.T, policy string, test func(*testing.T, *stack)) {
	t.Parallel()
	for name, choose := range map[string]func(*testing.T) (door, url string){
		"redis":   func(*testing.T) (string, string) { return "extauthz", "" },
		"cluster": func(t *testing.T) (string, string) { return "ratelimit", testenv.StartCluster(t).URL() },
		"sqlite":  func(t *testing.T) (string, string) { return "extauthz", sqliteStore(t) },
	} {
		t.Run(name, func(t *testing.T) {
			door, url := choose(t)
			test(t, start(t, setup{policy: policy, door: door, redis: true, store: url, serve: withAdminAPI}))
		})
	}
}

// callAdmin calls one replica's admin API with a token. With no body it is a GET.
func callAdmin(t *testing.T, replica *testenv.Plangate, token, path, body string) (status int, answer string) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+replica.Admin+path, strings.NewReader(body))
	noError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	noError(t, err)
	defer response.Body.Close()
	var text json.RawMessage
	noError(t, json.NewDecoder(response.Body).Decode(&text))
	return response.StatusCode, string(text)
}

// awaitOnEachReplica waits until every replica's answer to a GET has some text.
func (s *stack) awaitOnEachReplica(path, text string) {
	s.t.Helper()
	for _, replica := range s.replicas {
		testenv.Eventually(s.t, path+" has "+text, func() bool {
			_, answer := callAdmin(s.t, replica, operatorToken, path, "")
			return strings.Contains(answer, text)
		})
	}
}

// operateWithWarnings returns all that a command prints.
func (s *stack) operateWithWarnings(line string) string {
	s.t.Helper()
	output, err := s.adminCommand(line).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

func TestAnAccountsRecordReachesKeysOfEverySource(t *testing.T) {
	source := startBilling(t, "basic")
	policy := `
plans: {basic: {limits: 5000/month}, pro: {limits: 9000/month}}
keys:
  static:
    - {key: static, plan: basic, account: acme}
    - {key: capped, plan: basic, account: acme, limits: 7000/month}
  lookup: {` + source.settings() + "}"
	onEachDurableStore(t, policy, func(t *testing.T, s *stack) {
		managed := s.makeKey("keys create --plan basic --account acme")
		all := []string{"static", managed.Key, "good-1"}
		for _, key := range all {
			s.key(key).expect("/", 200)
		}
		expectLimit := func(limit int) {
			t.Helper()
			for _, key := range all {
				s.key(key).steadily(func(r reply) bool { return r.number("x-ratelimit-limit") == limit })
			}
		}

		contains(t, s.operateWithWarnings("accounts set acme --plan pro"), "plan       pro", "its own limits hold it below", "is 7000, not 9000")
		s.awaitOnEachReplica("/v1/usage?account=acme", `"limit":9000,"used":3`)
		expectLimit(9000)

		s.operate("accounts set acme --limits 20000/month --until 2099-01-01")
		expectLimit(20000)
		s.operate("accounts set acme --until " + time.Now().Add(5*time.Second).UTC().Format(time.RFC3339))
		expectLimit(9000)

		s.operate("accounts suspend acme --reason Invoice-7-is-overdue.")
		for _, key := range all {
			contains(t, s.key(key).steadily(hasStatus(402)).body, "Invoice-7-is-overdue.")
		}
		contains(t, s.operate("accounts list"), "acme", "suspended: Invoice-7-is-overdue.")
		s.awaitOnEachReplica("/v1/accounts/show?account=acme", `"reason":"suspended"`)
		contains(t, s.operate("accounts show acme"), "static", "managed", "lookup", managed.ID, "7000 per month", "LAST REFUSED")
		s.operate("accounts resume acme")
		expectLimit(9000)
	})
}

const teams = `
plans: {team: {limits: 100/month}}
keys: {static: [{key: a, plan: team, account: team-a}, {key: b, plan: team, account: team-b}]}
`

func TestAParentsLimitHoldsForItsTeamsTogether(t *testing.T) {
	onEachDurableStore(t, teams, func(t *testing.T, s *stack) {
		s.operate("accounts set org --limits 30/month")
		for _, team := range []string{"team-a", "team-b"} {
			s.operate("accounts set " + team + " --parent org")
			s.awaitOnEachReplica("/v1/usage?account="+team, `"parent":"org"`)
		}
		contains(t, s.operateInVain("accounts set org --parent team-a"), "circle")

		var ofA, ofB tally
		var bursts sync.WaitGroup
		bursts.Go(func() { ofA = s.key("a").burst("/", 100) })
		bursts.Go(func() { ofB = s.key("b").burst("/", 100) })
		bursts.Wait()
		equal(t, "admitted", ofA[200]+ofB[200], 30)
		equal(t, "refused", ofA[429]+ofB[429], 170)
		s.awaitOnEachReplica("/v1/usage?account=team-a", fmt.Sprintf(`"limit":100,"used":%d,`, ofA[200]))
		s.awaitOnEachReplica("/v1/usage?account=team-b", fmt.Sprintf(`"limit":100,"used":%d,`, ofB[200]))

		s.operate("accounts set other --limits 500/month")
		s.operate("accounts set team-a --parent other")
		s.awaitOnEachReplica("/v1/usage?account=team-a", `"parent":"other"`)
		equal(t, "remaining after the move", s.key("a").expect("/", 200).remaining(), 100-ofA[200]-1)
		s.key("b").expect("/", 429)
		contains(t, s.operate("accounts list --near 100%"), "org", "team-b")
		lacks(t, s.operate("accounts list --near 100%"), "team-a", "other")
	})
}

func TestUsageShowsSlotsAndResetFreesThem(t *testing.T) {
	onRedis(t, setup{policy: keyed("{limits: 100/h, concurrent: 2}"), serve: withAdminAPI}, func(t *testing.T, s *stack) {
		reached, finish := s.overlap(s.key("k"), "/", 3)
		defer finish()
		equal(t, "requests in flight", reached, 2)
		contains(t, s.operate("usage --account acme"), "pro/concurrent  2       2")
		s.operate("reset --account acme")
		s.key("k").until("/", hasStatus(200))
	})
}

func TestNamedTokensAreRevokedOnEveryReplicaForGood(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: teams, door: "extauthz", redis: true, serve: withAdminAPI})
	var made struct{ Token string }
	noError(t, json.Unmarshal([]byte(s.operate("tokens create --name desk --role support --json")), &made))
	other := s.replicas[1]
	status, _ := callAdmin(t, other, made.Token, "/v1/bans", `{"account": "team-a", "for": "2h"}`)
	equal(t, "a ban by support", status, 200)
	contains(t, s.operateWithWarnings("bans add --account team-a --for 1min"), "A longer ban")
	between(t, "retry-after", s.key("a").expect("/", 403).number("retry-after"), 7000, 7200)
	contains(t, s.operate("explain --live --key a GET /"), "refused with 403")
	contains(t, s.operateInVain("keys create --plan team --account x --admin-token "+made.Token), "needs the role admin")

	s.redisServer.Do(t, "save")
	s.operate("tokens revoke desk")
	isRefused := func() bool {
		status, _ := callAdmin(t, other, made.Token, "/v1/whoami", "")
		return status == http.StatusUnauthorized
	}
	testenv.Eventually(t, "the other replica refuses the token", isRefused)
	trail := s.operate("audit")
	contains(t, trail, "create token", "revoke token", "desk  ban")
	lacks(t, trail+s.logs()+s.operate("tokens list --json"), made.Token, operatorToken, "sha256")

	s.redisServer.Kill()
	s.redisServer.Restart(t)
	other.Kill()
	other.Restart(t)
	equal(t, "refused after a rollback and a restart", isRefused(), true)
}

func TestReloadsAreAuditedAndARejectedOneIsShown(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: teams, door: "extauthz", store: sqliteStore(t), serve: withAdminAPI})
	rewrite := func(policy string) {
		noError(t, os.WriteFile(s.policyFile, []byte(policy), 0o600))
		s.replicas[0].Signal(syscall.SIGHUP)
	}
	rewrite(strings.Replace(teams, "limits:", "limts:", 1))
	s.awaitOnEachReplica("/v1/policy", `policy.yaml:2: unknown field`)

	rewrite(strings.NewReplacer("100/month", "200/month", "key: b,", "key: new-s3cret,").Replace(teams))
	s.awaitOnEachReplica("/v1/audit", "reload policy")
	trail := s.operate("audit")
	contains(t, trail, "plans.team", "100 per month", "200 per month", "team-b")
	lacks(t, trail, "new-s3cret", "team-a")
	_, policy := callAdmin(t, s.replicas[0], operatorToken, "/v1/policy", "")
	lacks(t, policy, "rejected")

	managed := s.makeKey("keys create --plan team --account acme")
	contains(t, s.operate("explain --key "+managed.Key+" GET /"), "account acme", "passes")
}
