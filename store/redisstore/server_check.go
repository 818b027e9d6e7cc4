package redisstore

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// ErrUnsuitable is wrapped by Check's error for a server on which counts would be
// wrong, or no call would work. Trying again does not help.
var ErrUnsuitable = errors.New("plangate cannot count on this Redis")

var (
	errSharded = fmt.Errorf("%w: the address stands for several shards, and one script needs keys of many callers; "+
		"use redis+cluster:// if the shards speak the Cluster protocol, or else one primary", ErrUnsuitable)
	errTwemproxy = fmt.Errorf("%w: it closes the connection on HELLO, as twemproxy does; "+
		"connect to the Redis behind the proxy, or to a Redis Cluster", ErrUnsuitable)
)

// probeKeys is how many keys Check spreads over the shards. Two shards pass for one once in 2^31 starts.
const probeKeys = 32

// The scripts of Check. They use only commands that decisions need too.
const (
	writeKeys = `for _, key in ipairs(KEYS) do redis.call("SET", key, "1", "EX", 60) end return 0`
	findKey   = `return redis.call("MGET", KEYS[1])[1] and 1 or 0`
	// dropKeys also says which keys it found.
	dropKeys = `
local found = {}
for i, key in ipairs(KEYS) do
  found[i] = redis.call("MGET", key)[1] and 1 or 0
  redis.call("SET", key, "", "PX", 1)
end
return found`
)

// Check says why decisions in a namespace would fail or be wrong: Redis is out of
// reach, takes no writes, denies a command, or is a proxy that plangate cannot use.
// It leaves no key behind.
func (s *Store) Check(ctx context.Context, namespace string) error {
	keys := make([]string, probeKeys)
	for i := range keys {
		keys[i] = namespace + ":{probe:" + rand.Text() + "}"
	}
	// A check takes four trips, and perhaps a dial.
	ctx, cancel := context.WithTimeout(ctx, 5*s.options.Timeout)
	defer cancel()
	_, isCluster := s.client.(*redis.ClusterClient)
	if isCluster {
		// The client sends each script to the right shard, so there is no proxy to find.
		keys = keys[:1]
	}
	err := s.client.Eval(ctx, writeKeys, keys).Err()
	switch {
	case err == nil:
		return errors.Join(s.checkACL(ctx, keys[0]), s.checkOneShard(ctx, keys))
	case isCluster:
		return err
	case redis.HasErrorPrefix(err, "CROSSSLOT"):
		return errSharded
	case isHangUp(err) && s.hangsUpOnHello(ctx):
		return errTwemproxy
	}
	return err
}

// checkACL tries each command that counting needs, apart from those of Check's own
// scripts. It takes a string that expires, which none of them changes.
func (s *Store) checkACL(ctx context.Context, key string) error {
	absent := key + setSuffix
	pipeline := s.client.Pipeline()
	for _, args := range [][]any{
		{"get", key}, {"pttl", key}, {"del", absent}, {"persist", absent}, {"pexpire", absent, 1},
		// Each of these fails if the ACL allows it, as its key is a string or an argument is wrong.
		{"mset", key, "", key}, {"scan", "none"},
		{"zadd", key, 0, ""}, {"zrem", key, ""}, {"zrange", key, 0, 0}, {"zscore", key, ""}, {"zcard", key},
		{"hget", key, ""}, {"hset", key, "", ""}, {"hdel", key, ""}, {"hincrby", key, "", 0},
	} {
		pipeline.Do(ctx, args...)
	}
	commands, _ := pipeline.Exec(ctx) // Each command keeps its error.
	var denied []string
	for _, command := range commands {
		if redis.IsPermissionError(command.Err()) {
			denied = append(denied, "+"+command.Name())
		}
	}
	if len(denied) > 0 {
		return fmt.Errorf("%w: the ACL of its user lacks %s; docs/operations.md has the whole rule", ErrUnsuitable, strings.Join(denied, " "))
	}
	return nil
}

// checkOneShard takes keys that one script wrote. A sharding proxy sends a script
// to the shard of its first key, so there a script for another key alone misses it.
func (s *Store) checkOneShard(ctx context.Context, keys []string) error {
	pipeline := s.client.Pipeline()
	foundAlone := make([]*redis.Cmd, len(keys))
	for i, key := range keys {
		foundAlone[i] = pipeline.Eval(ctx, findKey, []string{key})
	}
	_, err := pipeline.Exec(ctx)
	if err != nil {
		return err
	}
	// A key that was missed may just have been evicted. It is proof only if it is still there.
	foundTogether, err := s.client.Eval(ctx, dropKeys, keys).Int64Slice()
	if err != nil {
		return err
	}
	for i, found := range foundTogether {
		if found == 1 && foundAlone[i].Val() == int64(0) {
			return errSharded
		}
	}
	return nil
}

func isHangUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) }

// hangsUpOnHello reports whether the server answers PING but closes the connection
// on HELLO, with which go-redis starts each one.
func (s *Store) hangsUpOnHello(ctx context.Context) bool {
	options := s.client.(*redis.Client).Options()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline) // If it is closed, the commands fail too.

	// A Redis with too many clients also says one line and hangs up, but it starts with -ERR.
	pong, err := sendRaw(conn, "*1\r\n$4\r\nPING\r\n")
	if err != nil || pong != "+PONG\r\n" && pong != "-NOAUTH Authentication required\r\n" {
		return false
	}
	_, err = sendRaw(conn, "*2\r\n$5\r\nHELLO\r\n$1\r\n2\r\n")
	return isHangUp(err)
}

// sendRaw returns the first line of the reply to an encoded command.
func sendRaw(conn net.Conn, command string) (string, error) {
	_, err := io.WriteString(conn, command)
	if err != nil {
		return "", err
	}
	return bufio.NewReader(conn).ReadString('\n')
}
