// Package ledger is the arithmetic and the record format of a store, with no
// I/O and no clock. A store that can lock some keys and keep bytes under them
// needs nothing else. The Redis store runs a twin of this package in Lua, and a
// test holds the two to the same bytes.
package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
)

// Records is a store's data, locked by the caller for the length of one call.
type Records interface {
	// Get returns the data under key, or nil. The ledger does not write to it.
	Get(key store.Key) []byte
	// Put replaces the data under key; nil deletes it. The store may drop the
	// data from expires on.
	Put(key store.Key, data []byte, expires time.Time)
}

// Decide implements store.Store's Decide. After an error, nothing was put.
func Decide(records Records, now time.Time, txn store.Txn) (store.Outcome, error) {
	b, err := open(records, now, txn)
	defer b.release()
	if err != nil {
		return store.Outcome{}, err
	}
	out := store.Outcome{Verdict: store.Admitted, Now: time.UnixMilli(b.now), Standings: store.NewStandings(txn.Charges)}
	var refused, banned, anyAlternative, anyWithRoom bool
	b.lacksRoom = b.lacksRoom[:0]
	for i := range txn.Charges {
		lacksRoom, alternative := b.assess(&txn.Charges[i], &out.Standings[i]), txn.Charges[i].Alternative
		b.lacksRoom = append(b.lacksRoom, lacksRoom)
		refused, banned = refused || lacksRoom && !alternative, banned || out.Standings[i].Ban > 0
		anyAlternative, anyWithRoom = anyAlternative || alternative, anyWithRoom || alternative && !lacksRoom
	}
	if banned {
		out.Verdict = store.Banned
	} else if refused || anyAlternative && !anyWithRoom {
		out.Verdict = store.Limited
	}
	for i := range txn.Charges {
		charge, standing := &txn.Charges[i], &out.Standings[i]
		switch {
		case txn.Peek:
		case out.Verdict == store.Admitted && !b.lacksRoom[i]:
			b.charge(charge, standing, txn.Ticket)
		case out.Verdict == store.Limited:
			b.punish(charge, standing)
		}
		b.record(charge.Record).report(charge.Terms, b.now, standing)
	}
	b.save(records)
	return out, nil
}

// Settle implements store.Store's Settle. After an error, nothing was put.
func Settle(records Records, now time.Time, txn store.Txn) (bool, error) {
	b, err := open(records, now, txn)
	defer b.release()
	if err != nil {
		return false, err
	}
	settled := false
	for _, charge := range txn.Charges {
		r := b.record(charge.Record)
		if txn.Refund {
			r.refund(charge, txn.ChargedAt, b.now)
			settled = true
			continue
		}
		at, reserve, found := r.endHold(txn.Ticket)
		if !found {
			continue
		}
		settled, r.changed = true, true
		for i := range charge.Terms.Limits {
			limit := &charge.Terms.Limits[i]
			if c := r.counter(limit.ID(), limit, b.now); charge.Cost > reserve {
				c.add(charge.Cost-reserve, r.holdCount() > 0)
			} else if charge.Cost < reserve {
				c.refund(reserve-charge.Cost, at)
			}
		}
	}
	b.save(records)
	return settled, nil
}

func (r *record) refund(charge store.Charge, chargedAt time.Time, now int64) {
	at := int64(anyTime)
	if !chargedAt.IsZero() {
		at = chargedAt.UnixMilli()
	}
	for i := range charge.Terms.Limits {
		r.counter(charge.Terms.Limits[i].ID(), &charge.Terms.Limits[i], now).refund(charge.Cost, at)
	}
	r.changed = true
}

// assess fills in what would refuse the charge, and reports whether anything does.
func (b *book) assess(charge *store.Charge, standing *store.Standing) (refused bool) {
	r, terms := b.record(charge.Record), charge.Terms
	if charge.Offender.Name != "" {
		standing.Ban, standing.Backoff = b.record(charge.Offender).penalties(terms, b.now)
	}
	standing.NoFreeSlot = charge.Holds() && r.crowded(terms, b.now)
	refused = standing.Backoff > 0 || standing.NoFreeSlot && !terms.ShadowConcurrent
	for i := range terms.Limits {
		limit, usage := &terms.Limits[i], &standing.Limits[i]
		c := r.counter(limit.ID(), limit, b.now)
		excess := c.inUse() + charge.Need - limit.Capacity()
		if charge.Need == 0 || excess <= 0 {
			continue
		}
		usage.Wait = store.Never
		if charge.Need <= limit.Capacity() {
			usage.Wait, usage.Spent = milliseconds(c.timeToFree(excess)), excess > r.holds.used
		}
		refused = refused || !limit.Shadow
	}
	return refused
}

func (b *book) charge(charge *store.Charge, standing *store.Standing, ticket uint64) {
	r := b.record(charge.Record)
	if charge.Cost > 0 {
		r.arrange(charge.Terms.Limits)
	}
	if charge.Holds() {
		r.addHold(charge.Terms, ticket, charge.Cost, b.now)
		r.changed = true
	}
	for i := range charge.Terms.Limits {
		if limit := &charge.Terms.Limits[i]; charge.Cost > 0 && standing.Limits[i].Wait == 0 {
			r.counter(limit.ID(), limit, b.now).add(charge.Cost, r.holdCount() > 0)
			r.changed = true
		}
	}
}

func (b *book) punish(charge *store.Charge, standing *store.Standing) {
	if charge.Offender.Name == "" {
		return
	}
	terms := charge.Terms
	var needed time.Duration
	for i, usage := range standing.Limits {
		if charge.Own && usage.Spent && !terms.Limits[i].Shadow {
			needed = max(needed, usage.Wait)
		}
	}
	standing.Offence = needed > 0
	offender := b.record(charge.Offender)
	if standing.Offence && terms.Ban.After > 0 {
		offender.countOffence(&terms.Ban, b.now)
	}
	if terms.MaxBackoff > 0 {
		offender.backOff(terms.MaxBackoff.Milliseconds(), needed.Milliseconds(), b.now)
	}
	standing.Ban, standing.Backoff = offender.penalties(terms, b.now)
}

// Report fills in what is used of each limit in a record, and when more remains.
func Report(data []byte, terms *store.Terms, now time.Time, standing *store.Standing) error {
	b := books.Get().(*book)
	defer b.release()
	r := b.add(store.Key{})
	err := r.decode(data, now.UnixMilli())
	r.report(terms, now.UnixMilli(), standing)
	return err
}

func (r *record) report(terms *store.Terms, now int64, standing *store.Standing) {
	for i := range terms.Limits {
		limit, usage := &terms.Limits[i], &standing.Limits[i]
		c := r.counter(limit.ID(), limit, now)
		if usage.Used = c.inUse(); usage.Used > 0 {
			usage.Reset = milliseconds(c.timeToFree(min(max(usage.Used-limit.Capacity(), 0)+1, usage.Used)))
		}
	}
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
