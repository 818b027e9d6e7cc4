package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// poolPolicy has one slot for all callers. The body rule makes a POST wait after its body has come.
const poolPolicy = `
plans: {p: {limits: 1000/h}}
keys: {static: [{key: batch, plan: p, account: batch}, {key: light, plan: p, account: light}]}
rules:
  - {name: pool, match: {path: /pool/**}, by: all, concurrent: 1, wait: 2min}
  - {name: brief, match: {path: /brief}, by: all, concurrent: 1, wait: 3s}
  - {name: rate, match: {path: /rate}, limits: {rate: 5/s, window: bucket, burst: 1}, wait: 1min}
  - {name: models, match: {path: /pool/chat, body: {model: large}}, limits: 1000/h}
`

var waitingDoors = andModule("extproc")

// waiting counts the waiters of the replicas that still run.
func (s *stack) waiting() (n int) {
	for _, replica := range s.replicas {
		n += max(seriesValue(replica, "plangate_waiting_requests"), 0)
	}
	return n
}

func (s *stack) awaitWaiters(n int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(n, " requests wait"), func() bool { return s.waiting() == n })
}

// inLine starts a request, and returns once it waits.
func (s *stack) inLine(send func() reply) <-chan reply {
	s.t.Helper()
	before := s.waiting()
	answered := make(chan reply, 1)
	go func() { answered <- send() }()
	s.awaitWaiters(before + 1)
	return answered
}

func (s *stack) awaitBacklog(caller string, listed bool) {
	s.t.Helper()
	operator := newClient(s.t, s.replicas[0].Admin).with("authorization", "Bearer "+operatorToken)
	operator.until("/dashboard/activity", func(r reply) bool {
		return r.status == 200 && strings.Contains(r.body, `"caller":"`+caller+`"`) == listed
	})
}

func TestWaitersGoInTurnOnEveryStore(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, s *stack) {
		batch, light := s.key("batch"), s.key("light")
		_, finish := s.overlap(batch, "/pool/first", 1)
		held := func(c client) <-chan reply {
			return s.inLine(func() reply { return c.with(answerLate, "before").do("/pool/next") })
		}
		second, third, fourth := held(batch), held(batch), held(batch)
		late := held(light)
		s.awaitBacklog("light", true)

		// Each release ends the one request that is in the API.
		finish()
		for _, next := range []<-chan reply{late, second, third, fourth} {
			testenv.Eventually(t, "the next request is in the API", func() bool { return s.api.waiting.Load() == 1 })
			s.api.release()
			equal(t, "status", (<-next).status, 200)
		}
		batch.expectBurst("/rate", tally{200: 6})
	}
	config := setup{policy: poolPolicy, serve: withAdminAPI}
	t.Run("memory", func(t *testing.T) { onDoors(t, waitingDoors[:1], config, test) })
	config.store = sqliteStore(t)
	t.Run("sqlite", func(t *testing.T) { onDoors(t, waitingDoors[:1], config, test) })
	config.store, config.redis = "", true
	t.Run("redis", func(t *testing.T) { onDoors(t, waitingDoors, config, test) })
	config.store = testenv.StartCluster(t).URL()
	t.Run("cluster", func(t *testing.T) { onDoors(t, waitingDoors[:1], config, test) })
}

func TestAWaiterThatLeavesOrRunsOutCostsNothing(t *testing.T) {
	t.Parallel()
	onDoors(t, waitingDoors, setup{policy: poolPolicy, redis: true}, func(t *testing.T, s *stack) {
		light := s.key("light")
		_, finish := s.overlap(s.key("batch"), "/pool/first", 1)
		_, finishBrief := s.overlap(s.key("batch"), "/brief", 1)
		for _, send := range []func(client) reply{
			func(c client) reply { return c.do("/pool/next") },
			func(c client) reply { return c.overHTTP2().do("/pool/next") },
			func(c client) reply { return c.postJSON("/pool/chat", `{"model":"large"}`) },
		} {
			leaving := light
			var hangUp context.CancelFunc
			leaving.ctx, hangUp = context.WithCancel(t.Context())
			s.inLine(func() reply { return send(leaving) })
			hangUp()
			s.awaitWaiters(0)
		}

		// This outlasts the 2 s for which Envoy otherwise waits.
		ranOut := light.expect("/brief", 429)
		contains(t, ranOut.body, "brief/concurrent")
		equal(t, "retry-after", ranOut.number("retry-after"), 1)

		withBody := s.inLine(func() reply { return light.postJSON("/pool/chat", `{"model":"large"}`) })
		finish()
		finishBrief()
		equal(t, "status", (<-withBody).status, 200)
		equal(t, "calls of the API", s.api.calls.Load(), 3)
		equal(t, "what is left of the plan", light.expect("/", 200).remaining(), 998)
	})
}

func TestTheWaitersOfAReplicaThatEndsHoldNobodyUp(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "stopped": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			s := start(t, setup{policy: poolPolicy, door: "extproc", redis: true, serve: withAdminAPI})
			through := func(replica *testenv.Plangate) client {
				s.envoy = []string{"--service", replica.GRPC}
				c, _ := s.startEnvoy("extproc")
				return c
			}
			living, ending := through(s.replicas[0]), through(s.replicas[1])
			_, finish := s.overlap(living.key("batch"), "/pool/first", 1)
			first := s.inLine(func() reply { return ending.key("light").do("/pool/next") })
			s.awaitBacklog("light", true)
			second := s.inLine(func() reply { return living.key("light").do("/pool/next") })

			s.replicas[1].Signal(signal)
			equal(t, "status on the replica that ended", (<-first).status, 503)
			finish()
			equal(t, "status behind it", (<-second).status, 200)
			s.awaitBacklog("light", false)
		})
	}
}

func TestWaitersOutliveTheLossOfRedissData(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: poolPolicy, door: "extproc", redis: true, serve: withAdminAPI})
	_, finish := s.overlap(s.key("batch"), "/pool/first", 1)
	defer finish()
	var waiters []<-chan reply
	for range 4 {
		waiters = append(waiters, s.inLine(func() reply { return s.key("light").do("/pool/next") }))
	}
	s.redisServer.Do(t, "flushall")
	for _, answered := range waiters {
		equal(t, "status", (<-answered).status, 200)
	}
}

func TestACheckWaitsAndOperatorsSeeIt(t *testing.T) {
	t.Parallel()
	serve := append([]string{"--decision-log", "1"}, withAdminAPI...)
	s := start(t, setup{policy: poolPolicy, door: "extproc", store: sqliteStore(t), serve: serve})
	replica := s.replicas[0]
	s.operate("accounts set light --weight 2.5")
	contains(t, s.operate("accounts show light"), "2.5")
	contains(t, s.operateInVain("accounts set light --weight 0"), "a weight is a number")

	_, finish := s.overlap(s.key("batch"), "/pool/first", 1)
	operator := newClient(t, replica.Admin).with("authorization", "Bearer "+operatorToken)
	check := s.inLine(func() reply { return operator.postJSON("/v1/check", `{"rule": "pool", "identity": "light"}`) })
	b := openBrowser(t, replica.Admin)
	b.open("/#token=" + operatorToken)
	b.see("Waiting for room", "light", "pool")
	b.expectFitsAPhone("waiting")

	finish()
	contains(t, (<-check).body, `"allowed":true`)
	equal(t, "waits", seriesValue(replica, `plangate_wait_seconds_count{for="pool",outcome="admitted",plan="p"}`), 1)
	awaitLog(t, replica, `"waited_for":"pool"`)
}

func TestTheMiddlewareLetsRequestsWait(t *testing.T) {
	t.Parallel()
	policy, err := plans.Parse("policy.yaml", []byte(poolPolicy))
	noError(t, err)
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	defer g.Close()
	s := &stack{api: &api{}}
	server := httptest.NewServer(g.Middleware(s.api))
	defer server.Close()
	s.client = newClient(t, server.Listener.Addr().String())
	awaitWaiters := func(n int) {
		testenv.Eventually(t, fmt.Sprint(n, " requests wait"), func() bool { return g.Waiting() == n })
	}

	_, finish := s.overlap(s.key("batch"), "/pool/first", 1)
	leaving := s.key("light")
	var hangUp context.CancelFunc
	leaving.ctx, hangUp = context.WithCancel(t.Context())
	go leaving.postJSON("/pool/upload", "unread by any rule")
	awaitWaiters(1)
	hangUp()
	awaitWaiters(0)

	answered := make(chan reply)
	go func() { answered <- s.key("light").postJSON("/pool/upload", "unread by any rule") }()
	awaitWaiters(1)
	finish()
	equal(t, "status", (<-answered).status, http.StatusOK)
	equal(t, "calls of the API", s.api.calls.Load(), 2)
}

func TestADoorThatCannotWaitIsRefused(t *testing.T) {
	t.Parallel()
	generate := []string{"envoy", "--policy", testenv.WriteFile(t, "policy.yaml", "anonymous: p\nplans: {p: {limits: 5/s, wait: 1s}}")}
	contains(t, testenv.Output(t, testenv.Command(t, append(generate, "--upstream", "127.0.0.1:1")...)), "max_message_timeout")
	for _, args := range []string{"--upstream 127.0.0.1:1 --door extauthz", "--upstream 127.0.0.1:1 --door ratelimit", "--for contour"} {
		output, err := testenv.Command(t, append(generate, strings.Fields(args)...)...).CombinedOutput()
		equal(t, "it fails", err != nil, true)
		contains(t, string(output), "the policy has wait")
	}
}
