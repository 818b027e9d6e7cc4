package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// An offender's record has these entries:
//
//	offences        a sliding counter over the ban's Within
//	ban             used: bans so far; mark: when the last one ends
//	ban's cause     expires: when that ban ends; mark: when it began; used: the offences; tail: the limit's name
//	backoff         expires: when the wait ends; used: its length; mark: when it may next double
//	operator's ban  expires: when it ends; mark: when it began

// penalties returns what is left of the offender's ban and backoff.
func (r *record) penalties(terms *store.Terms, now int64) (ban, backoff time.Duration) {
	for _, e := range r.entries {
		switch {
		case e.id == format.IDOperatorBan:
			ban = max(ban, milliseconds(e.expires-now))
		case e.id == format.IDBan && terms.Ban.After > 0:
			ban = max(ban, milliseconds(e.mark-now))
		case e.id == format.IDBackoff && terms.MaxBackoff > 0:
			backoff = max(backoff, milliseconds(e.expires-now))
		}
	}
	return ban, backoff
}

// punish applies the penalties of a refused request.
func (b *book) punish(c *openCharge, standing *store.Standing) {
	terms := c.Terms
	broken, spentWait := c.brokenLimit(standing)
	standing.Offence = broken != nil
	if standing.Offence && terms.Ban.After > 0 {
		b.countOffence(c, broken.Name)
	}
	if terms.MaxBackoff > 0 {
		c.offender.backOff(terms.MaxBackoff.Milliseconds(), spentWait.Milliseconds(), b.now)
	}
	standing.Ban, standing.Backoff = c.offender.penalties(terms, b.now)
}

// brokenLimit returns the first limit that makes the request an offence, or nil. It
// also returns the longest wait of those that are spent.
func (c *openCharge) brokenLimit(standing *store.Standing) (broken *store.Limit, spentWait time.Duration) {
	for i, usage := range standing.Limits {
		limit := &c.Terms.Limits[i]
		if !c.Own || limit.Shadow || usage.Wait == 0 {
			continue
		}
		if limit.Beyond == store.BeyondCredit && c.lacksBalance() {
			continue
		}
		if usage.Spent {
			spentWait = max(spentWait, usage.Wait)
		}
		admitsNothing := limit.Capacity() == 0 && limit.Beyond == store.BeyondRefuse
		if broken == nil && (usage.Spent || admitsNothing) {
			broken = limit
		}
	}
	return broken, spentWait
}

// offend counts an offence that no limit saw.
func (b *book) offend(c *openCharge, standing *store.Standing) {
	standing.Offence = true
	if c.Terms.Ban.After > 0 {
		b.countOffence(c, "")
	}
	standing.Ban, standing.Backoff = c.offender.penalties(c.Terms, b.now)
}

// countOffence starts a ban if this offence is the last that the terms allow. It
// takes the name of the limit that was broken, if any.
func (b *book) countOffence(c *openCharge, limit string) {
	r, terms, now := c.offender, &c.Terms.Ban, b.now
	r.changed = true
	offences := newCounter(r.entry(format.IDOffences), &store.Limit{Period: terms.Within}, now)
	offences.add(1, false)
	if offences.used < terms.After {
		return
	}
	offences.clear()
	ban := r.entry(format.IDBan)
	ban.used = min(ban.used+1, int64(len(terms.For)))
	ban.mark = now + terms.For[ban.used-1].Milliseconds()
	ban.expires = ban.mark + store.BanMemory.Milliseconds()
	cause := r.entry(format.IDBanCause)
	*cause = entry{id: cause.id, expires: ban.mark, used: terms.After, mark: now, tail: []byte(format.CutLabel(limit))}
	if c.Notify != nil {
		b.noteBan(r, ban.mark)
	}
}

// backOff doubles a wait that the caller cut short. Otherwise it starts one as
// long as limitWait, which is 0 if the request was no offence.
func (r *record) backOff(longest, limitWait, now int64) {
	wait := r.entry(format.IDBackoff)
	switch {
	case wait.expires > now && now >= wait.mark:
		wait.mark = max(wait.expires, now+format.BurstGrace)
		wait.used = min(2*wait.used, longest)
		wait.expires = max(wait.expires, now+wait.used)
		r.changed = true
	case wait.expires <= now && limitWait > 0:
		wait.used = min(format.CeilDiv(limitWait, 1000)*1000, longest)
		wait.mark = now + min(wait.used/2, format.BurstGrace)
		wait.expires = now + wait.used
		r.changed = true
	}
}
