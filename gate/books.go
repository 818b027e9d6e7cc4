package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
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

// makesCall reports whether a charge gets its request a record, as it is money, or tokens that the response states.
func makesCall(purpose *bill.Item) bool {
	return purpose.IsUsage && (records.MeterOf(purpose.Rule).Money || settle.ReadsAmount(purpose.Report))
}

// mustBeRecorded reports whether a bill makes a call, or can be paid by credit or as overage.
func mustBeRecorded(b *bill.Bill) bool {
	for place := range b.Size() {
		charge, purpose := b.At(place)
		if makesCall(purpose) || charge.Credit.Name != "" {
			return true
		}
	}
	return slices.ContainsFunc(b.Uses, func(use bill.Use) bool { return makesCall(&use.Item) })
}

// enter gives the books what an account's request has used. What is final, and is no money, is summed
// at once. The rest goes into the ticket if there is more to learn, and is a call if it is money or tokens.
func (g *Gate) enter(ctx context.Context, a *assessment, spent *receipt) {
	at := spent.Now
	isCounted := spent.storeErr == nil
	if !isCounted || at.IsZero() {
		at = g.storeNow()
	}
	var summed, later []books.Line
	isCall, isHeld := false, false
	a.eachLine(at, spent, func(line books.Line, record string, report *parsed.Report) {
		isCall = isCall || !line.OnlyCounts && (line.Money || settle.ReadsAmount(report))
		if report == nil && !line.Money {
			summed = append(summed, line)
			return
		}
		if report != nil {
			isHeld = true
			spent.ticket.SetLine(record, len(later))
		}
		later = append(later, line)
	})

	entry := books.Entry{At: at.UnixMilli(), KeyID: a.caller.KeyID, User: books.Text(a.bill.User)}
	if len(summed) > 0 {
		g.keeper.Add(a.withLines(entry, summed), isCounted)
	}
	if len(later) == 0 {
		return
	}
	held := a.withLines(entry, later)
	if isCall {
		held.Call = a.newCall(at, later)
		spent.callID = held.Call.ID
	}
	if isHeld {
		spent.ticket.Entry = &held
		g.settler.Open(ctx, spent.ticket, a.longestLease())
		return
	}
	g.keeper.Add(held, isCounted)
	if isCounted {
		g.keeper.WaitUntilStored(ctx)
	}
}

func (a *assessment) withLines(entry books.Entry, lines []books.Line) books.Entry {
	entry.Lines = lines
	entry.HistoryDays = int((a.policy.KeepUsage + store.Day - 1) / store.Day)
	if entry.HistoryDays == 0 && slices.ContainsFunc(lines, func(line books.Line) bool { return line.Billed() }) {
		entry.HistoryDays = billedHistoryDays
	}
	return entry
}

// newCall gives a call an id that starts with its time, which keeps the books' index compact.
func (a *assessment) newCall(at time.Time, lines []books.Line) *books.Call {
	call := &books.Call{
		ID:      fmt.Sprintf("%011x%016x", at.UnixMilli(), rand.Uint64()),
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

// linesOf lists the lines of a request that has no outcome.
func (a *assessment) linesOf(at time.Time) (lines []books.Line) {
	a.eachLine(at, new(receipt), func(line books.Line, _ string, _ *parsed.Report) { lines = append(lines, line) })
	return lines
}

// eachLine visits what the books want of the bill, with each line's record in the store and, if the response decides its amount, how.
func (a *assessment) eachLine(at time.Time, spent *receipt, visit func(line books.Line, record string, report *parsed.Report)) {
	keepsHistory := a.policy.KeepUsage > 0
	for place := range a.bill.Size() {
		charge, purpose := a.bill.At(place)
		var usage []store.Usage
		if spent.storeErr == nil && place < len(spent.Standings) {
			usage = spent.Standings[place].Limits
		}
		line := a.lineOf(purpose, charge.Cost)
		line.Counters = countersOf(charge, usage, at)
		if line.Counters != nil {
			line.Record = charge.Record.Name
			line.Funding = charge.Funding
		}
		isWanted := line.Counters != nil || purpose.IsUsage && keepsHistory || makesCall(purpose)
		if isWanted && (line.Amount > 0 || purpose.Report != nil) {
			visit(line, charge.Record.Name, purpose.Report)
		}
	}
	for i := range a.bill.Uses {
		use := &a.bill.Uses[i]
		if use.Amount > 0 {
			visit(a.lineOf(&use.Item, use.Amount), "", nil)
		}
	}
}

func (a *assessment) lineOf(purpose *bill.Item, amount int64) books.Line {
	line := books.Line{
		Account: a.caller.Account, Plan: a.caller.Plan, Meter: records.MeterOf(purpose.Rule), Model: books.Text(purpose.Model),
		Amount: min(amount, store.MaxCount), OnlyCounts: !purpose.IsUsage, OfModel: purpose.Share.Unit == parsed.LLMCost,
	}
	line.Money = line.Money || purpose.Parts != nil
	if purpose.Parent != nil {
		line.Account = purpose.Parent.Account
		line.Plan = ""
	}
	if purpose.Parent != nil && purpose.Parent.Plan != nil {
		line.Plan = purpose.Parent.Plan.Name
	}
	return line
}

// countersOf lists the limits of a charge that the books count. usage is nil if the store has not told it.
func countersOf(charge *store.Charge, usage []store.Usage, at time.Time) (counters []books.Counter) {
	for i, limit := range charge.Terms.Limits {
		if !books.IsCounted(limit) || !records.IsOfAccount(charge.Record) {
			continue
		}
		if charge.Record.Class == store.ByAccount && charge.Label == "" && limit.Beyond == store.BeyondRefuse {
			// A client can make up such records without end, so only those by model are kept.
			continue
		}
		var reset time.Duration
		if usage != nil {
			reset = usage[i].Reset
		}
		counters = append(counters, books.NewCounter(limit, at, reset))
	}
	return counters
}
