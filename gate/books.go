package gate

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/store"
)

// This file turns an admitted request's bill into entries for the books.

// billedHistoryDays is how long usage that can be billed is kept where the policy has no usage_history.
const billedHistoryDays = 400

// Books returns those of the gate's options. They may be nil.
func (g *Gate) Books() *books.Books { return g.options.Books }

// Keeper returns what keeps the books and the store in step. It is nil without books.
func (g *Gate) Keeper() *bookkeeper.Keeper { return g.keeper }

// storeNow is the time on the store's clock, where the books need that, and else on ours.
func (g *Gate) storeNow() time.Time {
	if g.keeper == nil {
		return time.Now()
	}
	return g.keeper.Now()
}

// makesCall reports whether an amount gets its request a record, as it is money, or tokens that the response states.
func makesCall(purpose *bill.Item, amount int64) bool {
	isMoney := records.MeterOf(purpose.Rule).Money && mayCost(purpose, amount)
	return purpose.IsUsage && (isMoney || settle.ReadsAmount(purpose.Report))
}

// mayCost is false of a final amount of 0.
func mayCost(purpose *bill.Item, amount int64) bool { return amount > 0 || purpose.Report != nil }

// isCall reports whether a bill gets its request a record.
func isCall(b *bill.Bill) bool {
	for place := range b.Size() {
		charge, purpose := b.At(place)
		if makesCall(purpose, charge.Cost) {
			return true
		}
	}
	return slices.ContainsFunc(b.Uses, func(use bill.Use) bool { return makesCall(&use.Item, use.Amount) })
}

// mustBeRecorded reports whether a bill makes a call, or can be paid by credit or as overage.
func mustBeRecorded(b *bill.Bill) bool {
	return isCall(b) || slices.ContainsFunc(chargesOf(b), func(charge store.Charge) bool { return charge.Credit.Name != "" })
}

// placeholder is a call's record as it stands if this replica dies with the decision. Whether the
// API was called is then not known, so its amounts are 0.
func (g *Gate) placeholder(a *assessment) *store.QueuedItem {
	at := g.storeNow()
	lines := a.sortLines(at, nil).later
	for i := range lines {
		lines[i].Amount = 0
	}
	entry := a.newEntry(at, lines)
	entry.Call = a.newCall(newCallID(at), lines)
	entry.Call.Basis = books.Lost
	return g.keeper.Placeholder(&entry, a.longestLease())
}

// enter gives the books what an account's request has used. What is final, and is no money, is summed at once.
// The rest goes into the ticket if there is more to learn. placeholder is nil unless the store has admitted a call.
func (g *Gate) enter(a *assessment, placeholder *store.QueuedItem, spent *receipt) {
	at, standings := spent.Now, spent.Standings
	isCounted := spent.storeErr == nil
	if !isCounted || at.IsZero() {
		at, standings = g.storeNow(), nil
	}
	lines := a.sortLines(at, standings)
	if len(lines.summed) > 0 {
		g.keeper.Add(a.newEntry(at, lines.summed), isCounted)
	}
	if len(lines.later) == 0 {
		return
	}

	entry := a.newEntry(at, lines.later)
	switch {
	case placeholder != nil:
		entry.Call = a.newCall(placeholder.ID, lines.later)
	case isCall(&a.bill):
		entry.Call = a.newCall(newCallID(at), lines.later)
	}
	if entry.Call != nil {
		spent.callID = entry.Call.ID
	}
	if len(lines.held) == 0 {
		g.keeper.End(&entry)
		g.keeper.Add(entry, isCounted)
		return
	}
	for _, held := range lines.held {
		spent.ticket.SetLine(held.record, held.place)
	}
	spent.ticket.Entry = &entry
	g.settler.Open(spent.ticket, a.longestLease())
}

func (a *assessment) newEntry(at time.Time, lines []books.Line) books.Entry {
	entry := books.Entry{At: at.UnixMilli(), KeyID: a.caller.KeyID, User: books.Text(a.bill.User), Lines: lines}
	entry.HistoryDays = int((a.policy.KeepUsage + store.Day - 1) / store.Day)
	if entry.HistoryDays == 0 && slices.ContainsFunc(lines, func(line books.Line) bool { return line.Billed() }) {
		entry.HistoryDays = billedHistoryDays
	}
	return entry
}

// newCallID starts with the call's time, which keeps the books' index compact.
func newCallID(at time.Time) string { return fmt.Sprintf("%011x%016x", at.UnixMilli(), rand.Uint64()) }

func (a *assessment) newCall(id string, lines []books.Line) *books.Call {
	call := &books.Call{
		ID:      id,
		Account: a.caller.Account,
		Method:  books.Text(a.request.Method),
		Path:    books.Text(a.request.Path()),
		Basis:   books.Reported,
	}
	for i := 0; i < len(lines) && call.Model == ""; i++ {
		call.Model = lines[i].Model
	}
	return call
}

// longestLease is how long the request may run unheard of. It is 0 for one that is followed.
func (a *assessment) longestLease() (longest time.Duration) {
	for place := 0; place < a.bill.Size() && !a.bill.Followed; place++ {
		charge, _ := a.bill.At(place)
		longest = max(longest, charge.Terms.Lease)
	}
	return longest
}
