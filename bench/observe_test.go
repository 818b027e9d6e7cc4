package bench

import (
	"fmt"
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
)

// BenchmarkObservers measures the metrics, the top list and the detector together.
func BenchmarkObservers(b *testing.B) {
	base := policy(threeWindows, "")
	compare(b, "Observers, admitting keys on Redis", 64, *calls,
		onRedis(b, base, "--no-metrics").rateLimit("off", baseCaller), onRedis(b, base).rateLimit("on", baseCaller))
	compare(b, "Observers, admitting keys in memory", 64, *calls,
		onMemory(b, base, "--no-metrics").rateLimit("off", baseCaller), onMemory(b, base).rateLimit("on", baseCaller))

	// The worst case: the cheapest store, and every call goes to the top list and the detector.
	crowd := func(name string, args ...string) subject {
		s := onMemory(b, "anonymous: free\nplans: {free: {limits: 1/day}}", args...)
		row := s.subject(name, load.RateLimit(s.GRPC, func(message []byte, i int) []byte {
			address := fmt.Sprintf("10.0.%d.%d", i%baseCallers>>8, i%baseCallers&255)
			return load.Descriptors(message, "plangate", []string{
				"plangate_supplies", supplies, "remote_address", address, "path", path, "forwarded_for", "192.0.2.1," + address, "header.user-agent", "curl/8.5.0",
			})
		}))
		row.run(b, 64, baseCallers)
		row.refused = true
		return row
	}
	compare(b, "Observers, refusing 10,000 private addresses in memory", 64, *calls, crowd("off", "--no-metrics"), crowd("on"))
}
