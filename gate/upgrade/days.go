package upgrade

import (
	"cmp"
	"slices"
	"time"

	"github.com/plangate/plangate/books"
)

// readDay returns a row for each model of a day's record, and one with no model for the rest.
//
// The record has a counter with the day's total, and an entry for each model: used is the amount,
// and the tail has the overage, the credit and the name. The entry with no name has no amount.
func readDay(day books.ImportedDay, all entries) []books.ImportedDay {
	for _, e := range all {
		if e.expires > day.KeepUntil.UnixMilli() {
			day.KeepUntil = time.UnixMilli(e.expires)
		}
	}
	rest := day
	var rows []books.ImportedDay
	for _, e := range all {
		if e.isLimit() {
			rest.Amount += e.used
		}
		if e.id != idModel {
			continue
		}
		row := day
		row.Amount = e.used
		row.Overage = e.tail.number(8)
		row.Credit = e.tail.number(8)
		row.Model = books.Text(string(e.tail))
		if row.Model == "" {
			rest.Overage, rest.Credit = row.Overage, row.Credit
		} else {
			rest.Amount -= row.Amount
			rows = append(rows, row)
		}
	}
	rest.Amount = max(rest.Amount, 0)
	rows = addUpByModel(append(rows, rest))
	evenOut(rows, func(row *books.ImportedDay) *int64 { return &row.Overage })
	evenOut(rows, func(row *books.ImportedDay) *int64 { return &row.Credit })
	return slices.DeleteFunc(rows, func(row books.ImportedDay) bool { return row.Amount == 0 && row.Overage == 0 && row.Credit == 0 })
}

// addUpByModel sorts some rows. Names that differed only in bytes which are no text have become one.
func addUpByModel(rows []books.ImportedDay) (sums []books.ImportedDay) {
	slices.SortFunc(rows, func(a, b books.ImportedDay) int { return cmp.Compare(a.Model, b.Model) })
	for _, row := range rows {
		if len(sums) == 0 || sums[len(sums)-1].Model != row.Model {
			sums = append(sums, row)
			continue
		}
		sum := &sums[len(sums)-1]
		sum.Amount += row.Amount
		sum.Overage += row.Overage
		sum.Credit += row.Credit
	}
	return sums
}

// evenOut keeps the sum of one column, but moves it between rows so that each has
// from 0 to its amount. A refund lowered the excess in its own row, also where
// another model's request had caused it.
func evenOut(rows []books.ImportedDay, column func(*books.ImportedDay) *int64) {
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
