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
// So a first call raises a flag in the store, where any replica can see it. When own
// hits are refused and a flag is raised, they are charged after all. Flags have two kinds:
//
//   - A first call that charges 0, a check, flags its counter.
//   - A first call that charges 1 looks like any ordinary request, and a flag for each
//     of those would double the store's work. It flags its rule, once in raiseAgainAfter.

// raiseAgainAfter is how often a replica raises a rule's flag again.
const raiseAgainAfter = 10 * time.Minute

// A flag stays raised for as long as a response may take.
var (
	checkFlagTerms = store.FlagTerms(store.SettleWithin)
	ruleFlagTerms  = store.FlagTerms(store.SettleWithin + raiseAgainAfter)
)

// checkFlag has the counter's hash tag, so it takes no further trip on Cluster.
func (c *counter) checkFlag() store.Flag {
	record := store.Key{Name: checkFlagName(c.record.Name, c.keysDigest), Class: c.record.Class}
	return store.Flag{Record: record, Terms: checkFlagTerms}
}

func (l *Limiter) ruleFlag(c *counter, in *domain) store.Flag {
	record := store.Key{Name: ruleFlagName(l.options.Namespace, in, c.rule), Class: store.Pinned}
	return store.Flag{Record: record, Terms: ruleFlagTerms}
}

// ruleFlaggedAt is when this replica last raised the flag of the counter's rule, in Unix seconds.
func (c *counter) ruleFlaggedAt(in *domain) *atomic.Int64 {
	if c.rule == nil {
		return &in.firstCallFlagged
	}
	return &c.rule.firstCallFlagged
}

func (c *counter) sinceRuleFlagged(in *domain, now time.Time) time.Duration {
	return now.Sub(time.Unix(c.ruleFlaggedAt(in).Load(), 0))
}

// appendCheckFlags adds flags to a request's charges, so they are raised only if it is admitted.
func (l *Limiter) appendCheckFlags(charges []store.Charge, counters []counter) []store.Charge {
	if l.options.Overdraft {
		return charges
	}
	for i := range counters {
		if counters[i].isCheck && len(charges) < store.MaxCharges {
			charge := counters[i].checkFlag().Raise()
			charge.Own = charge.Record.Class == store.ByAnyone
			charges = append(charges, charge)
		}
	}
	return charges
}

// flagFirstCalls raises the flags that are due for the rules of a request that passes.
// That is decided already, so a failure is only logged, and the next request tries again.
func (l *Limiter) flagFirstCalls(ctx context.Context, r *Request, in *domain, now time.Time) {
	if l.options.Overdraft {
		return
	}
	var flags store.Flags
	var times []*atomic.Int64
	for i := range r.counters {
		c := &r.counters[i]
		flaggedAt := c.ruleFlaggedAt(in)
		if c.isFirstCall && c.sinceRuleFlagged(in, now) >= raiseAgainAfter && !slices.Contains(times, flaggedAt) {
			flags = append(flags, l.ruleFlag(c, in))
			times = append(times, flaggedAt)
		}
	}
	if len(flags) == 0 {
		return
	}
	err := flags.Raise(context.WithoutCancel(ctx), l.store)
	if err != nil {
		l.options.Log.Error("cannot flag a rule as one that may get reports of usage", zap.Error(err))
		return
	}
	for _, flaggedAt := range times {
		flaggedAt.Store(now.Unix())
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
// or where a first call has raised a flag.
func (l *Limiter) findReports(ctx context.Context, counters []*counter, in *domain, now time.Time) error {
	var flags store.Flags
	covered := map[string][]*counter{}
	lookFor := func(flag store.Flag, c *counter) {
		name := flag.Record.Name
		if covered[name] == nil {
			flags = append(flags, flag)
		}
		covered[name] = append(covered[name], c)
	}
	for _, c := range counters {
		switch {
		case l.options.Overdraft:
			c.reported = !l.options.SpareOthers || slices.ContainsFunc(c.usage, lacksRoom)
		case c.isFirstCall:
			// Own hits of 1 are a report only after a check. Otherwise they are a first call.
			lookFor(c.checkFlag(), c)
		case c.sinceRuleFlagged(in, now) < store.SettleWithin:
			c.reported = true
		default:
			lookFor(c.checkFlag(), c)
			lookFor(l.ruleFlag(c, in), c)
		}
	}
	for some := range slices.Chunk(flags, store.MaxCharges) {
		raised, err := some.Raised(ctx, l.store)
		if err != nil {
			return err
		}
		for i, flag := range some {
			for _, c := range covered[flag.Record.Name] {
				c.reported = c.reported || raised[i]
			}
		}
	}
	return nil
}
