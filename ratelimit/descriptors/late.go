package descriptors

import (
	"context"
	"slices"

	"github.com/plangate/plangate/store"
)

// A token budget checks with hits of 0 before a request, and reports its usage
// afterwards. Envoy does not tell a report from a request, and a report that was
// refused for free would never fill the counter. So a check leaves a mark in the
// store, and own hits that are refused on a marked counter are charged after all.

// markTerms count a counter's checks for as long as a response may take.
var markTerms = store.Terms{Limits: []store.Limit{{Count: store.MaxCount, Period: store.SettleWithin}}}

// mark shares the counter's hash tag, so it takes no further trip on Cluster.
func (c *counter) mark() store.Charge {
	record := store.Key{Name: c.record.Name + ":?" + c.keys, Class: c.record.Class}
	return store.Charge{Record: record, Terms: &markTerms, Cost: 1, Need: 1, Own: record.Class == store.ByAnyone}
}

func appendMarks(charges []store.Charge, counters []counter) []store.Charge {
	for i := range counters {
		if counters[i].checks && len(charges) < store.MaxCharges {
			charges = append(charges, counters[i].mark())
		}
	}
	return charges
}

// chargeReports charges the marked counters whose own hits an outcome left out.
func (l *Limiter) chargeReports(ctx context.Context, r *Request, outcome *store.Outcome) error {
	var left []*counter
	var marks, reports []store.Charge
	for i := range r.counters {
		if c := &r.counters[i]; c.ownHits && c.isLeftOut(outcome) {
			left, marks = append(left, c), append(marks, c.mark())
		}
	}
	if len(left) == 0 {
		return nil
	}
	found, err := l.store.Decide(ctx, store.Txn{Charges: marks, Peek: true})
	if err != nil {
		return err
	}
	for i, c := range left {
		if c.reported = found.Standings[i].Limits[0].Used > 0; c.reported {
			reports = append(reports, store.Charge{Record: c.record, Terms: &c.limits.terms, Cost: c.cost})
		}
	}
	if len(reports) > 0 {
		_, err = l.store.Decide(ctx, store.Txn{Charges: reports})
	}
	return err
}

// isLeftOut reports whether none of the counter's limits was charged. An
// alternative without room is left out whole; a shadow, limit by limit.
func (c *counter) isLeftOut(outcome *store.Outcome) bool {
	usages := outcome.Standings[c.charge].Limits[c.first:][:len(c.limits.terms.Limits)]
	switch {
	case outcome.Verdict != store.Admitted:
		return true
	case c.limits.terms.Limits[0].Shadow:
		return !slices.ContainsFunc(usages, func(u store.Usage) bool { return u.Wait == 0 })
	}
	return slices.ContainsFunc(usages, func(u store.Usage) bool { return u.Wait > 0 })
}
