package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// A daily record has a counter with the day's total. It also has a row for each
// model: an entry whose used is the amount, and whose tail is the overage, the
// credit and the model's name. The row with no name keeps only overage and
// credit; its amount is what the other rows leave of the total.

// DailyRow is what an account used of one meter and model on one day.
type DailyRow struct {
	Model string
	// Amount includes Overage and Credit.
	Amount, Overage, Credit int64
}

func readRow(e *entry) DailyRow {
	tail := format.Reader{Rest: e.tail}
	return DailyRow{Amount: e.used, Overage: tail.Int(8), Credit: tail.Int(8), Model: string(tail.Rest)}
}

// addToDay adds a change, which is negative for a refund, to the charge's daily record.
func (b *book) addToDay(c *openCharge, change DailyRow) {
	r := c.daily
	if r == nil {
		return
	}
	r.changed = true
	total := r.counter(new(c.Daily.Total()), b.now)
	if change.Amount > 0 {
		total.add(change.Amount, false)
	} else {
		total.refund(-change.Amount, format.EndOfTime)
	}
	e, model := r.findRow(format.CutLabel(c.Daily.Model), change.Amount > 0)
	if model == "" {
		change.Amount = 0
	}
	if change == (DailyRow{}) {
		return
	}
	if e == nil {
		e = r.addEntry()
	}
	row := readRow(e)
	row.Amount = min(max(row.Amount+change.Amount, 0), format.MaxUsed)
	row.Overage += change.Overage
	row.Credit += change.Credit
	tail := format.AppendInt(nil, row.Overage, 8)
	tail = format.AppendInt(tail, row.Credit, 8)
	*e = entry{id: format.IDDailyRow, used: row.Amount, tail: append(tail, model...)}
	if row.Amount != 0 || row.Overage != 0 || row.Credit != 0 {
		e.expires = cmp.Or(total.expires, b.now+total.period)
	}
}

// findRow returns the row in which a model is counted, or nil if that is yet to
// be made, and its name. It is the row with no name, unless the model has one or may get one.
func (r *record) findRow(model string, mayAdd bool) (*entry, string) {
	var nameless *entry
	named := 0
	for _, e := range r.entries {
		if e.id != format.IDDailyRow || e.expires == 0 {
			continue
		}
		name := e.tail[format.DailyRowSize:]
		switch {
		case string(name) == model:
			return e, model
		case len(name) == 0:
			nameless = e
		default:
			named++
		}
	}
	if mayAdd && named < store.MaxModels {
		return nil, model
	}
	return nameless, ""
}

// ReadDaily returns the rows of a store.Daily record, by model. It leaves out those with no amount.
func ReadDaily(data []byte, now time.Time) ([]DailyRow, error) {
	var r record
	err := r.decode(data, now.UnixMilli())
	if err != nil {
		return nil, err
	}
	var rows []DailyRow
	var nameless DailyRow
	for _, e := range r.entries {
		if e.isLimit() {
			nameless.Amount += e.used
		}
		if e.id != format.IDDailyRow {
			continue
		}
		row := readRow(e)
		if row.Model == "" {
			nameless.Overage, nameless.Credit = row.Overage, row.Credit
		} else {
			nameless.Amount -= row.Amount
			rows = append(rows, row)
		}
	}
	nameless.Amount = max(nameless.Amount, 0)
	rows = append(rows, nameless)
	slices.SortFunc(rows, func(a, b DailyRow) int { return cmp.Compare(a.Model, b.Model) })
	evenOut(rows, func(row *DailyRow) *int64 { return &row.Overage })
	evenOut(rows, func(row *DailyRow) *int64 { return &row.Credit })
	return slices.DeleteFunc(rows, func(row DailyRow) bool { return row == DailyRow{Model: row.Model} }), nil
}

// evenOut keeps the sum of one column, but moves it between rows so that each has
// from 0 to its amount. A refund lowers the excess in its own row, also where
// another model's request had caused it.
func evenOut(rows []DailyRow, column func(*DailyRow) *int64) {
	var spare int64
	for i := range rows {
		part := column(&rows[i])
		bounded := min(max(*part, 0), rows[i].Amount)
		spare += *part - bounded
		*part = bounded
	}
	for i := range rows {
		part := column(&rows[i])
		moved := min(max(spare, -*part), rows[i].Amount-*part)
		*part += moved
		spare -= moved
	}
	// What is left was charged on another day. It stays, so that sums over days are exact.
	*column(&rows[0]) += spare
}
