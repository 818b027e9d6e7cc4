package descriptors

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/store"
)

// A token budget makes two calls for one request. The first call asks for room, and
// charges 0 or 1. The second, the report, comes after the response. It has the usage
// as the descriptor's "own hits": the hits_addend of the descriptor, not of the request.
//
// A refusal is normally free. But a report that does not fit must be charged, or the
// counter would never fill. Envoy does not say which calls are reports.
//
// So a first call leaves a "mark" in the store, where any replica can see it. When own
// hits are refused and there is a mark, they are charged after all. Marks have two kinds:
//
//   - A first call that charges 0, a check, marks its counter.
//   - A first call that charges 1 looks like any ordinary request, and a mark for each
//     of those would double the store's work. It marks its rule, once in remarkEvery.

// remarkEvery is how often a replica writes a rule's mark again.
const remarkEvery = 10 * time.Minute

// Marks are counters that last for as long as a response may take.
var (
	checkMarkTerms = store.Terms{Limits: []store.Limit{{Count: store.MaxCount, Period: store.SettleWithin}}}
	ruleMarkTerms  = store.Terms{Limits: []store.Limit{{Count: store.MaxCount, Period: store.SettleWithin + remarkEvery}}}
)

// checkMark has the counter's hash tag, so it takes no further trip on Cluster.
func (c *counter) checkMark() store.Charge {
	record := store.Key{Name: checkMarkName(c.record.Name, c.keysDigest), Class: c.record.Class}
	return store.Charge{Record: record, Terms: &checkMarkTerms, Cost: 1, Need: 1, Own: record.Class == store.ByAnyone}
}

func (l *Limiter) ruleMark(c *counter, in *domain) store.Charge {
	record := store.Key{Name: ruleMarkName(l.options.Namespace, in, c.rule), Class: store.Pinned}
	return store.Charge{Record: record, Terms: &ruleMarkTerms, Cost: 1, Need: 1}
}

// ruleMarkedAt is when this replica last wrote the mark of the counter's rule, in Unix seconds.
func (c *counter) ruleMarkedAt(in *domain) *atomic.Int64 {
	if c.rule == nil {
		return &in.firstCallMarked
	}
	return &c.rule.firstCallMarked
}

func (c *counter) sinceRuleMarked(in *domain, now time.Time) time.Duration {
	return now.Sub(time.Unix(c.ruleMarkedAt(in).Load(), 0))
}

// appendCheckMarks adds marks to a request's charges, so they are left only if it is admitted.
func (l *Limiter) appendCheckMarks(charges []store.Charge, counters []counter) []store.Charge {
	if l.options.Overdraft {
		return charges
	}
	for i := range counters {
		if counters[i].isCheck && len(charges) < store.MaxCharges {
			charges = append(charges, counters[i].checkMark())
		}
	}
	return charges
}

// markFirstCalls writes the marks that are due for the rules of a request that passes.
// That is decided already, so a failure is only logged, and the next request tries again.
func (l *Limiter) markFirstCalls(ctx context.Context, r *Request, in *domain, now time.Time) {
	if l.options.Overdraft {
		return
	}
	var marks []store.Charge
	var times []*atomic.Int64
	for i := range r.counters {
		c := &r.counters[i]
		markedAt := c.ruleMarkedAt(in)
		if c.isFirstCall && c.sinceRuleMarked(in, now) >= remarkEvery && !slices.Contains(times, markedAt) {
			marks = append(marks, l.ruleMark(c, in))
			times = append(times, markedAt)
		}
	}
	if len(marks) == 0 {
		return
	}
	_, err := l.store.Decide(context.WithoutCancel(ctx), store.Txn{Charges: marks})
	if err != nil {
		l.options.Log.Error("cannot mark a rule as one that may get reports of usage", zap.Error(err))
		return
	}
	for _, markedAt := range times {
		markedAt.Store(now.Unix())
	}
}

// chargeReports charges the own hits that the store left out, where they are reported usage.
func (l *Limiter) chargeReports(ctx context.Context, r *Request, in *domain, now time.Time) error {
	var leftOut []*counter
	for i := range r.counters {
		c := &r.counters[i]
		if c.hasOwnHits && c.limitsLeftOut() != nil {
			leftOut = append(leftOut, c)
		}
	}
	if len(leftOut) == 0 {
		return nil
	}
	err := l.findReports(ctx, leftOut, in, now)
	if err != nil {
		return err
	}
	var reports []store.Charge
	for _, c := range leftOut {
		if c.reported {
			reports = append(reports, store.Charge{Record: c.record, Terms: c.limitsLeftOut(), Cost: c.cost})
		}
	}
	if len(reports) == 0 {
		return nil
	}
	_, err = l.store.Decide(ctx, store.Txn{Charges: reports})
	return err
}

// limitsLeftOut returns the counter's limits that the store did not charge, or nil.
func (c *counter) limitsLeftOut() *store.Terms {
	if !c.admitted {
		return &c.limits.terms
	}
	var leftOut []store.Limit
	for i, limit := range c.limits.terms.Limits {
		if !c.wasCharged(i) {
			leftOut = append(leftOut, limit)
		}
	}
	if leftOut == nil {
		return nil
	}
	return &store.Terms{Limits: leftOut}
}

// findReports sets reported in the counters whose own hits are usage: under Overdraft,
// or where a first call has left a mark.
func (l *Limiter) findReports(ctx context.Context, counters []*counter, in *domain, now time.Time) error {
	var marks []store.Charge
	covered := map[string][]*counter{}
	lookFor := func(mark store.Charge, c *counter) {
		name := mark.Record.Name
		if covered[name] == nil {
			marks = append(marks, mark)
		}
		covered[name] = append(covered[name], c)
	}
	for _, c := range counters {
		switch {
		case l.options.Overdraft:
			c.reported = !l.options.SpareOthers || slices.ContainsFunc(c.usage, lacksRoom)
		case c.isFirstCall:
			// Own hits of 1 are a report only after a check. Otherwise they are a first call.
			lookFor(c.checkMark(), c)
		case c.sinceRuleMarked(in, now) < store.SettleWithin:
			c.reported = true
		default:
			lookFor(c.checkMark(), c)
			lookFor(l.ruleMark(c, in), c)
		}
	}
	for some := range slices.Chunk(marks, store.MaxCharges) {
		found, err := l.store.Decide(ctx, store.Txn{Charges: some, Peek: true})
		if err != nil {
			return err
		}
		for i, mark := range some {
			for _, c := range covered[mark.Record.Name] {
				c.reported = c.reported || found.Standings[i].Limits[0].Used > 0
			}
		}
	}
	return nil
}
