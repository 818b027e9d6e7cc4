package descriptors

import (
	"slices"

	"github.com/plangate/plangate/store"
)

// counter gathers the descriptors of a request that count as one, since a
// transaction may charge a limit only once. Their limits differ at most in the
// count of a single one, through an override.
type counter struct {
	record store.Key
	// keysDigest tells the counter from others in the same record.
	keysDigest string
	// rule is the one that the first of the descriptors matched, or nil.
	rule *rule
	// limits are the largest of the descriptors'.
	limits *limits
	// group is the number of the counter's quota group, or 0 if it is no quota.
	group        int
	cost, refund int64
	// needsRoom is false while every descriptor is a refund, which always fits.
	needsRoom bool
	// mostInUse is the most that the first limit may have in use for all of the
	// descriptors to fit.
	mostInUse int64

	// isCheck says that some descriptor has own hits of 0, and hasOwnHits that some has more.
	isCheck, hasOwnHits bool
	// isFirstCall says that some descriptor has no own hits, or own hits of 1.
	isFirstCall bool

	// charge is an index into the transaction's charges, and firstLimit one into that charge's limits.
	charge, firstLimit int

	// usage is the state of each limit after the store's decision.
	usage []store.Usage
	// isOver says that some limit had no room, and is no shadow.
	isOver bool
	// admitted says that the store charged each limit that had room.
	admitted bool
	// reported says that the store left the cost out, and it was then charged as usage.
	reported bool
}

// assignCounters gives each descriptor that has limits a counter, and adds its hits to that.
func (r *Request) assignCounters(namespace string, in *domain) {
	r.namer.start(namespace, in)
	r.counters = r.counters[:0]
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		d.group = r.groupOf(i)
		if d.limits == nil {
			continue
		}
		d.counter = r.findCounter(d)
		c := &r.counters[d.counter]
		if d.group != c.group {
			r.mergeGroups(d.group, c.group)
		}
		c.add(d, d.hits(r))
	}
}

// findCounter returns the index of a descriptor's counter, which it adds if that is new.
func (r *Request) findCounter(d *Descriptor) int {
	record, keysDigest := r.namer.name(d)
	for i := range r.counters {
		c := &r.counters[i]
		if c.record.Name != record.Name {
			continue
		}
		if c.keysDigest == keysDigest {
			return i
		}
		// A record must have one class throughout a transaction.
		record.Class = c.record.Class
	}
	r.counters = append(r.counters, counter{record: record, keysDigest: keysDigest, rule: d.rule, limits: d.limits, group: d.group})
	return len(r.counters) - 1
}

func (c *counter) add(d *Descriptor, hits int64) {
	if d.limits.capacity() > c.limits.capacity() {
		c.limits = d.limits
	}
	d.earlierCost = c.cost
	if d.Refund {
		d.cost = 0
		c.refund = min(c.refund+hits, store.MaxCount)
		return
	}
	d.cost = hits
	c.cost = min(c.cost+hits, store.MaxCount)

	mostInUse := d.limits.capacity() - c.cost
	if !c.needsRoom || mostInUse < c.mostInUse {
		c.mostInUse = mostInUse
	}
	c.needsRoom = true
	c.isCheck = c.isCheck || hits == 0
	c.hasOwnHits = c.hasOwnHits || d.HasHits && hits > 0
	c.isFirstCall = c.isFirstCall || !d.HasHits || hits == 1
}

// ownCharge is the counter's charge, before any other is joined to it.
func (c *counter) ownCharge() store.Charge {
	charge := store.Charge{
		Record: c.record,
		Terms:  &c.limits.terms,
		Cost:   c.cost,
		// Cluster charges a caller's own records first, so that a flood does not touch those that all share.
		Own:         c.record.Class == store.ByAnyone,
		Alternative: c.group != 0,
		Group:       uint16(c.group),
	}
	if !c.needsRoom {
		return charge
	}
	charge.Need = c.limits.capacity() - c.mostInUse
	if charge.Need == 0 {
		// A check passes at exactly the limit, and fails past it.
		charge.Terms = &c.limits.oneMore
		charge.Need = 1
	}
	return charge
}

// listCharges returns the request's transaction, and notes each counter's place in it.
func (l *Limiter) listCharges(counters []counter) []store.Charge {
	charges := make([]store.Charge, 0, len(counters))
	for i := range counters {
		c := &counters[i]
		charge := c.ownCharge()
		c.charge = slices.IndexFunc(charges, func(other store.Charge) bool { return canJoin(&other, &charge) })
		if c.charge < 0 {
			c.charge = len(charges)
			charges = append(charges, charge)
			continue
		}
		joined := &charges[c.charge]
		c.firstLimit = len(joined.Terms.Limits)
		joined.Terms = l.joiner.join(joined.Terms, charge.Terms)
	}
	return l.appendCheckFlags(charges, counters)
}

func listRefunds(counters []counter) (refunds []store.Charge) {
	for i := range counters {
		c := &counters[i]
		if c.refund > 0 {
			refunds = append(refunds, store.Charge{Record: c.record, Terms: &c.limits.terms, Cost: c.refund})
		}
	}
	return refunds
}

// readOutcome notes in each counter what the store did with it.
func readOutcome(counters []counter, outcome *store.Outcome) {
	for i := range counters {
		c := &counters[i]
		limits := c.limits.terms.Limits
		c.usage = outcome.Standings[c.charge].Limits[c.firstLimit:][:len(limits)]
		c.isOver = !limits[0].Shadow && slices.ContainsFunc(c.usage, lacksRoom)
	}
	if outcome.Verdict != store.Admitted {
		return
	}
	for i := range counters {
		c := &counters[i]
		c.admitted = c.group == 0 || !isGroupOver(counters, c.group)
	}
}

func lacksRoom(usage store.Usage) bool { return usage.Wait > 0 }

// wasCharged reports whether the store's decision charged one of the counter's limits.
// A shadow without room is left out of a request that is admitted.
func (c *counter) wasCharged(limit int) bool { return c.admitted && !lacksRoom(c.usage[limit]) }
