package load

import (
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/plangate/plangate/internal/wire"
)

// Descriptors appends a RateLimitRequest. Each descriptor is keys and values in turn.
func Descriptors(b []byte, domain string, descriptors ...[]string) []byte {
	m := wire.Message(b).Text(1, domain)
	for _, entries := range descriptors {
		var start int
		m, start = m.Open(2)
		for i := 0; i < len(entries); i += 2 {
			m = m.Pair(1, entries[i], entries[i+1])
		}
		m = m.Close(start)
	}
	return m
}

// RateLimit is a plan of calls to a RateLimitService.
func RateLimit(address string, message func(b []byte, i int) []byte) Plan {
	return Plan{Address: address, Path: rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, Message: message, Admitted: func(reply []byte) bool {
		return new(wire.Reader).Get(reply, 1).Uint == uint64(rlsv3.RateLimitResponse_OK)
	}}
}

// ExtAuthz is a plan of calls to an Authorization service.
func ExtAuthz(address string, message func(b []byte, i int) []byte) Plan {
	return Plan{Address: address, Path: authv3.Authorization_Check_FullMethodName, Message: message, Admitted: func(reply []byte) bool {
		return new(wire.Reader).Get(reply, 1, 1).Uint == 0
	}}
}
