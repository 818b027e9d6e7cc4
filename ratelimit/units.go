package ratelimit

import (
	"slices"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/store"
)

// limitMultiplier is the number of unit_multiplier in a status's current_limit.
const limitMultiplier = 4

// unitLengths has the length of each unit of the API at its number, which is the
// same in requests and replies.
var unitLengths = [...]time.Duration{
	rlsv3.RateLimitResponse_RateLimit_SECOND: time.Second,
	rlsv3.RateLimitResponse_RateLimit_MINUTE: time.Minute,
	rlsv3.RateLimitResponse_RateLimit_HOUR:   time.Hour,
	rlsv3.RateLimitResponse_RateLimit_DAY:    store.Day,
	rlsv3.RateLimitResponse_RateLimit_WEEK:   store.Week,
	rlsv3.RateLimitResponse_RateLimit_MONTH:  store.Month,
	rlsv3.RateLimitResponse_RateLimit_YEAR:   store.Year,
}

// apiPeriod is a period as the API writes it: some number of one unit.
type apiPeriod struct {
	unit       rlsv3.RateLimitResponse_RateLimit_Unit
	multiplier uint32
}

// periodIn writes a period in a unit that divides it.
func periodIn(unitLength, period time.Duration) apiPeriod {
	unit := slices.Index(unitLengths[:], unitLength)
	return apiPeriod{unit: rlsv3.RateLimitResponse_RateLimit_Unit(unit), multiplier: uint32(period / unitLength)}
}

// periodOf writes a period of whole seconds in the longest unit that divides it.
func periodOf(period time.Duration) apiPeriod {
	longest := time.Second
	for _, length := range unitLengths {
		if length > longest && length <= period && period%length == 0 {
			longest = length
		}
	}
	return periodIn(longest, period)
}

// addLimitStatus adds a limit, what remains of it and its reset to an open status.
func addLimitStatus(m wire.Message, limit *store.Limit, period apiPeriod, remaining, resetSeconds int64) wire.Message {
	m, current := m.Open(statusLimit)
	m = m.Uint(limitCount, clamp(limit.Capacity())).Uint(limitUnit, uint64(period.unit))
	if limit.Name != "" {
		m = m.Text(limitName, limit.Name)
	}
	if period.multiplier != 1 {
		var wrapper int
		m, wrapper = m.Open(limitMultiplier)
		m = m.Uint(wrapperValue, uint64(period.multiplier)).Close(wrapper)
	}
	m = m.Close(current).Uint(statusRemaining, clamp(remaining))
	m, reset := m.Open(statusReset)
	return m.Uint(durationSeconds, clamp(resetSeconds)).Close(reset)
}
