package ledger

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/plangate/plangate/store"
)

// The holds entry lists the requests in flight in its tail, oldest first, as
// (ticket, time, reserve). Its used is the sum of their reserves, and its mark
// the latest time.

func (r *record) holdCount() int { return len(r.holds.tail) / holdSize }

func (r *record) holdAt(i int) (ticket uint64, at, reserve int64) {
	hold := r.holds.tail[i*holdSize:]
	return binary.LittleEndian.Uint64(hold), Uint(hold[8:14]), Uint(hold[14:holdSize])
}

// holdsUntil counts the holds made at or before a time.
func (r *record) holdsUntil(until int64) int {
	return sort.Search(r.holdCount(), func(i int) bool {
		_, at, _ := r.holdAt(i)
		return at > until
	})
}

func (r *record) crowded(terms *store.Terms, now int64) bool {
	return r.holdCount()-r.holdsUntil(now-terms.Lease.Milliseconds()) >= terms.Slots()
}

// addHold also forgets the holds that are too old to settle, or too many. Their
// reserves stay charged.
func (r *record) addHold(terms *store.Terms, ticket uint64, reserve, now int64) {
	keep := max(terms.Lease, store.SettleWithin).Milliseconds()
	forgotten := max(r.holdsUntil(now-keep), r.holdCount()+1-store.MaxHolds)
	h := &r.holds
	for i := range forgotten {
		_, _, amount := r.holdAt(i)
		h.used = max(h.used-amount, 0)
	}
	h.mark = max(h.mark, now)
	h.expires = max(h.expires, h.mark+keep)
	h.used = min(h.used+reserve, maxDebt)
	h.tail = binary.LittleEndian.AppendUint64(slices.Clip(h.tail[forgotten*holdSize:]), ticket)
	h.tail = AppendUint(AppendUint(h.tail, h.mark, 6), reserve, 6)
}

// endHold removes a ticket's hold, and returns its time and reserve.
func (r *record) endHold(ticket uint64) (at, reserve int64, found bool) {
	for i := range r.holdCount() {
		if held, at, reserve := r.holdAt(i); held == ticket {
			h := &r.holds
			h.used = max(h.used-reserve, 0)
			if h.tail = slices.Concat(h.tail[:i*holdSize], h.tail[(i+1)*holdSize:]); len(h.tail) == 0 {
				h.clear()
			}
			return at, reserve, true
		}
	}
	return 0, 0, false
}
