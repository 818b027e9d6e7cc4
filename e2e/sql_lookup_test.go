package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const sqlPolicy = `
plans: {pro: {limits: 3/h}}
keys:
  lookup:
    sql:
      dsn: %q
      query: SELECT tier AS plan, customer AS account, expires FROM api_keys WHERE api_key = :key
`

func TestSQLLookup(t *testing.T) {
	t.Parallel()
	db := testenv.StartPostgres(t)
	onEveryDoor(t, setup{policy: fmt.Sprintf(sqlPolicy, db.URL)}, func(t *testing.T, s *stack) {
		db.Exec(t, `CREATE TABLE api_keys (api_key text PRIMARY KEY, tier text, customer int, expires date);
			INSERT INTO api_keys VALUES ('key-one', 'pro', 42, NULL), ('key-two', 'pro', 42, NULL),
				('key-old', 'pro', 43, '2020-01-01'), ('key-odd', 'gold', 44, NULL)`)
		// A busy machine may take longer to connect than a lookup may last.
		first := s.key("key-one").until("/", hasStatus(200))
		contains(t, first.body, "x-plangate-account", `"42"`)
		equal(t, "remaining", first.remaining(), 2)
		equal(t, "remaining for the account's other key", s.key("key-two").until("/", hasStatus(200)).remaining(), 1)
		contains(t, s.key("key-old").until("/", hasStatus(401)).body, "expired")
		s.key("' OR ''='").until("/", hasStatus(401))
		sqlAwaitFailure(s, "key-odd", "gold")

		db.Exec(t, "DROP TABLE api_keys")
		sqlAwaitFailure(s, "key-new", "does not exist")
		s.key("key-one").expect("/", 200, 429)
		lacks(t, s.replicas[0].Output(), "hunter2", "key-odd", "key-new")
	})
}

// sqlAwaitFailure repeats a request that gets 503 until the log, which is sampled, names the cause.
func sqlAwaitFailure(s *stack, key, cause string) {
	testenv.Eventually(s.t, "the log says "+cause, func() bool {
		s.key(key).expect("/", 503)
		return strings.Contains(s.replicas[0].Output(), cause)
	})
}
