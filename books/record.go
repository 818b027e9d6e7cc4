package books

import (
	"time"

	"github.com/plangate/plangate/store"
)

// Record is a call as the books have it, or a correction of one. None is ever changed.
type Record struct {
	// Number orders all records as they were written. A reader never sees a later one before an earlier.
	Number int64
	Time   time.Time
	KeyID  string
	// User is the end user whom the request named.
	User string
	Call
	// Corrects is the ID of the call to which this record adds, or "". Reason says why.
	Corrects, Reason string
	Charges          []Charge
	// HistoryDays is that of the call's Entry.
	HistoryDays int
}

// Charge is a line, with the parts of its amount that were beyond what is included.
type Charge struct {
	Line
	Overage int64 `json:"overage,omitempty"`
	Credit  int64 `json:"credit,omitempty"`
}

// Cost is an amount of money. Total includes the other two.
type Cost struct{ Total, Overage, Credit int64 }

// CostTo is what the record costs an account: its own, or a parent of that. Where several
// rules limit a model's price for the call, the total has that price once.
func (r *Record) CostTo(account string) Cost {
	var cost Cost
	var ofModel int64
	for _, c := range r.Charges {
		if c.Account != account || !c.Money || c.OnlyCounts {
			continue
		}
		cost.Overage += c.Overage
		cost.Credit += c.Credit
		if !c.OfModel {
			cost.Total += c.Amount
		} else if max(c.Amount, -c.Amount) > max(ofModel, -ofModel) {
			ofModel = c.Amount
		}
	}
	cost.Total += ofModel
	return cost
}

// selectRecords has the columns of recordColumns.
const selectRecords = `SELECT calls.number, calls.time, key_id, id, calls.account, end_user, method, path, status, model, usage, basis,
	corrects, reason, charges, history_days FROM calls`

func recordColumns(r *Record) []any {
	return []any{
		&r.Number, timeColumn{&r.Time}, &r.KeyID, &r.ID, &r.Account, &r.User, &r.Method, &r.Path, &r.Status, &r.Model,
		jsonColumn[map[string]int64]{&r.Usage}, &r.Basis, &r.Corrects, &r.Reason, jsonColumn[[]Charge]{&r.Charges}, &r.HistoryDays,
	}
}

// keepUntil is when a row goes that has usage from some time, in Unix milliseconds. The extra day
// keeps a day's first call as long as its last. With no history, it lets a call count once.
func keepUntil(at int64, historyDays int) int64 {
	return at + int64(historyDays+1)*store.Day.Milliseconds()
}

// addRecords numbers some records, and writes them.
func addRecords(s session, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	last, err := s.advance(usageLock, int64(len(records)))
	if err != nil {
		return err
	}
	var rows, ofParents [][]any
	for i := range records {
		r := &records[i]
		r.Number = last - int64(len(records)-1-i)
		at := r.Time.UnixMilli()
		cost := r.CostTo(r.Account)
		usage := "{}"
		if len(r.Usage) > 0 {
			usage = jsonText(r.Usage)
		}
		rows = append(rows, []any{
			r.Number, r.ID, at, r.Account, r.KeyID, r.User, r.Method, r.Path, r.Status, r.Model, usage,
			cost.Total, cost.Overage, cost.Credit, string(r.Basis), r.Corrects, r.Reason, jsonText(r.Charges),
			r.HistoryDays, keepUntil(at, r.HistoryDays),
		})
		for _, c := range r.Charges {
			if c.Account != r.Account {
				ofParents = append(ofParents, []any{c.Account, at, r.Number})
			}
		}
	}
	err = boundCalls(s, last)
	if err != nil {
		return err
	}
	err = s.insert(`INSERT INTO calls %s`, rows)
	if err != nil {
		return err
	}
	return s.insert(`INSERT INTO parents_calls %s ON CONFLICT DO NOTHING`, ofParents)
}
