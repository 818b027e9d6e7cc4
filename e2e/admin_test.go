package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const operatorToken = "operator-s3cret"

var withAdminAPI = []string{"--admin-token", operatorToken}

func (s *stack) adminCommand(line string) *exec.Cmd {
	cmd := testenv.Command(s.t, strings.Fields(line)...)
	cmd.Env = append(cmd.Env, "PLANGATE_ADMIN_TOKEN="+operatorToken, "PLANGATE_ADMIN_URL=http://"+s.replicas[0].Admin)
	return cmd
}

// operate runs an admin command against the first replica.
func (s *stack) operate(line string) string { return testenv.Output(s.t, s.adminCommand(line)) }

// operateInVain runs one that must fail, and returns its message.
func (s *stack) operateInVain(line string) string {
	s.t.Helper()
	cmd := s.adminCommand(line)
	output, _ := cmd.CombinedOutput()
	equal(s.t, line+": exit status", cmd.ProcessState.ExitCode(), 1)
	return string(output)
}

type madeKey struct{ ID, Key string }

func (s *stack) makeKey(line string) (made madeKey) {
	noError(s.t, json.Unmarshal([]byte(s.operate(line+" --json")), &made))
	return made
}

// steadily waits until enough replies in a row are as wanted to have met both replicas.
func (c client) steadily(wanted func(reply) bool) (last reply) {
	c.t.Helper()
	inRow := 0
	return c.until("/", func(r reply) bool {
		inRow++
		if !wanted(r) {
			inRow = 0
		}
		return inRow == 6
	})
}

func onPlan(plan string) func(reply) bool {
	return func(r reply) bool { return r.seen().Headers["x-plangate-plan"] == plan }
}

const tiers = "anonymous: free\nplans: {free: {limits: 1000/h}, basic: {limits: [1000/h, 5000/month]}, pro: {limits: 9000/h}}\n"

func sqliteStore(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "plangate.db") }

func TestAManagedKeysLife(t *testing.T) {
	t.Parallel()
	for door, url := range map[string]string{"extauthz": "", "ratelimit": sqliteStore(t)} {
		t.Run(door, func(t *testing.T) {
			s := start(t, setup{policy: tiers, door: door, redis: true, store: url, serve: withAdminAPI})
			first := s.makeKey("keys create --plan BASIC --account acme --name ci --limits 2000/h --renews 2027-01-31")
			equal(t, "the key's form", strings.HasPrefix(first.Key, "pgk_") && len(first.Key) == 30, true)
			r := s.key(first.Key).expect("/", 200, 200, 200)
			equal(t, "key id", r.seen().Headers["x-plangate-key-id"], first.ID)
			equal(t, "remaining", r.remaining(), 1997)

			second := s.makeKey("keys rotate " + first.ID + " --grace 1h")
			equal(t, "remaining after rotation", s.key(second.Key).expect("/", 200).remaining(), 1996)
			s.key(first.Key).expect("/", 200)
			contains(t, s.operate("usage --account acme"), "on plan basic", "2000 per hour", "1995", "4995")

			s.operate("keys set-plan " + second.ID + " pro")
			s.key(second.Key).steadily(onPlan("pro"))
			s.operate("keys edit " + second.ID + " --limits 7/s,3000/h --expires 2099-01-01")
			contains(t, s.operate("usage --account acme"), "3000 per hour", "7 per second")
			s.operate("keys edit " + second.ID + " --limits=")
			contains(t, s.operate("usage --account acme")+s.operate("keys list"), "9000 per hour", "2099-01-01")
			s.operate("keys revoke " + first.ID)
			contains(t, s.key(first.Key).steadily(hasStatus(401)).body, "revoked")
			third := s.makeKey("keys rotate " + second.ID + " --grace 0")
			contains(t, s.key(second.Key).steadily(hasStatus(401)).body, "expired")

			list := s.operate("keys list --account acme")
			contains(t, list, "revoked", "expired", "active", third.ID)
			contains(t, s.operateInVain("keys set-plan "+third.ID+" gold"), `unknown plan "gold"`)
			contains(t, s.logs(), "create key", "rotate key", "set plan", "revoke key")
			lacks(t, list+s.logs()+s.operate("keys export"), first.Key, second.Key, third.Key, operatorToken)
		})
	}
}

func TestARevocationReachesAReplicaThatWasCutOff(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: tiers, door: "extauthz", redis: true, serve: withAdminAPI})
	made := s.makeKey("keys create --plan pro --account acme")
	s.key(made.Key).steadily(onPlan("pro"))
	s.replicas[1].Signal(syscall.SIGSTOP)
	noError(t, s.redisServer.Client.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
	s.operate("keys revoke " + made.ID)
	s.replicas[0].Kill()
	s.replicas[1].Signal(syscall.SIGCONT)
	s.key(made.Key).steadily(hasStatus(401))
}

func TestKeysThatWouldBeLostAreRefused(t *testing.T) {
	t.Parallel()
	const create = "keys create --plan pro --account acme"
	contains(t, start(t, setup{policy: tiers, door: "extauthz", serve: withAdminAPI}).operateInVain(create), "in memory", "--books")
	bare := setup{policy: tiers, door: "extauthz", store: testenv.StartRedis(t).URL(), books: noBooks, serve: withAdminAPI}
	contains(t, start(t, bare).operateInVain(create), "no books", "--books")
	contains(t, start(t, setup{policy: tiers, door: "extauthz"}).operateInVain(create), "no admin API")
}

func TestSQLiteSurvivesAKill(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: tiers, door: "extauthz", store: sqliteStore(t), serve: withAdminAPI})
	s.operate("bans add --address 127.0.0.9 --for 1h")
	for i := range 3 {
		made := s.makeKey(fmt.Sprint("keys create --plan pro --account acme --name ", i))
		s.replicas[0].Kill()
		s.replicas[0].Restart(t)
		equal(t, "remaining", s.key(made.Key).until("/", hasStatus(200)).remaining(), 8999-i)
	}
	lacks(t, s.from("127.0.0.9").expect("/", 403).body, "too often")
}

func TestKeysMoveBetweenStores(t *testing.T) {
	t.Parallel()
	from := start(t, setup{policy: tiers, door: "extauthz", redis: true, serve: withAdminAPI})
	sheet := "\ufeffCustomers;;;\r\n\r\nKey;Plan;Account;Expires\r\nlegacy-0;PRO;=cmd();2099/1/31\r\n"
	for i := 1; i < 1500; i++ {
		sheet += fmt.Sprintf("legacy-%d; basic ;customer %d;\r\n", i, i%3)
	}
	problems := from.operateInVain("keys import " + testenv.WriteFile(t, "bad.csv", sheet+"legacy-x;gold;a;\r\nlegacy-1;pro;a;\r\nlegacy-y;pro;a;01/02/2099\r\n"+
		"pro;legacy-9z;a;\r\n#N/A;pro;a;\r\nlegacy-n;pro;NULL;\r\nlegacy-r;pro;1.23457E+15;\r\n"))
	contains(t, problems, `bad.csv:1504: unknown plan "gold"`, "bad.csv:1505: this key is also on line 5", "bad.csv:1506: expires",
		`bad.csv:1507: unknown plan "…"`, "bad.csv:1508: the key or the account stands for", "bad.csv:1509: the key or", "bad.csv:1510: a spreadsheet has rounded")
	contains(t, from.operateInVain("keys import "+testenv.WriteFile(t, "other.csv", "API Key,Account,Plan,Email\n")), `"api key", "email"`)
	lacks(t, problems, "legacy-")
	contains(t, from.operateInVain("keys import "+testenv.WriteFile(t, "array.json", `[{"key": "legacy-1", "plan": "pro"}]`)), "JSON array")
	equal(t, "keys after a bad file", from.operate("keys export"), "")

	contains(t, from.operate("keys import "+testenv.WriteFile(t, "good.csv", sheet)), "Added 1500 keys")
	from.operate("keys revoke " + from.key("legacy-7").steadily(onPlan("basic")).seen().Headers["x-plangate-key-id"])
	narrow := from.makeKey(`keys create --plan pro --account web --cap 2/h,9/day --allow {"paths":["/a","/b"]}`)
	narrow = from.makeKey("keys rotate " + narrow.ID)
	to := start(t, setup{policy: tiers, door: "extauthz", store: sqliteStore(t), serve: withAdminAPI})
	table, lines := filepath.Join(t.TempDir(), "keys.csv"), filepath.Join(t.TempDir(), "keys.jsonl")
	from.operate("keys export " + table)
	from.operate("keys export " + lines)
	contains(t, to.operateInVain("keys export "+table), "so it is kept")
	written, _ := os.ReadFile(table)
	contains(t, string(written), ",'=cmd(),")
	contains(t, to.operate("keys import "+table), "Added 1502 keys")
	contains(t, to.operate("keys import "+lines), "Added 0 keys; 1502 were already there")
	equal(t, "account", to.key("legacy-0").expect("/", 200).seen().Headers["x-plangate-account"], "=cmd()")
	to.key("legacy-7").expect("/", 401)
	equal(t, "lines listed", strings.Count(to.operate("keys list"), "\n"), 1503)
	to.key(narrow.Key).expect("/c", 403)
	to.key(narrow.Key).expect("/a", 200, 200, 429)
}

func TestUsageAndBilling(t *testing.T) {
	policy := `
usage_path: /v1/usage
usage_history: 90d
never_limit: "account:staff"
plans: {pro: {limits: 300/h, charge: {status: "!5xx"}}}
keys: {static: [{key: k, plan: pro, account: acme}, {key: s, plan: pro, account: staff}]}
rules: {name: export, match: {path: /export}, plan_cost: 3, limits: 500/h}
`
	onRedis(t, setup{policy: policy, serve: withAdminAPI}, func(t *testing.T, s *stack) {
		s.key("k").answering(500).expect("/", 500)
		s.key("k").until("/v1/usage", func(r reply) bool { return strings.Contains(r.body, `"limit":300,"used":0`) })
		s.key("k").expectBurst("/export", tally{200: 100, 429: 50})
		s.key("s").expectBurst("/", tally{200: 400})

		calls := s.api.calls.Load()
		r := s.key("k").expect("/v1/usage", 200, 200)
		contains(t, r.body, `"account":"acme"`, `"used":300,"remaining":0`, `"name":"export/hour"`, `"used":100,`)
		equal(t, "content type", r.header.Get("content-type"), "application/json")
		s.expect("/v1/usage", 401)
		equal(t, "calls to the API", s.api.calls.Load(), calls)

		s.operate("reset --account acme")
		s.key("k").until("/", hasStatus(200))
		var days []struct {
			Account string
			Cost    int
		}
		yesterday := time.Now().AddDate(0, 0, -1).Format(time.DateOnly)
		noError(t, json.Unmarshal([]byte(s.operate("usage --json --from "+yesterday)), &days))
		totals := map[string]int{}
		for _, day := range days {
			totals[day.Account] += day.Cost
		}
		equal(t, "totals", fmt.Sprint(totals), "map[acme:301 staff:400]")
		equal(t, "an earlier range", s.operate("usage --from 2020-01-01 --to 2020-01-31"), "date,account,cost\n")
		warned, _ := s.adminCommand("usage --from 2020-01-01").CombinedOutput()
		contains(t, string(warned), "may be missing")
	})
}

func TestOperatorsBanAndLift(t *testing.T) {
	policy := keyed("{unlimited: true}") + "anonymous: pro\nrules: {name: login, match: {path: /login}, limits: 1/h, ban: {after: 1, within: 1h, for: 1h}}"
	everywhere(t, setup{policy: policy, serve: withAdminAPI}, func(t *testing.T, s *stack) {
		s.expect("/login", 200, 429, 403)
		s.operate("bans add --account acme --for 2h")
		between(t, "retry-after", s.key("k").expect("/", 403).number("retry-after"), 7100, 7200)
		contains(t, s.operate("bans list"), "127.0.0.1  login", "acme       every path", "1 offence against login/hour", "given by an operator")
		s.operate("bans lift --account acme")
		s.key("k").until("/", hasStatus(200))
		s.operate("reset --address 127.0.0.1")
		s.operate("bans lift --address 127.0.0.1")
		s.until("/login", hasStatus(200))
		equal(t, "bans", s.operate("bans list --json"), "[]\n")
	})
}
