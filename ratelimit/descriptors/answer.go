package descriptors

import (
	"time"

	"github.com/plangate/plangate/store"
)

// answer sets the statuses, and reports whether the request is within its limits.
func (l *Limiter) answer(r *Request, outcome store.Outcome) bool {
	refused, quotaFails, quotaPasses := outcome.Verdict != store.Admitted, false, false
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits != nil {
			tightest := d.tightest(&r.counters[d.counter], &outcome)
			d.Status.Limit, d.Status.Remaining, d.Status.Reset = tightest.limit, tightest.remaining, tightest.reset
			d.Status.Over = tightest.lacksRoom && !tightest.limit.Shadow
			l.seriesOf(r.Domain, d).count(tightest, d.cost, l.options.NearRatio)
		}
		// Only an overdraft is over its limit and yet admitted by the store.
		if s := &d.Status; !s.Quota {
			refused = refused || s.Over
		} else if !s.Unlimited {
			quotaFails, quotaPasses = quotaFails || s.Over, quotaPasses || !s.Over
		}
	}
	return !refused && (quotaPasses || !quotaFails)
}

// gauge is one limit as one descriptor met it.
type gauge struct {
	limit *store.Limit
	// before is what was in use, with the hits of the request's earlier descriptors.
	before    int64
	lacksRoom bool
	remaining int64
	reset     time.Duration
}

// tightest prefers a limit without room, then the least remaining, then the latest reset.
func (d *Descriptor) tightest(c *counter, outcome *store.Outcome) (tightest gauge) {
	usages := outcome.Standings[c.charge].Limits[c.first:][:len(d.limits.terms.Limits)]
	made := !c.isLeftOut(outcome)
	for i, usage := range usages {
		limit := &d.limits.terms.Limits[i]
		g := gauge{limit: limit, before: usage.Used + d.earlier, remaining: limit.Capacity() - usage.Used, reset: usage.Reset}
		charged := made && usage.Wait == 0
		if charged {
			g.before -= c.cost
		}
		if charged || c.reported {
			g.remaining = limit.Capacity() - g.before - d.cost
		}
		if g.lacksRoom = !d.Refund && g.before+d.cost > limit.Capacity(); g.lacksRoom || g.remaining < 0 {
			g.remaining = 0
		}
		switch {
		case limit.Window == store.Calendar:
			_, end := limit.CalendarSpan(outcome.Now)
			g.reset = end.Sub(outcome.Now)
		case usage.Wait == store.Never:
			g.reset = limit.Period
		case usage.Wait > 0:
			g.reset = usage.Wait
		}
		if i == 0 || g.tighterThan(&tightest) {
			tightest = g
		}
	}
	return tightest
}

func (g *gauge) tighterThan(other *gauge) bool {
	if g.lacksRoom != other.lacksRoom {
		return g.lacksRoom
	}
	return g.remaining < other.remaining || g.remaining == other.remaining && g.reset > other.reset
}
