package keyfile

import (
	"strings"

	"github.com/plangate/plangate/keys"
)

// Header is the first row of an export as CSV.
func Header() []string { return columns[:len(columns)-1] }

// Cells is a record's row under Header.
func Cells(record *keys.Record) []string {
	e := entry{Record: *record}
	row := make([]string, len(Header()))
	for i, cell := range e.cells()[:len(row)] {
		row[i] = Guard(*cell)
	}
	return row
}

// formulaStart has the characters with which a formula starts.
const formulaStart = "=+-@\t\r"

// Guard puts an apostrophe before a cell that a spreadsheet would run as a formula.
func Guard(cell string) string {
	if isFormula(cell) {
		return "'" + cell
	}
	return cell
}

func unguard(cell string) string {
	if isFormula(cell) {
		return strings.TrimPrefix(cell, "'")
	}
	return cell
}

// isFormula looks past apostrophes, so that unguard undoes Guard for any cell.
func isFormula(cell string) bool {
	return strings.IndexAny(strings.TrimLeft(cell, "'"), formulaStart) == 0
}
