package books

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"
)

// The errors of a correction.
var (
	ErrNoCall       = errors.New("there is no call with this id")
	ErrIsCorrection = errors.New("this record is a correction; name the call that it corrects")
	ErrNoMoney      = errors.New("this call was charged in no rule that counts money")
)

// Correction says what a call should have cost.
type Correction struct {
	CallID string
	// Cost is the call's whole cost to its account, in millionths. It is not negative.
	Cost   int64
	Reason string
	// At is when the correction is made. It is in that day's usage, as the call's day may have been invoiced.
	At time.Time
}

// Correct adds a record with the difference, and returns it. It returns nil if
// the call comes to that cost already, so it is safe to send again.
func (b *Books) Correct(ctx context.Context, correction Correction) (added *Record, err error) {
	err = b.transact(ctx, usageLock, func(s session) error {
		call, count, err := readCorrected(s, correction.CallID)
		if err != nil || call.CostTo(call.Account).Total == correction.Cost {
			return err
		}
		lines := linesAtCost(call, correction.Cost)
		p, err := startPosting(s, lines)
		if err != nil {
			return err
		}
		record := *call
		record.ID = correctionID(call.ID, count)
		record.Time = correction.At
		record.Usage = nil
		record.Basis = Reported
		record.Corrects = call.ID
		record.Reason = correction.Reason
		entry := &Entry{At: correction.At.UnixMilli(), KeyID: call.KeyID, User: call.User, HistoryDays: call.HistoryDays, Lines: lines}
		record.Charges = p.addDifference(call, entry)
		err = p.save(s)
		if err != nil {
			return err
		}
		records := []Record{record}
		added = &records[0]
		return addRecords(s, records)
	})
	if err != nil {
		return nil, err
	}
	return added, nil
}

// readCorrected returns a call with all of its corrections added to its charges, and how many records that took.
func readCorrected(s session, id string) (call *Record, count int, err error) {
	records, err := list(s, recordColumns, selectRecords+` WHERE namespace = $1 AND id = $2`, id)
	switch {
	case err != nil:
		return nil, 0, err
	case len(records) == 0:
		return nil, 0, ErrNoCall
	case records[0].Corrects != "":
		return nil, 0, ErrIsCorrection
	}
	call = &records[0]
	if !slices.ContainsFunc(call.Charges, func(c Charge) bool { return c.Money && !c.OnlyCounts && c.Account == call.Account }) {
		return nil, 0, ErrNoMoney
	}
	corrections, err := list(s, recordColumns, selectRecords+` WHERE namespace = $1 AND corrects <> '' AND corrects = $2`, id)
	for _, correction := range corrections {
		for i, change := range correction.Charges {
			call.Charges[i].Amount += change.Amount
			call.Charges[i].Overage += change.Overage
			call.Charges[i].Credit += change.Credit
		}
	}
	return call, 1 + len(corrections), err
}

// linesAtCost returns a call's lines as they would be at another cost. All in money keep their
// proportions, also those of parents and caps.
func linesAtCost(call *Record, cost int64) []Line {
	scaled := Record{Charges: slices.Clone(call.Charges)}
	before := call.CostTo(call.Account).Total
	for i := range scaled.Charges {
		c := &scaled.Charges[i]
		switch {
		case !c.Money:
		case before > 0:
			product := new(big.Int).Mul(big.NewInt(c.Amount), big.NewInt(cost))
			c.Amount = product.Div(product, big.NewInt(before)).Int64()
		case c.OnlyCounts || scaled.CostTo(c.Account).Total == 0:
			c.Amount = cost
		}
	}

	// What rounding has left over goes to the account's first line that the total follows.
	for i := range scaled.Charges {
		c := &scaled.Charges[i]
		if c.Money && !c.OnlyCounts && c.Account == call.Account {
			c.Amount += cost - scaled.CostTo(call.Account).Total
		}
	}
	lines := make([]Line, len(scaled.Charges))
	for i, c := range scaled.Charges {
		lines[i] = c.Line
	}
	return lines
}

// addDifference books what an entry's lines have more or less than a call's charges, and returns that. More is
// billed as new usage is. Less gives back what the call was billed: overage first, then credit.
func (p *posting) addDifference(call *Record, entry *Entry) []Charge {
	admitted := call.Time.UnixMilli()
	changes := make([]Charge, min(len(entry.Lines), len(call.Charges)))
	for i := range changes {
		line, billed := entry.Lines[i], call.Charges[i]
		line.Amount -= billed.Amount
		change := Charge{Line: line}
		if line.Amount > 0 {
			change = p.split(line, admitted)
		} else {
			change.Overage = max(line.Amount, -billed.Overage)
			change.Credit = max(line.Amount-change.Overage, -billed.Credit)
		}
		p.add(&change, admitted, entry)
		changes[i] = change
	}
	return changes
}

// correctionID names a call's correction by its number, from 1.
func correctionID(id string, number int) string { return fmt.Sprint(id, "-", number) }

func lateEndID(id string) string { return id + "-end" }

// addLateEnd makes a record the correction of a lost call, whose real end an entry has.
func (p *posting) addLateEnd(record *Record, entry *Entry, lost *Record) {
	record.ID = lateEndID(lost.ID)
	record.Corrects = lost.ID
	record.Reason = "The call ended after it was recorded as lost."
	record.Charges = p.addDifference(lost, entry)
	record.Usage = map[string]int64{}
	maps.Copy(record.Usage, entry.Call.Usage)
	for kind, count := range lost.Usage {
		record.Usage[kind] -= count
	}
}
