package audit

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
)

func TestEntriesWaitForBooksThatAreDownAndEndInTime(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		ctx := t.Context()
		down := testbooks.Open(t, address)
		_ = down.Close()
		trail := NewTrail(down, time.Hour)
		for _, account := range []string{"acme", "globex"} {
			err := trail.Add(ctx, Entry{Action: "ban", Account: account, New: Value("\x00")})
			if err == nil {
				t.Fatal("a failure is not reported")
			}
		}
		trail.saveUnsaved(ctx)
		trail.books = testbooks.Open(t, address)
		trail.saveUnsaved(ctx)

		old := books.AuditEntry{ID: idAt(time.Now().Add(-61*time.Minute)) + "aaaaaa", Action: "old"}
		err := trail.books.AddAudit(ctx, []books.AuditEntry{old, old})
		if err != nil {
			t.Fatal(err)
		}
		entries, next, err := trail.List(ctx, "", "", 2)
		if err != nil || next != "" || len(entries) != 2 {
			t.Errorf("got %v, %q, %v; want the two bans and no more", entries, next, err)
		}
		entries, _, err = trail.List(ctx, "acme", "", 2)
		if err != nil || len(entries) != 1 || string(entries[0].New) != `"\u0000"` || len(entries[0].Old) != 0 {
			t.Errorf("the account has %v, %v", entries, err)
		}

		err = trail.books.DropAudit(ctx, trail.oldestID())
		trail.keep = DefaultKeep
		entries, _, _ = trail.List(ctx, "", "", 10)
		if err != nil || len(entries) != 2 {
			t.Errorf("after dropping the old entry there are %v, %v", entries, err)
		}
	})
}

func TestWithoutBooksChangesSucceedAndThereIsNoTrail(t *testing.T) {
	trail := NewTrail(nil, time.Hour)
	err := trail.Add(context.Background(), Entry{Action: "ban"})
	if err != nil {
		t.Error(err)
	}
	_, _, err = trail.List(t.Context(), "", "", 1)
	if !errors.Is(err, books.ErrNone) {
		t.Errorf("listing gives %v", err)
	}
}
