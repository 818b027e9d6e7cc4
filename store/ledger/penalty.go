package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
)

// burstGrace is how long, in milliseconds, refusals count as one burst.
const burstGrace = 1000

// An offender's record has these entries:
//
//	offences  a sliding counter over the ban's Within
//	ban       used: bans so far; mark: when the last one ends
//	backoff   expires: when the wait ends; used: its length; mark: when it may next double
//	operator  expires: when a ban by an operator ends

// penalties returns what is left of the offender's ban and backoff.
func (r *record) penalties(terms *store.Terms, now int64) (ban, backoff time.Duration) {
	for _, e := range r.entries {
		switch {
		case e.id == idOperatorBan:
			ban = max(ban, milliseconds(e.expires-now))
		case e.id == idBan && terms.Ban.After > 0:
			ban = max(ban, milliseconds(e.mark-now))
		case e.id == idBackoff && terms.MaxBackoff > 0:
			backoff = max(backoff, milliseconds(e.expires-now))
		}
	}
	return ban, backoff
}

// countOffence starts a ban if this offence is the last that the terms allow.
func (r *record) countOffence(terms *store.Ban, now int64) {
	r.changed = true
	offences := r.counter(idOffences, &store.Limit{Period: terms.Within}, now)
	if offences.add(1, false); offences.used < terms.After {
		return
	}
	offences.clear()
	ban := r.entry(idBan)
	ban.used = min(ban.used+1, int64(len(terms.For)))
	ban.mark = now + terms.For[ban.used-1].Milliseconds()
	ban.expires = ban.mark + store.BanMemory.Milliseconds()
}

// backOff doubles a wait that the caller cut short, or starts one after an
// offence whose limit needs this long; 0 means no offence.
func (r *record) backOff(longest, needed, now int64) {
	wait := r.entry(idBackoff)
	switch {
	case wait.expires > now && now >= wait.mark:
		wait.mark = max(wait.expires, now+burstGrace)
		wait.used = min(2*wait.used, longest)
		wait.expires = max(wait.expires, now+wait.used)
		r.changed = true
	case wait.expires <= now && needed > 0:
		wait.used = min(ceilDiv(needed, 1000)*1000, longest)
		wait.mark = now + min(wait.used/2, burstGrace)
		wait.expires = now + wait.used
		r.changed = true
	}
}
