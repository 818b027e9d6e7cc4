package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// loseReplies loses the reply to one request, checks that the next passes, and returns how many it made.
func loseReplies(t *testing.T, c client, relays ...*testenv.Relay) (made int) {
	t.Helper()
	for _, relay := range relays {
		relay.Lose(1)
	}
	c.expect("/", 503)
	for _, relay := range relays {
		relay.Lose(0)
	}
	c.expect("/", 200)
	return 2
}

func TestALostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	relay := testenv.StartRelay(t, testenv.StartRedis(t).Address)
	onEveryDoor(t, setup{policy: meteredPolicy(), redis: true, store: "redis://" + relay.Address, books: noBooks}, func(t *testing.T, s *stack) {
		c := s.key("key-a")
		before := c.charged() + 1
		load, lost := c.traffic("/", 8), relay.Lost()
		for i := range 20 {
			relay.Lose(1)
			testenv.Eventually(t, "a reply is lost", func() bool { return relay.Lost() > lost+i })
			load.await(30, 200)
		}
		counts := load.stop()
		between(t, "503s", counts[503], 20, 20*8)
		equal(t, "charged", c.charged()-before, counts[200]+counts[503])
	})
}

func TestALostReplyIsChargedOnceWhileSlotsMove(t *testing.T) {
	t.Parallel()
	nodes, relays := relayedCluster(t)
	policy := meteredPolicy("rules: [{name: two-records, match: {path: /two}, limits: 9999999/day}]")
	s := start(t, setup{policy: policy, door: "extauthz", redis: true, store: nodes.URL(), books: noBooks})
	c, made := s.key("key-a"), 0
	load, bystander := c.traffic("/", 4), s.key("key-b").traffic("/two", 4)
	for range 4 {
		nodes.Move(t, recordOf("a"), func() { load.await(10, 200) })
		nodes.Move(t, recordOf("b"), func() { time.Sleep(30 * time.Millisecond) })
	}
	equal(t, "charged to two records", bystander.expectAllAdmitted(), s.key("key-b").charged())
	made += load.expectAllAdmitted()
	for range 4 {
		nodes.Move(t, recordOf("a"), func() { made += loseReplies(t, c, relays...) })
		made += loseReplies(t, c, relays...)
	}
	equal(t, "charged", c.charged(), made)
}

func TestFrozenRedis(t *testing.T) {
	t.Parallel()
	const frozenFor, resumesWithin = 30 * time.Second, 2 * time.Second
	server := testenv.StartRedis(t)
	modes := []struct {
		name, door string
		status     int
		// counted says that an answer has a limit's headers.
		counted bool
		*stack
		load *traffic
		peak int
	}{{name: "deny", door: "extauthz", status: 503}, {name: "allow", door: "ratelimit", status: 200}, {name: "local", door: "extauthz", status: 200, counted: true}}
	for i := range modes {
		m := &modes[i]
		m.stack = start(t, setup{policy: meteredPolicy("on_store_error: "+m.name, "block: 127.0.0.9"), door: m.door, store: server.URL(), books: noBooks})
		m.load = m.key("key-"+meteredAccounts[i]).traffic("/", 2)
		m.load.await(20, 200)
	}
	server.Signal(syscall.SIGSTOP)
	frozen := time.Now().Add(100 * time.Millisecond)
	for i := range modes {
		m := &modes[i]
		awaitLog(t, m.replicas[0], "Redis is failing")
		m.key("key-unknown").expect("/", 401)
		m.expect("/", 401)
		m.key("key-a").from("127.0.0.9").expect("/", 403)
		m.key("key-small").expectBurst("/", map[string]tally{"deny": {503: 60}, "allow": {200: 60}, "local": {200: 50, 429: 10}}[m.name])
		m.peak = seriesValue(m.replicas[0], "go_goroutines")
	}
	time.Sleep(time.Until(frozen.Add(frozenFor)))
	for _, m := range modes {
		between(t, m.name+": goroutines", seriesValue(m.replicas[0], "go_goroutines"), 1, m.peak+20)
		between(t, m.name+": bytes of heap", seriesValue(m.replicas[0], "go_memstats_heap_alloc_bytes"), 1, 100e6)
	}
	thawed := time.Now()
	server.Signal(syscall.SIGCONT)
	time.Sleep(resumesWithin)
	for i, m := range modes {
		m.load.await(20, 200)
		m.load.stop()
		for _, x := range m.load.log {
			switch {
			case x.began.After(thawed.Add(resumesWithin)) && (x.status != 200 || x.remaining() < 0),
				// When Envoy gives up, its 503 has no body.
				x.began.After(frozen) && x.ended.Before(thawed) && (x.status != m.status || x.remaining() >= 0 != m.counted || x.body == ""):
				t.Fatalf("%s, %v after the freeze: %+v", m.name, x.began.Sub(frozen), x.reply)
			}
		}
		contains(t, m.replicas[0].Output(), "Redis answers again")
		before := server.Client.Get(t.Context(), recordOf(meteredAccounts[i])).Val()
		m.key("key-"+meteredAccounts[i]).expect("/", 200)
		equal(t, m.name+": counts in Redis", server.Client.Get(t.Context(), recordOf(meteredAccounts[i])).Val() != before, true)
	}
}

func TestADeadShardFailsOnlyItsOwnAndItsReplicaTakesOver(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartCluster(t, "--cluster-node-timeout", "3000")
	dead := nodes[nodes.Owner(t, recordOf("a"))]
	replica := nodes.AddReplica(t, dead, "--cluster-node-timeout", "3000", "--cluster-replica-no-failover", "yes")
	s := start(t, setup{policy: meteredPolicy(), door: "extauthz", store: nodes.URL()})
	var others []*traffic
	for _, account := range meteredAccounts {
		if nodes[nodes.Owner(t, recordOf(account))] != dead && len(others) < 2 {
			others = append(others, s.key("key-"+account).traffic("/", 2))
		}
	}
	equal(t, "accounts on other shards", len(others), 2)
	c := s.key("key-a")
	c.expect("/", 200, 200, 200)
	testenv.Eventually(t, "the replica has the count", func() bool { return inStep(t, dead, replica) })

	dead.Signal(syscall.SIGSTOP)
	load := c.traffic("/", 4)
	load.await(100, 503)
	dead.Kill()
	testenv.Eventually(t, "the shard is known to be dead", func() bool {
		return strings.Contains(replica.Client.ClusterNodes(t.Context()).Val(), "master,fail ")
	})
	load.await(100, 503)
	replica.Do(t, "cluster", "failover", "takeover")
	load.await(20, 200)
	equal(t, "charged", load.stop()[200]+3, c.charged())
	for _, other := range others {
		other.expectAllAdmitted()
	}
}

func inStep(t *testing.T, primary, replica *testenv.Redis) bool {
	offset := func(r *testenv.Redis) string {
		return r.Client.InfoMap(t.Context(), "replication").Item("Replication", "master_repl_offset")
	}
	return offset(primary) == offset(replica)
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	primary := testenv.StartRedis(t)
	replica := testenv.StartReplica(t, primary)
	rules := regexp.MustCompile("a user needs `(.*?)`").FindStringSubmatch(testenv.ReadFile(t, "docs/operations.md"))[1]
	sentinel, process := testenv.StartSentinel(t, primary, "user default off", "user watcher on >watchword "+rules)
	process.Await(t, func() bool { return strings.Contains(process.Output(), "+slave") })
	s := start(t, setup{
		policy: meteredPolicy(), door: "ratelimit", redis: true,
		store: "redis+sentinel://watcher@" + testenv.Loopback(testenv.FreePort()) + "," + sentinel + "?master_name=main&username=default",
		serve: []string{"--sentinel-password-file", testenv.WriteFile(t, "password", "watchword\n")},
	})
	s.key("key-small").expectBurst("/", tally{200: 50, 429: 5})
	testenv.Eventually(t, "the replica has the count", func() bool { return inStep(t, primary, replica) })
	primary.Kill()
	c := s.key("key-a")
	load := c.traffic("/", 4)
	load.await(1, 503)
	process.Await(t, func() bool { return strings.Contains(process.Output(), "+switch-master") })
	load.await(50, 200)
	equal(t, "charged", load.stop()[200], c.charged())
	equal(t, "the spent plan's status", s.key("key-small").until("/", func(r reply) bool { return r.status != 503 }).status, 429)
	lacks(t, s.replicas[0].Output(), "NOPERM")
}

func TestAProxysPrimaryTurnsReadOnly(t *testing.T) {
	t.Parallel()
	old := testenv.StartRedis(t)
	promoted, proxy := testenv.StartReplica(t, old), testenv.StartRelay(t, old.Address)
	s := start(t, setup{policy: meteredPolicy(), door: "extauthz", store: "redis://" + proxy.Address})
	c := s.key("key-a")
	c.expectBurst("/", tally{200: 30})
	testenv.Eventually(t, "the replica has the count", func() bool { return inStep(t, old, promoted) })
	promoted.Do(t, "replicaof", "no", "one")
	old.Do(t, "replicaof", "127.0.0.1", promoted.Port())
	load := c.traffic("/", 4)
	awaitLog(t, s.replicas[0], "READONLY")
	proxy.Retarget(promoted.Address)
	load.await(50, 200)
	equal(t, "charged", load.stop()[200]+30, c.charged())
}

func TestRedisAbsentLoadingOrFull(t *testing.T) {
	t.Parallel()
	// Each key takes 10 ms to load, until the test says otherwise.
	server := testenv.StartRedis(t, "--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024", "--rdbcompression", "no")
	server.Do(t, "eval", "for i = 1, 6000 do redis.call('SET', i, string.rep('x', 1024)) end return 0", 0)
	server.Do(t, "save")
	server.Kill()

	policy := meteredPolicy("rules: [{name: open, match: {path: /open}, exempt: true}]")
	s := start(t, setup{policy: policy, door: "extauthz", store: server.URL(), books: noBooks})
	c, p := s.key("key-a"), s.replicas[0]
	awaitLog(t, p, "connection refused")
	awaitReadyz(t, p, 503)
	contains(t, c.expect("/", 503).body, "cannot reach its store")
	c.expect("/open", 200)
	status, _ := testenv.Get("http://" + p.Admin + "/healthz")
	equal(t, "/healthz", status, 200)
	lenient := testenv.StartPlangate(t, "--store", server.URL(), "--policy", testenv.WriteFile(t, "policy.yaml", meteredPolicy("on_store_error: local")))
	awaitReadyz(t, lenient, 200)

	server.Restart(t)
	awaitLog(t, p, "LOADING")
	c.expect("/", 503)
	server.Do(t, "config", "set", "key-load-delay", "0")
	awaitReadyz(t, p, 200)
	equal(t, "charged", c.charged(), 0)

	server.Do(t, "config", "set", "maxmemory", "1")
	c.expect("/", 503, 503, 503, 503)
	awaitLog(t, p, "OOM")
	awaitReadyz(t, p, 200)
	server.Do(t, "config", "set", "maxmemory", "0")
	equal(t, "charged", c.charged(), 1)
}

func TestLocalHoldsAreSettledInMemory(t *testing.T) {
	t.Parallel()
	// A slot would come back by itself. But only a settlement leaves room for a second reserve.
	policy := meteredPolicy("on_store_error: local",
		"rules: [{name: one, concurrent: 1, limits: 100/h, charge: {response_header: x-rows, reserve: 60}}]")
	onEveryDoor(t, setup{policy: policy, store: "redis://" + testenv.Loopback(testenv.FreePort()), books: noBooks}, func(t *testing.T, s *stack) {
		reached, finish := s.overlap(s.key("key-a").with(answerHeader, "x-rows:7"), "/", 3)
		equal(t, "in the API at once", reached, 1)
		finish()
		equal(t, "remaining", s.key("key-a").until("/", hasStatus(200)).remaining(), 100-7-60)
	})
}

func TestARuleForAllIsExactOnACluster(t *testing.T) {
	t.Parallel()
	policy := meteredPolicy("rules: [{name: shared, match: {path: /shared}, by: all, limits: 100/day}]")
	s := start(t, setup{policy: policy, door: "ratelimit", redis: true, store: testenv.StartCluster(t).URL()})
	s.key("key-small").expectBurst("/shared", tally{200: 50, 429: 50})
	s.key("key-a").expectBurst("/shared", tally{200: 50, 429: 50})
	equal(t, "charged", s.key("key-a").charged(), 50)
}
