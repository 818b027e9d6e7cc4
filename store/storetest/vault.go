package storetest

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

func (r *rig) vault() store.Vault {
	vault, ok := r.store.(store.Vault)
	if !ok {
		r.Skip("the store is no Vault")
	}
	return vault
}

var vaultTests = map[string]func(*rig){
	"entries are written all or none, and listed": func(r *rig) {
		v, ctx := r.vault(), r.Context()
		var writes []store.Write
		for i := range 300 {
			writes = append(writes, store.Write{Name: fmt.Sprint(i), Value: fmt.Sprint("value ", i)})
		}
		equal(r, "error", v.WriteEntries(ctx, "n", "first", writes...), nil)
		err := v.WriteEntries(ctx, "n", "second", store.Write{Name: "new", Value: "x"}, store.Write{Name: "1", Was: "other", Value: "x"})
		equal(r, "conflict", errors.Is(err, store.ErrConflict), true)
		equal(r, "error", v.WriteEntries(ctx, "n", "third", store.Write{Name: "2", Was: "value 2", Value: "changed"}), nil)
		values, err := v.Entries(ctx, "n", "2", "new", "1")
		equal(r, "entries", fmt.Sprintf("%q %v", values, err), `["changed" "" "value 1"] <nil>`)

		listed := map[string]string{}
		for cursor, more := "", true; more; more = cursor != "" {
			var page map[string]string
			page, cursor, err = v.ListEntries(ctx, "n", cursor, 50)
			equal(r, "error", err, nil)
			maps.Copy(listed, page)
		}
		equal(r, "entries listed", len(listed), 300)
		values, _ = v.Entries(ctx, "other", "1")
		equal(r, "another namespace's entry", values[0], "")
	},

	"the log gives what is new, or says that it cannot": func(r *rig) {
		v, position := r.vault(), ""
		expect := func(want string, events ...string) {
			r.Helper()
			for _, event := range events {
				equal(r, "error", v.WriteEntries(r.Context(), "n", event), nil)
			}
			got, err := v.Events(r.Context(), "n", position)
			equal(r, "error", err, nil)
			if n := len(got.Positions); n > 0 {
				equal(r, "positions", n, len(got.List))
				equal(r, "the last event's position", got.Positions[n-1], got.Position)
			}
			if got.Gap {
				got.List = []string{"gap"}
			}
			equal(r, "events", strings.Join(got.List, ","), want)
			position = got.Position
		}
		expect("")
		expect("a b,c", "a b", "c")
		expect("")
		expect("d", "d")
		expect(strings.Repeat(",", 149), make([]string, 150)...)
		expect("gap", make([]string, store.EventLogLength+1)...)
		expect("e", "e")
	},

	"notes are kept until they are deleted": func(r *rig) {
		for _, want := range []string{"one", "two", ""} {
			equal(r, "error", r.vault().SetNote(r.Context(), "n", "a", want, time.Hour), nil)
			got, err := r.vault().Note(r.Context(), "n", "a")
			equal(r, "error", err, nil)
			equal(r, "note", got, want)
		}
	},
}
