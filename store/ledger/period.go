package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// followCalendar moves a Calendar counter to the period that its limit has now, after
// a change of the billing day. Usage that began within that period goes on to its
// end. Usage that began earlier belongs to a period that is over.
func (r *record) followCalendar(limit *store.Limit, now int64) {
	if limit.Window != store.Calendar {
		return
	}
	c := r.find(limit.ID())
	if c == nil || c.used == 0 {
		return
	}
	start, end := limit.CalendarSpan(time.UnixMilli(now))
	oldEnd, newEnd := c.expires, end.UnixMilli()
	// A first charge after the end shows that the clock has stepped back.
	if oldEnd == newEnd || c.mark >= newEnd {
		return
	}
	if c.mark < start.UnixMilli() {
		newEnd = now
		c.clear()
	} else {
		c.expires = newEnd
	}
	// Any later call can work out an earlier end again, but a later one must be saved before the counter expires.
	r.changed = r.changed || newEnd > oldEnd

	if limit.Beyond != store.BeyondRefuse {
		moveEnd := func(period *pair) {
			if period.time == oldEnd {
				period.time = newEnd
			}
		}
		r.changePairs(format.IDCreditDrawn, newEnd+format.ExcessMemory, moveEnd)
		r.changePairs(format.IDOverage, newEnd+format.ExcessMemory, moveEnd)
	}
	r.changePairs(format.IDNotified, newEnd, func(share *pair) {
		if uint32(share.amount) == limit.ID() {
			share.time = newEnd
		}
	})
}

// changePairs changes each pair of an entry, if the record has it, and keeps the entry until at least a time.
func (r *record) changePairs(id uint32, until int64, change func(*pair)) {
	e := r.find(id)
	if e == nil {
		return
	}
	pairs := readPairs(e.tail)
	for i := range pairs {
		change(&pairs[i])
	}
	e.tail = writePairs(pairs)
	e.expires = max(e.expires, until)
}
