package ratelimit

import (
	"math"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/store"
)

// Field numbers, by message. Tests hold them to go-control-plane.
const (
	responseCode           = 1
	responseStatuses       = 2
	responseHeaders        = 3
	responseRequestHeaders = 4
	responseBody           = 5
	responseMetadata       = 6

	statusCode      = 1
	statusLimit     = 2
	statusRemaining = 3
	statusReset     = 4

	limitCount = 1
	limitUnit  = 2
	limitName  = 3

	durationSeconds = 1
)

const (
	codeOK        = uint64(rlsv3.RateLimitResponse_OK)
	codeOverLimit = uint64(rlsv3.RateLimitResponse_OVER_LIMIT)
)

func encodeOK() wire.Message { return wire.Message{}.Uint(responseCode, codeOK) }

// encode writes a RateLimitResponse. Every refusal is OVER_LIMIT, since the
// service cannot pick a status; Envoy's config reads that from the metadata.
func encode(d *gate.Decision, descriptors int) wire.Message {
	code := codeOf(d.Allowed())
	m := make(wire.Message, 0, 384+len(d.Body)+len(d.Ticket)).Uint(responseCode, code)
	for range descriptors {
		m = addStatus(m, code, d.Tightest)
	}
	for _, h := range d.Headers {
		// This filter can only append. Envoy's config adds the others from the metadata.
		if !d.Allowed() || h.Merge() != gate.IfAbsent {
			m = m.Pair(responseHeaders, h.Name, h.Value)
		}
	}
	if !d.Allowed() {
		return door.AddMetadata(m.Text(responseBody, d.Body), responseMetadata, d)
	}
	for _, h := range d.Caller.Headers() {
		if h.Value != "" {
			m = m.Pair(responseRequestHeaders, h.Name, h.Value)
		}
	}
	return door.AddMetadata(m, responseMetadata, d)
}

func addStatus(m wire.Message, code uint64, g gate.Gauge) wire.Message {
	m, status := m.Open(responseStatuses)
	m = m.Uint(statusCode, code)
	if g.Limit == nil {
		return m.Close(status)
	}
	return addLimit(m, g.Limit, g.Remaining(), g.ResetSeconds()).Close(status)
}

// addLimit adds a limit's fields to an open status.
func addLimit(m wire.Message, l *store.Limit, remaining, resetSeconds int64) wire.Message {
	m, limit := m.Open(statusLimit)
	m = m.Uint(limitCount, clamp(l.Capacity())).Uint(limitUnit, uint64(unit(l.Period)))
	if l.Name != "" {
		m = m.Text(limitName, l.Name)
	}
	m = m.Close(limit)
	m = m.Uint(statusRemaining, clamp(remaining))
	m, reset := m.Open(statusReset)
	return m.Uint(durationSeconds, clamp(resetSeconds)).Close(reset)
}

// clamp fits a count into the API's 32 bits.
func clamp(n int64) uint64 { return uint64(min(max(n, 0), math.MaxUint32)) }

func unit(period time.Duration) rlsv3.RateLimitResponse_RateLimit_Unit {
	switch period {
	case time.Second:
		return rlsv3.RateLimitResponse_RateLimit_SECOND
	case time.Minute:
		return rlsv3.RateLimitResponse_RateLimit_MINUTE
	case time.Hour:
		return rlsv3.RateLimitResponse_RateLimit_HOUR
	case store.Day:
		return rlsv3.RateLimitResponse_RateLimit_DAY
	case store.Week:
		return rlsv3.RateLimitResponse_RateLimit_WEEK
	case store.Month:
		return rlsv3.RateLimitResponse_RateLimit_MONTH
	case store.Year:
		return rlsv3.RateLimitResponse_RateLimit_YEAR
	}
	return rlsv3.RateLimitResponse_RateLimit_UNKNOWN
}
