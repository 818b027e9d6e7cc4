package storetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
)

// expectItems takes up to limit items for a minute. Each is given as its ID, text and attempts.
func (r *rig) expectItems(limit int, want ...string) {
	r.Helper()
	items, err := part[store.Board](r).Take(r.Context(), "n", "q", limit, time.Minute)
	r.noError(err)
	var got []string
	for _, item := range items {
		got = append(got, fmt.Sprint(item.ID, " ", item.Text, " ", item.Attempts))
	}
	equal(r, "items", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
}

func (r *rig) expectWaiting(namespace, queue string, want int64) {
	r.Helper()
	backlog, err := part[store.Board](r).Backlog(r.Context(), namespace, queue)
	r.noError(err)
	equal(r, "backlog", backlog, store.Backlog{Waiting: want})
}

// exchange writes to the log "l", checks what it reads, and returns the next cursor.
func (r *rig) exchange(cursor, entry string, want ...string) string {
	r.Helper()
	entries, next, err := part[store.Board](r).Exchange(r.Context(), "n", "l", cursor, entry)
	r.noError(err)
	equal(r, "entries", fmt.Sprintf("%q", entries), fmt.Sprintf("%q", want))
	equal(r, "has a cursor", next != "", true)
	return next
}

var boardTests = map[string]func(*rig){
	"notes are kept until they are deleted": func(r *rig) {
		board := part[store.Board](r)
		for _, want := range []string{"one", "two", ""} {
			r.noError(board.SetNote(r.Context(), "n", "a", want, time.Hour))
			got, err := board.Note(r.Context(), "n", "a")
			r.noError(err)
			equal(r, "note", got, want)
		}
	},

	"all readers of a log get the same entries from their start on": func(r *rig) {
		first := r.exchange("", "")
		second := r.exchange("", "a b", "a b")
		_, _, err := part[store.Board](r).Exchange(r.Context(), "n", "other", "", "x")
		r.noError(err)
		first = r.exchange(first, "c", "a b", "c")
		r.exchange(first, "")
		r.exchange(second, "", "c")
		r.exchange("", "")
		_, _, err = part[store.Board](r).Exchange(r.Context(), "other", "l", first, "")
		equal(r, "a cursor that the log never had is a gap", errors.Is(err, store.ErrLogGap), true)
	},

	"items come when they are due, and again until they are deleted": func(r *rig) {
		board := part[store.Board](r)
		items := []store.Item{{ID: "a", Text: "late", Wait: 2 * time.Second}, {ID: "b", Text: "\x00\xff", Wait: time.Second}, {ID: "c"}}
		r.noError(board.Put(r.Context(), "n", "q", items))
		r.expectWaiting("n", "q", 3)
		r.expectWaiting("n", "other", 0)
		r.expectWaiting("other", "q", 0)
		r.expectItems(9, "c  1")
		r.wait(2 * time.Second)
		r.expectItems(1, "b \x00\xff 1")
		r.expectItems(9, "a late 1")
		r.noError(board.Put(r.Context(), "n", "q", []store.Item{{ID: "a", Text: "again", Wait: time.Hour}}))
		r.noError(board.Delete(r.Context(), "n", "q", []string{"c", "absent"}))
		r.wait(time.Minute)
		r.expectItems(9, "b \x00\xff 2")
		r.noError(board.Delete(r.Context(), "n", "q", []string{"b"}))
		r.wait(time.Hour)
		r.expectItems(9, "a again 2")
		r.expectWaiting("n", "q", 1)
	},

	"a decision puts its item only if it is admitted": func(r *rig) {
		part[store.Board](r)
		once := []store.Charge{charge("a", per(9, time.Hour, store.Fixed)), charge("b", per(1, time.Hour, store.Fixed))}
		for _, id := range []string{"admitted", "refused"} {
			item := store.QueuedItem{Namespace: "n", Queue: "q", Item: store.Item{ID: id, Text: "text", Wait: time.Second}}
			r.send(store.Txn{Charges: once, Item: &item})
		}
		r.expectItems(9)
		r.wait(time.Second)
		r.expectItems(9, "admitted text 1")
	},

	"a queue takes many items at once, or none": func(r *rig) {
		board := part[store.Board](r)
		var items []store.Item
		var ids []string
		for i := range 1200 {
			items = append(items, store.Item{ID: fmt.Sprint(i), Text: "text"})
			ids = append(ids, fmt.Sprint(i))
		}
		r.noError(board.Put(r.Context(), "n", "q", items))
		r.noError(board.Put(r.Context(), "n", "q", nil))
		r.noError(board.Delete(r.Context(), "n", "q", nil))
		r.noError(board.Delete(r.Context(), "n", "q", ids[1:]))
		r.expectItems(9, "0 text 1")
	},
}
