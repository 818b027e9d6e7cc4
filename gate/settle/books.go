package settle

import (
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// This file has what the books get of a ticket.

func (t *Ticket) isCall() bool { return t.Entry != nil && t.Entry.Call != nil }

// Open says what a call's record has if nobody settles its ticket within a lease: the reserves which
// the policy states, and no default one.
func (s *Settler) Open(t *Ticket, lease time.Duration) {
	if !t.isCall() {
		return
	}
	costs := make([]int64, len(t.Held))
	for i := range t.Held {
		h := &t.Held[i]
		if !t.Followed || !HasDefaultReserve(h.Report) {
			costs[i] = min(h.expected(), store.MaxCount)
		}
	}
	entry := t.entryAt(costs)
	if t.Followed && !slices.ContainsFunc(entry.Lines, func(line books.Line) bool { return line.Amount > 0 }) {
		// The call's placeholder says as much.
		return
	}
	entry.Call.Basis = books.Lost
	s.Keeper.Replace(&entry, lease)
}

// entryAt returns a copy of the ticket's entry, with the costs of its held charges.
func (t *Ticket) entryAt(costs []int64) books.Entry {
	entry := *t.Entry
	entry.Lines = slices.Clone(entry.Lines)
	for i, h := range t.Held {
		if h.Line > 0 {
			entry.Lines[h.Line-1].Amount = costs[i]
		}
	}
	if entry.Call != nil {
		entry.Call = new(*entry.Call)
	}
	return entry
}

// entry is what the books get of a ticket whose request has ended so.
func (o *outcome) entry(t *Ticket, costs []int64, bases []Basis) books.Entry {
	entry := t.entryAt(costs)
	call := entry.Call
	if call == nil {
		return entry
	}
	call.Status = min(max(o.Status, 0), books.MaxStatus)
	if o.quote != nil && slices.ContainsFunc(bases, func(basis Basis) bool { return basis != "" }) {
		call.Usage = o.quote.Used(o.answer())
	}
	switch {
	case o.abandoned:
		call.Basis = books.Lost
	case slices.Contains(bases, AmountUnpriced):
		call.Basis = books.Unpriced
	case slices.Contains(bases, AmountCutShort), slices.Contains(bases, AmountMissing):
		call.Basis = books.Estimated
	}
	return entry
}

// countsOnce reports whether the books may get a ticket's entry without the store's word that it was not settled
// before. A follower ends a request once, and the books take a call once for as long as they have its id.
func (s *Settler) countsOnce(t *Ticket, o *outcome) bool {
	return o.followed || t.isCall() && s.Keeper.Now().Sub(time.UnixMilli(t.Entry.At)) < store.Day
}

// costsForRetry has 0 for each charge that the store will get from the books, so that a late settlement does not add it again.
func (s *Settler) costsForRetry(t *Ticket, costs []int64) []int64 {
	left := slices.Clone(costs)
	for i, h := range t.Held {
		if h.Line > 0 && len(t.Entry.Lines[h.Line-1].Counters) > 0 && s.Keeper.CanRepair() {
			left[i] = 0
		}
	}
	return left
}
