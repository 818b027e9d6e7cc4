package descriptors

import (
	"slices"

	"github.com/plangate/plangate/store"
)

// counter gathers the descriptors of a request that count as one, since a
// transaction may charge a limit only once. Their limits differ at most in the count of
// a single one, through an override.
type counter struct {
	record store.Key
	keys   string
	// limits are the roomiest.
	limits       *limits
	quota        bool
	cost, refund int64
	// ceiling is the most that the first limit may have in use for the
	// descriptors to fit: all of them, or of quotas any.
	ceiling int64
	// asks is false while every descriptor is a refund, which always fits.
	asks bool
	// checks says that some descriptor's own hits are 0, and ownHits that some are more.
	checks, ownHits bool
	// reported says that the cost was charged as usage, after a refusal.
	reported bool
	// charge is an index into the transaction's, and first one into its limits.
	charge, first int
}

func (l *limits) capacity() int64 { return l.terms.Limits[0].Capacity() }

// noLimits makes a charge that always has room.
var noLimits store.Terms

// listCharges returns the charges of the request's counters, and the refunds to
// make first.
func (l *Limiter) listCharges(r *Request) (charges, refunds []store.Charge) {
	r.counters = r.counters[:0]
	// A quota with no limit passes, and so lets the others off.
	quotaPasses := false
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits != nil {
			l.claim(r, d)
		}
		quotaPasses = quotaPasses || d.Status.Quota && !d.Status.Unlimited && d.limits == nil
	}
	if len(r.counters) == 0 {
		return nil, nil
	}
	charges = make([]store.Charge, 0, len(r.counters))
	for i := range r.counters {
		c := &r.counters[i]
		// Cluster charges a caller's own records first, so a flood does not touch those that all share.
		charge := store.Charge{Record: c.record, Terms: &c.limits.terms, Cost: c.cost, Own: c.record.Class == store.ByAnyone, Alternative: c.quota}
		if c.refund > 0 {
			refunds = append(refunds, store.Charge{Record: c.record, Terms: &c.limits.terms, Cost: c.refund})
		}
		if need := c.limits.capacity() - c.ceiling; c.asks && need > 0 {
			charge.Need = need
		} else if c.asks {
			charge.Terms, charge.Need = &c.limits.oneMore, 1
		}
		c.charge = slices.IndexFunc(charges, func(other store.Charge) bool { return canJoin(&other, &charge) })
		if c.charge < 0 {
			c.charge, charges = len(charges), append(charges, charge)
		} else {
			joined := &charges[c.charge]
			c.first, joined.Terms = len(joined.Terms.Limits), l.joiner.join(joined.Terms, charge.Terms)
		}
	}
	if quotaPasses {
		charges = append(charges, store.Charge{Record: store.Key{Name: r.namer.quotaTag(), Class: store.Pinned}, Terms: &noLimits, Alternative: true})
	}
	return appendMarks(charges, r.counters), refunds
}

// claim adds a descriptor's hits to its counter.
func (l *Limiter) claim(r *Request, d *Descriptor) {
	record, keys := r.namer.name(d.Entries, d.owner, d.Override.Period, d.Status.Quota)
	d.counter = len(r.counters)
	for i := range r.counters {
		if c := &r.counters[i]; c.record.Name == record.Name {
			// A record has one class in a transaction.
			if record = c.record; c.keys == keys {
				d.counter = i
			}
		}
	}
	if d.counter == len(r.counters) {
		r.counters = append(r.counters, counter{record: record, keys: keys, limits: d.limits, quota: d.Status.Quota})
	}
	c := &r.counters[d.counter]
	if d.limits.capacity() > c.limits.capacity() {
		c.limits = d.limits
	}
	hits := int64(max(r.Hits, 1))
	if d.HasHits {
		hits = int64(min(d.Hits, store.MaxCount))
	}
	if d.cost, d.earlier = 0, c.cost; d.Refund {
		c.refund = min(c.refund+hits, store.MaxCount)
		return
	}
	d.cost, c.cost = hits, min(c.cost+hits, store.MaxCount)
	ceiling := d.limits.capacity() - c.cost
	if d.HasHits && l.options.Overdraft {
		ceiling = d.limits.capacity()
	} else if d.HasHits {
		c.checks, c.ownHits = c.checks || hits == 0, c.ownHits || hits > 0
	}
	if !c.asks || c.quota == (ceiling > c.ceiling) {
		c.ceiling, c.asks = ceiling, true
	}
}
