package storetest

import (
	"slices"

	"github.com/plangate/plangate/store"
)

var journalTests = map[string]func(*rig){"a journal lists by subject, newest first, and drops old lines": testJournal}

func testJournal(r *rig) {
	journal, isJournal := store.As[store.Journal](r.store)
	if !isJournal {
		r.Skip("the store is no store.Journal")
	}
	lines := []store.Line{
		{ID: "01", Subject: "acme", Text: "first"},
		{ID: "02", Text: "about nobody"},
		{ID: "03", Subject: "acme 2", Text: "ü"},
		{ID: "04", Subject: "acme", Text: "last"},
	}
	// They come out of order, and one comes twice.
	for _, i := range []int{1, 0, 3, 2, 3} {
		err := journal.AppendLine(r.Context(), "n", lines[i])
		if err != nil {
			r.Fatal(err)
		}
	}
	expect := func(namespace, subject, before string, limit int, want ...store.Line) {
		r.Helper()
		got, err := journal.Lines(r.Context(), namespace, subject, before, limit)
		if err != nil || !slices.Equal(got, want) {
			r.Errorf("lines about %q before %q: %v, %v; want %v", subject, before, got, err, want)
		}
	}
	expect("n", "", "", 3, lines[3], lines[2], lines[1])
	expect("n", "", "02", 9, lines[0])
	expect("n", "acme", "", 9, lines[3], lines[0])
	expect("n", "acme", "04", 9, lines[0])
	expect("other", "", "", 9)

	err := journal.DropLines(r.Context(), "n", "03")
	if err != nil {
		r.Fatal(err)
	}
	expect("n", "", "", 9, lines[3], lines[2])
	expect("n", "acme", "", 9, lines[3])
}
