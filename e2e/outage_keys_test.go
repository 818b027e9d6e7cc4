package e2e

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// operate runs an admin command, and returns the id and key that it prints, if any.
func operate(t *testing.T, p *testenv.Plangate, args ...string) (printed struct{ ID, Key string }) {
	t.Helper()
	cmd := testenv.Command(t, append(args, "--admin-url", "http://"+p.Admin)...)
	cmd.Env = append(cmd.Env, "PLANGATE_ADMIN_TOKEN="+operatorToken)
	_ = json.Unmarshal([]byte(testenv.Output(t, cmd)), &printed)
	return printed
}

func TestNoModeAdmitsAManagedKeyThatCannotBeVerified(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"allow", "local"} {
		t.Run(mode, func(t *testing.T) {
			policy := meteredPolicy("anonymous: big", "on_store_error: "+mode)
			s := start(t, setup{policy: policy, door: "extauthz", redis: true, books: postgresBooks, serve: withAdminAPI})
			unseen := operate(t, s.replicas[0], "keys", "create", "--plan", "big", "--account", "acme", "--json").Key
			s.postgres.Stop()
			s.redisServer.Signal(syscall.SIGSTOP)
			s.key(unseen).expect("/", 503, 503)
			s.expect("/", 200)
			s.postgres.Restart(t)
			equal(t, "account", s.key(unseen).until("/", hasStatus(200)).seen().Headers["x-plangate-account"], "acme")
		})
	}
}

func TestTheDocumentedACLAllowsAllWorkOnACluster(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartCluster(t)
	for _, node := range nodes {
		addUser(t, node, "secret")
	}
	s := start(t, setup{policy: meteredPolicy(), door: "ratelimit", store: "redis+cluster://plangate:secret@" + nodes[0].Address, serve: withAdminAPI})
	p := s.replicas[0]
	made := operate(t, p, "keys", "create", "--plan", "big", "--account", "acme", "--json")
	c := s.key(made.Key)
	nodes.Move(t, recordOf("acme"), func() { c.expect("/", 200) })
	operate(t, p, "bans", "add", "--account", "acme", "--for", "1h")
	c.expect("/", 403)
	for _, args := range [][]string{
		{"bans", "list"}, {"bans", "lift", "--account", "acme"}, {"usage", "--account", "acme"}, {"reset", "--account", "acme"},
		{"keys", "list"}, {"keys", "set-plan", made.ID, "small"}, {"keys", "rotate", made.ID}, {"keys", "revoke", made.ID},
	} {
		operate(t, p, args...)
	}
	c.until("/", hasStatus(401))
	testenv.Eventually(t, "the replica posts its activity", func() bool {
		return nodes[nodes.Owner(t, "t:activity")].Client.Exists(t.Context(), "t:activity").Val() == 1
	})
	for _, node := range nodes {
		for _, entry := range node.Client.ACLLog(t.Context(), 10).Val() {
			t.Errorf("Redis denied %s", entry.Object)
		}
	}
}
