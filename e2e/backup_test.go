package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const backupPolicy = `
usage_history: 30d
plans:
  pro: {limits: 5/h}
  prepaid: {limits: {rate: 1/month, beyond: credit}}
`

func TestABackupMovesABusinessFromSQLiteToRedis(t *testing.T) {
	t.Parallel()
	old := start(t, setup{policy: backupPolicy, door: "extauthz", store: sqliteStore(t), serve: withAdminAPI})
	pro := old.makeKey("keys create --plan pro --account acme").Key
	prepaid := old.makeKey(`keys create --plan pro --account globex --cap 9/h --allow {"methods":"GET"}`).Key
	revoked := old.makeKey("keys create --plan pro --account acme")
	old.operate("keys revoke " + revoked.ID)
	old.operate("accounts set globex --plan prepaid")
	old.operate("credit add --account globex --amount 3 --id pay-1")
	old.operate("bans add --address 192.0.2.7 --for 2h")
	old.operate("tokens create --name desk --role support")
	old.key(pro).expect("/", 200, 200, 200)
	old.key(prepaid).expect("/", 200, 200)
	file := filepath.Join(t.TempDir(), "plangate.backup")
	contains(t, old.operate("backup "+file), "rows of the books", "may lack what changed")
	info, err := os.Stat(file)
	noError(t, err)
	equal(t, "the file's mode", info.Mode(), 0o600)

	moved := start(t, setup{policy: backupPolicy, door: "extauthz", redis: true, books: postgresBooks, serve: withAdminAPI})
	content, err := os.ReadFile(file)
	noError(t, err)
	cut := testenv.WriteFile(t, "cut.backup", string(content[:len(content)-9]))
	contains(t, moved.operateInVain("restore "+cut), "cut short", "nothing was changed")
	contains(t, moved.operateInVain("restore "+moved.policyFile), "not a file that plangate backup wrote")
	lacks(t, moved.operate("keys list"), "acme")

	contains(t, moved.operate("restore "+file), "Restored")
	for _, command := range []string{"keys list", "bans list", "tokens list", "credit show --account globex", "audit --account globex"} {
		want := old.operate(command + " --json")
		testenv.Eventually(t, command+" is as it was", func() bool { return moved.operate(command+" --json") == want })
	}
	testenv.Eventually(t, "the store has the balances", func() bool { return moved.adminCommand("books check").Run() == nil })
	lacks(t, moved.operate("backup "+file+".again --json"), "unreadable")
	everyDay := "usage --from 2020-01-01 --to 2099-01-01 --detail"
	equal(t, "the daily usage", moved.operate(everyDay), old.operate(everyDay))
	moved.operate("credit add --account globex --amount 3 --id pay-1")
	moved.key(revoked.Key).steadily(hasStatus(401))
	moved.key(pro).expect("/", 200, 200, 429)
	moved.key(prepaid).expect("/", 200, 200, 402)
	contains(t, moved.operate("accounts show globex"), "key-cap/hour", `{"methods":"GET"}`)
	contains(t, moved.operateInVain("restore "+file), "already has keys")
}

func TestAFailedBackupLeavesTheEarlierOne(t *testing.T) {
	t.Parallel()
	s := &stack{replicas: []*testenv.Plangate{{Admin: testenv.Loopback(testenv.FreePort())}}}
	s.t = t
	file := testenv.WriteFile(t, "plangate.backup", "yesterday's")
	contains(t, s.operateInVain("backup "+file), "cannot reach the admin API")
	content, err := os.ReadFile(file)
	noError(t, err)
	equal(t, "the file", string(content), "yesterday's")
	left, _ := filepath.Glob(file + "*")
	equal(t, "files", len(left), 1)
}
