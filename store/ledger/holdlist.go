package ledger

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Formats 1 and 2 could list holds in a record's last entry, each as a ticket, a
// time and a reserve. The first call that deals with the record's holds moves them to its set.

// moveListToSet takes the lease of the record's terms in milliseconds, or 0 if the call does not know it.
func (r *record) moveListToSet(lease, now int64) {
	if len(r.list.tail) == 0 {
		return
	}
	settleWithin := store.SettleWithin.Milliseconds()
	for item := range slices.Chunk(r.list.tail, format.ListedHoldSize) {
		fields := format.Reader{Rest: item}
		h := &hold{ticket: uint64(fields.Int(8)), chargedAt: fields.Int(6), reserve: fields.Int(6)}
		h.due = h.chargedAt + cmp.Or(lease, settleWithin)
		if h.due <= now {
			h.lapsed = true
			h.due += settleWithin
		}
		if h.due > now {
			r.addHold(h, now)
		}
	}
	r.list.clear()
	r.changed = true
}
