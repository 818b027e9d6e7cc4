//go:build extra

package e2e

import "testing"

func TestExtraTheBooksHold(t *testing.T) {
	for _, test := range faultTests {
		otherBooks := postgresBooks
		if test.books == postgresBooks {
			otherBooks = fileBooks
		}
		test.runOn(t, "extproc", otherBooks)
		for _, door := range test.otherDoors {
			test.runOn(t, door, test.books)
		}
	}
}
