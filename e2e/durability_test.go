package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestReplicasRestoreKeysAfterACrashAndAFlush(t *testing.T) {
	onRedis(t, setup{policy: tiers, serve: withAdminAPI}, func(t *testing.T, s *stack) {
		leaked := s.makeKey("keys create --plan pro --account acme")
		s.redisServer.Do(t, "save")
		s.operate("keys revoke " + leaked.ID)
		newcomer := s.makeKey("keys create --plan basic --account globex")

		crash := func() {
			s.redisServer.Kill()
			s.redisServer.Restart(t)
		}
		flush := func() { s.redisServer.Do(t, "flushall") }
		for _, lose := range []func(){crash, flush} {
			said := strings.Count(s.logs(), "went back in time")
			lose()
			testenv.Eventually(t, "a replica says that it restored the keys", func() bool {
				return strings.Count(s.logs(), "went back in time") > said
			})
			s.key(leaked.Key).steadily(hasStatus(401))
			s.key(newcomer.Key).steadily(onPlan("basic"))
		}

		for _, replica := range s.replicas {
			replica.Kill()
			replica.Restart(t)
		}
		s.key(leaked.Key).steadily(hasStatus(401))
		s.key(newcomer.Key).steadily(onPlan("basic"))
	})
}

// commandsRun counts the commands that a Redis has run, those within scripts too.
func commandsRun(t *testing.T, server *testenv.Redis, names string) (total int) {
	stats := server.Client.Info(t.Context(), "commandstats").Val()
	for _, match := range regexp.MustCompile(`cmdstat_(?:`+names+`):calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		calls, _ := strconv.Atoi(match[1])
		total += calls
	}
	return total
}

func TestGuessedKeysCostRedisFewReads(t *testing.T) {
	onRedis(t, setup{policy: "plans: {pro: {limits: 9000/h}}", serve: withAdminAPI}, func(t *testing.T, s *stack) {
		customer := s.makeKey("keys create --plan pro --account acme")
		s.redisServer.Do(t, "config", "resetstat")
		const guesses = 2000
		for i := range guesses {
			s.key(fmt.Sprintf("pgk_%026d", i)).expect("/", 401)
		}
		// The reads that are allowed grow with the time taken, as the polls do. Each poll of
		// the log allows two, and the admin tokens are polled less often than the log.
		between(t, "reads", commandsRun(t, s.redisServer, "hmget"), 1, 110+3*commandsRun(t, s.redisServer, "lrange"))
		s.key(customer.Key).expect("/", 200, 200)
		s.key(s.makeKey("keys create --plan pro --account globex").Key).expect("/", 200, 200)
	})
}
