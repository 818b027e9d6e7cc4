package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func BenchmarkOnRedis(b *testing.B) {
	base := policy(threeWindows, "")
	subjects := append(peerSubjects(b),
		onRedis(b, base).rateLimit("plangate, ratelimit door", baseCaller),
		onRedis(b, base).extAuthz(b, "plangate, ext_authz door"),
		descriptorSubject(b))
	b.Run("64", func(b *testing.B) { compare(b, "On Redis", 64, *calls, subjects...) })
	b.Run("256", func(b *testing.B) { compare(b, "On Redis", 256, *calls, subjects...) })
	b.Run("1", func(b *testing.B) { compare(b, "On Redis", 1, *calls/20, subjects...) })
}

func BenchmarkRedisMemory(b *testing.B) {
	s := onRedis(b, policy(threeWindows, ""))
	// The first call loads the script, which is no caller's.
	s.rateLimit("", func(int) string { return "" }).run(b, 64, 1000)
	before := usedMemory(b, s.redis)
	s.rateLimit("", key).run(b, 1, baseCallers)
	fmt.Printf("\nRedis holds %d bytes for each of %d callers who made one call under three windows.\n\n", (usedMemory(b, s.redis)-before)/baseCallers, baseCallers)
}

func usedMemory(b *testing.B, redis *testenv.Redis) int {
	// A full collection leaves out the garbage of Lua.
	redis.Client.Eval(b.Context(), "collectgarbage()", nil)
	used, err := strconv.Atoi(redis.Client.InfoMap(b.Context(), "memory").Item("Memory", "used_memory"))
	if err != nil {
		b.Fatal(err)
	}
	return used
}

func BenchmarkRules(b *testing.B) {
	var more strings.Builder
	more.WriteString("block:\n")
	for i := range 100_000 {
		fmt.Fprintf(&more, "  - %d.%d.%d.0/24\n", 11+i>>16, i>>8&255, i&255)
	}
	more.WriteString("rules:\n  - {name: items, match: {path: '/v1/*/items/{id}', method: GET}, limits: 1000000/min}\n")
	for i := 1; i < 1000; i++ {
		fmt.Fprintf(&more, "  - {name: r%d, match: {path: /v1/r%[1]d/**}, limits: 1000000/min}\n", i)
	}
	compare(b, "Rules", 64, *calls,
		onRedis(b, policy(threeWindows, "")).rateLimit("a plan alone", baseCaller),
		onRedis(b, policy(threeWindows, more.String())).rateLimit("1,000 rules, of which two match; 100,000 blocked ranges", baseCaller))
}

func BenchmarkFlood(b *testing.B) {
	flood := func(name, plan string) subject {
		s := onRedis(b, policy(plan, "")).rateLimit(name, func(int) string { return key(0) })
		s.refused = true
		return s
	}
	compare(b, "A flood from one caller", 64, *calls,
		onRedis(b, policy(threeWindows, "")).rateLimit("admitted calls", baseCaller),
		flood("a spent limit", "1/h"), flood("a ban", "1/h, ban: {after: 100, within: 1min, for: 1h}"))
}
