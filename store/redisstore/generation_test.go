package redisstore

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// decidesInAnotherGeneration waits for a decision to pass. By then the generation must have changed.
func decidesInAnotherGeneration(t *testing.T, s *Store, before uint64) {
	t.Helper()
	testenv.Eventually(t, "a decision passes", func() bool {
		_, err := s.Decide(t.Context(), accountTxn("acme", hourly))
		return err == nil
	})
	if s.Generation() == before {
		t.Error("a decision reached another server in the same generation")
	}
}

// useManyConnections checks that they start no generation.
func useManyConnections(t *testing.T, s *Store) {
	t.Helper()
	admitted(t, s, accountTxn("acme", hourly))
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { _, _ = s.Read(t.Context(), []string{"n:{a}", "n:{b}", "n:{c}"}) })
	}
	calls.Wait()
	s.checkMarks(t.Context())
	s.checkMarks(t.Context())
	if s.Generation() != 0 {
		t.Errorf("the generation is %d, though nothing has happened", s.Generation())
	}
}

// In these tests a store has a clock, so it looks at its marks only when told to.

func TestARestartFromASnapshotStartsAGeneration(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL(), time.Now)
	useManyConnections(t, s)
	server.Do(t, "client", "kill", "type", "normal")
	testenv.Eventually(t, "it has connected again", func() bool { return s.Ping(t.Context()) == nil })
	useManyConnections(t, s)

	server.Do(t, "save")
	server.Kill()
	server.Restart(t)
	decidesInAnotherGeneration(t, s, 0)
}

func TestASentinelFailoverStartsAGeneration(t *testing.T) {
	primary := testenv.StartRedis(t)
	testenv.StartReplica(t, primary)
	sentinel, _ := testenv.StartSentinel(t, primary)
	s := open(t, "redis+sentinel://"+sentinel+"?master_name=main", time.Now)
	useManyConnections(t, s)
	primary.Kill()
	decidesInAnotherGeneration(t, s, 0)
}

func TestOneShardStartsAGeneration(t *testing.T) {
	nodes := testenv.StartCluster(t)
	owner := nodes[nodes.Owner(t, "{a:acme}")]
	replica := nodes.AddReplica(t, owner)
	s := open(t, nodes.URL(), time.Now)
	useManyConnections(t, s)
	for i, node := range nodes {
		node.Do(t, "flushall")
		s.checkMarks(t.Context())
		if s.Generation() != uint64(i+1) {
			t.Fatalf("the generation is %d after %d shards were emptied", s.Generation(), i+1)
		}
	}

	before := s.Generation()
	replica.Do(t, "cluster", "failover")
	testenv.Eventually(t, "the old primary has stepped down", func() bool { return owner.Says(t, "role:slave") })
	decidesInAnotherGeneration(t, s, before)
}

func TestAUserWithFewCommandsLearnsOfFlushAllAndRestarts(t *testing.T) {
	const commands = "+eval +evalsha +time +mget +set +mset +ping +select +get +del +scan +hget +hset +hdel +hincrby " +
		"+lpush +ltrim +lrange +pttl +pexpire +persist +zadd +zrem +zrange +zscore +zcard"
	for _, info := range []string{"+info", "-info"} {
		server := testenv.StartRedis(t, strings.Fields("--user limited on >secret ~n:* "+commands+" "+info)...)
		s := open(t, "redis://limited:secret@"+server.Address, nil)
		admitted(t, s, accountTxn("acme", hourly))
		testenv.Eventually(t, "the mark is known", func() bool {
			s.generation.mu.Lock()
			defer s.generation.mu.Unlock()
			return s.generation.seen["n:mark:{0}"] != ""
		})
		before := s.Generation()
		server.Do(t, "flushall")
		testenv.Eventually(t, "the flush is noticed", func() bool { return s.Generation() != before })

		before = s.Generation()
		server.Kill()
		server.Restart(t)
		decidesInAnotherGeneration(t, s, before)
	}
}
