package e2e

import (
	"syscall"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestAReplicaThatStopsFollowsItsResponsesToTheirEnd(t *testing.T) {
	t.Parallel()
	policy := meteredPolicy("rules: {name: tokens, match: {path: /llm}, limits: 1000/day, charge: {response_json: tokens, reserve: 500}}")
	s := start(t, setup{
		policy: policy, door: "extauthz", store: testenv.StartRedis(t).URL(),
		// The follower's connection ages meanwhile, which must not end its stream either.
		serve: []string{"--drain", "0s", "--connection-age", "1s"},
	})
	replica := s.replicas[0]
	const answer = `{"tokens": 70}`
	replied := make(chan reply)
	go func() { replied <- s.key("key-a").answeringJSON(answer).with(answerLate, "before").do("/llm") }()
	testenv.Eventually(t, "the request is in the API", func() bool { return s.api.waiting.Load() == 1 })

	replica.Signal(syscall.SIGTERM)
	awaitLog(t, replica, "waiting for followed requests")
	equal(t, "followed", seriesValue(replica, "plangate_followed_requests"), 1)
	s.api.release()
	equal(t, "the answer", (<-replied).body, answer)
	testenv.Eventually(t, "the replica has closed its last port", func() bool { return !testenv.Listening(replica.Admin)() })
	replica.Kill()

	replica.Restart(t)
	next := s.key("key-a").until("/llm", hasStatus(200))
	equal(t, "remaining beside a new reserve", next.remaining(), 1000-70-500)
}
