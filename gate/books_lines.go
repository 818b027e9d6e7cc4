package gate

import (
	"slices"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// bookLines are what the books want of a bill.
type bookLines struct {
	// summed lines are final, and no money. All others are in later.
	summed, later []books.Line
	// held has those of later whose amount the response decides.
	held []heldLine
}

// heldLine has a line's place, and the record in the store that has its hold.
type heldLine struct {
	place  int
	record string
}

func (l *bookLines) add(line *books.Line, purpose *bill.Item, record string) {
	if purpose.Report == nil && !line.Money {
		l.summed = append(l.summed, *line)
		return
	}
	if purpose.Report != nil {
		l.held = append(l.held, heldLine{place: len(l.later), record: record})
	}
	l.later = append(l.later, *line)
}

// linesAt lists the lines of a request that has no outcome.
func (a *assessment) linesAt(at time.Time) []books.Line {
	lines := a.sortLines(at, nil)
	return slices.Concat(lines.summed, lines.later)
}

// sortLines takes the standings of the request's decision, or nil if the store has not told them.
func (a *assessment) sortLines(at time.Time, standings []store.Standing) (lines bookLines) {
	for place := range a.bill.Size() {
		charge, purpose := a.bill.At(place)
		if !mayCost(purpose, charge.Cost) {
			continue
		}
		var usage []store.Usage
		if standings != nil {
			usage = standings[place].Limits
		}
		counters := countersOf(charge, usage, at)
		isHistory := purpose.IsUsage && a.policy.KeepUsage > 0
		if counters == nil && !isHistory && !makesCall(purpose, charge.Cost) {
			continue
		}
		line := a.lineOf(purpose, charge.Cost)
		if counters != nil {
			line.Record = charge.Record.Name
			line.Counters = counters
			line.Funding = charge.Funding
		}
		lines.add(&line, purpose, charge.Record.Name)
	}
	for i := range a.bill.Uses {
		use := &a.bill.Uses[i]
		if use.Amount > 0 {
			lines.add(new(a.lineOf(&use.Item, use.Amount)), &use.Item, "")
		}
	}
	return lines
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
	for i := range charge.Terms.Limits {
		limit := &charge.Terms.Limits[i]
		if !records.IsCountedInBooks(charge, limit) {
			continue
		}
		var reset time.Duration
		if usage != nil {
			reset = usage[i].Reset
		}
		counters = append(counters, books.NewCounter(*limit, at, reset))
	}
	return counters
}
