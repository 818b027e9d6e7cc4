package answer

import (
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/store"
)

// Gauge is one limit and its state. The zero value stands for no limit.
type Gauge struct {
	Limit *store.Limit
	Usage store.Usage
	// Penalty is what is left of a ban or backoff, during which nothing remains.
	Penalty time.Duration
}

// Remaining is what the caller may still spend now, without credit or overage.
// It is never negative.
func (g Gauge) Remaining() int64 {
	if g.Penalty > 0 {
		return 0
	}
	return g.Usage.Remaining(g.Limit)
}

// ResetSeconds is the time until more remains, rounded up.
func (g Gauge) ResetSeconds() int64 { return Seconds(g.reset()) }

func (g Gauge) reset() time.Duration {
	if g.Penalty > 0 && g.Limit != nil && g.Usage.Remaining(g.Limit) > 0 {
		return g.Penalty
	}
	return max(g.Penalty, g.Usage.Reset)
}

// forTemplate returns nil for the zero Gauge.
func (g Gauge) forTemplate() *placeholder.Limit {
	if g.Limit == nil {
		return nil
	}
	return &placeholder.Limit{
		Capacity:  g.Limit.Capacity(),
		Remaining: g.Remaining(),
		Used:      g.Usage.Used,
		IsMoney:   g.Limit.Money,
		Period:    g.Limit.Period,
		Reset:     g.reset(),
	}
}

// Seconds rounds up, so that a caller who waits that long is not early.
func Seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// gauges are all the limits of one request, as the store left them. The zero value has none.
type gauges struct {
	// charges, items and standings have an entry for each plan or rule.
	charges   []store.Charge
	items     []bill.Item
	standings []store.Standing
	penalty   time.Duration
}

// limitFilter picks among limits. It gets a limit, and what that limit's charge is for.
type limitFilter func(owner *bill.Item, limit *store.Limit) bool

func anyLimit(*bill.Item, *store.Limit) bool { return true }

// isShown reports whether headers may tell of a limit.
func isShown(limit *store.Limit) bool { return !limit.Shadow && !limit.Hidden }

// tightest is the shown limit with room for the fewest more requests like this
// one. Among equals, it is the one with the latest reset.
func (all *gauges) tightest(wanted limitFilter) Gauge {
	var found Gauge
	var fewest int64
	for i := range all.standings {
		charge := &all.charges[i]
		for j, usage := range all.standings[i].Limits {
			gauge := Gauge{Limit: &charge.Terms.Limits[j], Usage: usage}
			if !isShown(gauge.Limit) || !wanted(&all.items[i], gauge.Limit) {
				continue
			}
			left := gauge.Remaining() / max(charge.Need, 1)
			if left == 0 && gauge.Limit.Beyond != store.BeyondRefuse && usage.Wait == 0 {
				// Credit or overage goes on, so any other limit tells the caller more.
				left = store.MaxCount + 1
			}
			if found.Limit == nil || left < fewest || left == fewest && usage.Reset > found.Usage.Reset {
				found = gauge
				fewest = left
			}
		}
	}
	found.Penalty = all.penalty
	return found
}

// named is the shown limit with a name, or else the tightest of the rule or plan with that name.
func (all *gauges) named(name string) Gauge {
	for _, wanted := range []limitFilter{
		func(_ *bill.Item, limit *store.Limit) bool { return strings.EqualFold(limit.Name, name) },
		func(owner *bill.Item, _ *store.Limit) bool { return strings.EqualFold(owner.Name, name) },
		func(owner *bill.Item, _ *store.Limit) bool {
			return owner.Rule == nil && owner.Cap == "" && strings.EqualFold(name, placeholder.CallersPlan)
		},
	} {
		if gauge := all.tightest(wanted); gauge.Limit != nil {
			return gauge
		}
	}
	return Gauge{}
}
