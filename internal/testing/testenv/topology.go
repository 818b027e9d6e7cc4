package testenv

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Do runs a command that must succeed.
func (r *Redis) Do(t testing.TB, args ...any) *redis.Cmd {
	t.Helper()
	cmd := r.Client.Do(t.Context(), args...)
	if cmd.Err() != nil {
		t.Fatalf("%v: %v", args, cmd.Err())
	}
	return cmd
}

// Port is the server's.
func (r *Redis) Port() string {
	_, port, _ := net.SplitHostPort(r.Address)
	return port
}

// Says reports whether the server's INFO has some text.
func (r *Redis) Says(t testing.TB, text string) bool {
	return strings.Contains(r.Client.Info(t.Context()).Val(), text)
}

// Cluster is three primaries, which each go on serving when another is down.
type Cluster []*Redis

const slots = 16384

// StartCluster starts a cluster whose nodes have some more settings.
func StartCluster(t testing.TB, settings ...string) Cluster {
	t.Helper()
	c := make(Cluster, 3)
	for i := range c {
		c[i] = c.startNode(t, settings...)
		c[i].Do(t, "cluster", "addslotsrange", i*slots/len(c), (i+1)*slots/len(c)-1)
	}
	for _, node := range c {
		Eventually(t, "the cluster is whole", func() bool {
			info := node.Client.ClusterInfo(t.Context()).Val()
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, fmt.Sprint("cluster_slots_ok:", slots))
		})
	}
	return c
}

func (c Cluster) startNode(t testing.TB, settings ...string) *Redis {
	bus := strconv.Itoa(FreePort())
	node := StartRedis(t, append([]string{
		"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-require-full-coverage", "no", "--repl-diskless-sync-delay", "0",
		"--cluster-allow-replica-migration", "no",
	}, settings...)...)
	for _, other := range c {
		if other != nil {
			other.Do(t, "cluster", "meet", "127.0.0.1", node.Port(), bus)
		}
	}
	return node
}

// AddReplica gives a primary a replica, and waits until all know of it.
func (c Cluster) AddReplica(t testing.TB, primary *Redis, settings ...string) *Redis {
	t.Helper()
	replica, id := c.startNode(t, settings...), primary.id(t)
	Eventually(t, "the replica knows its primary", func() bool { return replica.Client.ClusterReplicate(t.Context(), id).Err() == nil })
	Eventually(t, "the replica is in step", func() bool { return replica.Says(t, "master_link_status:up") })
	for _, node := range c {
		Eventually(t, "the replica is known", func() bool { return strings.Count(node.Client.ClusterNodes(t.Context()).Val(), id) == 2 })
	}
	return replica
}

func (r *Redis) id(t testing.TB) string { return r.Do(t, "cluster", "myid").Val().(string) }

// epoch is the latest of the cluster's epochs that a node has heard of.
func (r *Redis) epoch(t testing.TB) string {
	info := r.Do(t, "cluster", "info").Val().(string)
	_, rest, _ := strings.Cut(info, "cluster_current_epoch:")
	return strings.Fields(rest)[0]
}

// URL is the cluster's as a store.
func (c Cluster) URL() string {
	return "redis+cluster://" + c[0].Address + "," + c[1].Address + "," + c[2].Address
}

// Owner returns the index of the node that serves a key.
func (c Cluster) Owner(t testing.TB, key string) int {
	t.Helper()
	for i, node := range c {
		if !redis.HasErrorPrefix(node.Client.Exists(t.Context(), key).Err(), "MOVED") {
			return i
		}
	}
	t.Fatalf("no node serves %s", key)
	return 0
}

// Move gives a key's slot to the next node, a key at a time, and calls between at each stage.
func (c Cluster) Move(t testing.TB, key string, between func()) {
	t.Helper()
	owner := c.Owner(t, key)
	from, to := c[owner], c[(owner+1)%len(c)]
	slot := int(from.Client.ClusterKeySlot(t.Context(), key).Val())
	to.Do(t, "cluster", "setslot", slot, "importing", from.id(t))
	from.Do(t, "cluster", "setslot", slot, "migrating", to.id(t))
	for {
		between()
		keys := from.Client.ClusterGetKeysInSlot(t.Context(), slot, 1).Val()
		if len(keys) == 0 {
			break
		}
		from.Do(t, "migrate", "127.0.0.1", to.Port(), keys[0], 0, Patience.Milliseconds())
	}
	// A node that has not heard of the latest epoch claims the slot under an older one, and loses it again.
	Eventually(t, "the nodes agree on the epoch", func() bool { return to.epoch(t) == from.epoch(t) })
	for _, node := range []*Redis{to, from, c[(owner+2)%len(c)]} {
		node.Do(t, "cluster", "setslot", slot, "node", to.id(t))
	}
}

// StartReplica starts a server that copies a primary, and waits until it is in step. It restarts as a primary.
func StartReplica(t testing.TB, primary *Redis) *Redis {
	t.Helper()
	primary.Do(t, "config", "set", "repl-diskless-sync-delay", "0")
	replica := StartRedis(t)
	replica.Do(t, "replicaof", "127.0.0.1", primary.Port())
	Eventually(t, "the replica is in step", func() bool { return replica.Says(t, "master_link_status:up") })
	return replica
}

// StartSentinel starts one that watches a primary under the name "main", with
// some more lines of config, and returns its address.
func StartSentinel(t testing.TB, primary *Redis, lines ...string) (string, *Process) {
	t.Helper()
	port := FreePort()
	config := fmt.Sprintf("port %d\nbind 127.0.0.1\ndir %q\nsentinel monitor main 127.0.0.1 %s 1\n"+
		"sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 5000\n%s\n", port, t.TempDir(), primary.Port(), strings.Join(lines, "\n"))
	p := Start(t, exec.Command(Tool(t, "redis-server"), WriteFile(t, "sentinel.conf", config), "--sentinel"))
	p.Await(t, Listening(Loopback(port)))
	return Loopback(port), p
}
