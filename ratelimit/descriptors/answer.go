package descriptors

import (
	"time"

	"github.com/plangate/plangate/store"
)

// setStatuses tells each descriptor how it stands, and counts its hits in the metrics.
func (l *Limiter) setStatuses(r *Request, now time.Time) {
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits == nil {
			continue
		}
		tightest := d.tightestLimit(&r.counters[d.counter], now)
		d.Status.Limit = tightest.limit
		d.Status.Remaining = tightest.remaining
		d.Status.Reset = tightest.reset
		d.Status.Over = tightest.lacksRoom && !tightest.limit.Shadow
		d.Status.GroupOver = d.group != 0 && isGroupOver(r.counters, d.group)
		d.shadowed = tightest.lacksRoom && tightest.limit.Shadow
		l.options.Metrics.countHits(r.Domain, d, d.hits(r), tightest)
	}
}

// limitState is one limit as one descriptor met it.
type limitState struct {
	limit *store.Limit
	// usedBefore is what was in use, with the hits of the request's earlier descriptors.
	usedBefore int64
	lacksRoom  bool
	remaining  int64
	reset      time.Duration
}

func (d *Descriptor) tightestLimit(c *counter, now time.Time) limitState {
	tightest := d.stateOf(c, 0, now)
	for i := 1; i < len(d.limits.terms.Limits); i++ {
		state := d.stateOf(c, i, now)
		if state.isTighterThan(&tightest) {
			tightest = state
		}
	}
	return tightest
}

// stateOf describes the descriptor's limit at an index.
func (d *Descriptor) stateOf(c *counter, index int, now time.Time) limitState {
	limit := &d.limits.terms.Limits[index]
	usage := c.usage[index]
	state := limitState{limit: limit, usedBefore: usage.Used + d.earlierCost, reset: resetOf(limit, usage, now)}
	if c.wasCharged(index) {
		state.usedBefore -= c.cost
	}
	usedAfter := state.usedBefore + d.cost
	state.lacksRoom = !d.Refund && usedAfter > limit.Capacity()
	switch {
	case state.lacksRoom:
		state.remaining = 0
	case c.wasCharged(index) || c.reported:
		state.remaining = max(limit.Capacity()-usedAfter, 0)
	default:
		state.remaining = max(limit.Capacity()-usage.Used, 0)
	}
	return state
}

// resetOf gives a Status its Reset.
func resetOf(limit *store.Limit, usage store.Usage, now time.Time) time.Duration {
	switch {
	case limit.Window == store.Calendar:
		_, end := limit.CalendarSpan(now)
		return end.Sub(now)
	case usage.Wait == store.Never:
		return limit.Period
	case usage.Wait > 0:
		return usage.Wait
	}
	return usage.Reset
}

// isTighterThan prefers a limit without room, then the least remaining, then the latest reset.
func (s *limitState) isTighterThan(other *limitState) bool {
	if s.lacksRoom != other.lacksRoom {
		return s.lacksRoom
	}
	if s.remaining != other.remaining {
		return s.remaining < other.remaining
	}
	return s.reset > other.reset
}
