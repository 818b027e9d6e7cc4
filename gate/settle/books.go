package settle

import (
	"context"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/store"
)

// This file has what the books get of a ticket.

func (t *Ticket) isCall() bool { return t.Entry != nil && t.Entry.Call != nil }

// Open sees to it that a call gets a record even if nobody settles its ticket within a lease. That
// record has the reserves which the policy states, and no default one.
func (s *Settler) Open(ctx context.Context, t *Ticket, lease time.Duration) {
	if !t.isCall() {
		return
	}
	costs := make([]int64, len(t.Held))
	for i := range t.Held {
		h := &t.Held[i]
		if !t.Followed || !ReadsResponseBody(h.Report) || h.Report.ReserveWritten {
			costs[i] = min(h.expected(), store.MaxCount)
		}
	}
	entry := t.entryAt(costs)
	entry.Call.Basis = books.Lost
	s.Keeper.Open(&entry, lease)
	if !t.Local && !t.Uncounted {
		s.Keeper.Secure(ctx)
	}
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

// enter gives the books a ticket's entry, after the store has answered its settlement.
//
// If the store found no hold, the ticket was settled before, or the store has lost it. A follower knows that it
// is the second, and a call counts once for as long as the books have its id. Any other entry is left out.
func (s *Settler) enter(t *Ticket, o *outcome, costs []int64, bases []Basis, found bool, storeErr error) {
	if t.Entry == nil || s.Keeper == nil {
		return
	}
	isRemembered := t.isCall() && s.Keeper.Now().Sub(time.UnixMilli(t.Entry.At)) < store.Day
	if found || storeErr != nil || o.followed || isRemembered {
		s.Keeper.Add(o.entry(t, costs, bases), found && !t.Local && !t.Uncounted)
	}
}

// costsWithoutRepairs has 0 for each charge that the store will get from the books, so that a late settlement does not add it again.
func (s *Settler) costsWithoutRepairs(t *Ticket, costs []int64) []int64 {
	left := slices.Clone(costs)
	for i, h := range t.Held {
		if h.Line > 0 && len(t.Entry.Lines[h.Line-1].Counters) > 0 && s.Keeper != nil && s.Keeper.CanRepair() {
			left[i] = 0
		}
	}
	return left
}
