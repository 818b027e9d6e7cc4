package bench

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const peerName = "envoyproxy/ratelimit"

var peerProgram = flag.String("peer-program", "", "the path of envoyproxy/ratelimit's program, to compare with")

// startPeer runs envoyproxy/ratelimit on one descriptor file.
func startPeer(b *testing.B, descriptors, redisAddress string) *testenv.Ratelimit {
	root := testenv.PublicDir(b)
	testenv.WritePublicFile(b, filepath.Join(root, "bench", "config", "bench.yaml"), descriptors)
	return testenv.StartRatelimit(b, *peerProgram,
		"RUNTIME_ROOT="+root, "RUNTIME_SUBDIRECTORY=bench", "RUNTIME_WATCH_ROOT=false",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+redisAddress)
}

func threeWindowsFile(b *testing.B) string {
	return testenv.ReadFile(b, "bench/descriptors/bench.yaml")
}

// peerSubject reaches its Redis at an address, which may be that of a relay.
func peerSubject(b *testing.B, redis *testenv.Redis, address string) subject {
	peer := startPeer(b, threeWindowsFile(b), address)
	return subject{name: peerName, plan: threeDescriptors(peer.GRPC), service: peer.PID(), redis: redis.PID()}
}

// peerSubjects is empty without -peer-program.
func peerSubjects(b *testing.B) []subject {
	if *peerProgram == "" {
		return nil
	}
	redis := testenv.StartRedis(b)
	return []subject{peerSubject(b, redis, redis.Address)}
}
