package audit

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

// flakyJournal refuses lines while it is down.
type flakyJournal struct {
	memoryJournal
	isDown bool
}

func (j *flakyJournal) AppendLine(ctx context.Context, namespace string, line store.Line) error {
	if j.isDown {
		return errors.New("down")
	}
	return j.memoryJournal.AppendLine(ctx, namespace, line)
}

func TestEntriesWaitForAStoreThatIsDownAndEndInTime(t *testing.T) {
	journal := &flakyJournal{isDown: true}
	trail := NewTrail(journal, "n", time.Hour)
	for range 2 {
		err := trail.Add(t.Context(), Entry{Action: "ban"})
		if err == nil {
			t.Fatal("a failure is not reported")
		}
	}
	trail.saveUnsaved(t.Context())
	journal.isDown = false
	trail.saveUnsaved(t.Context())

	old := store.Line{ID: idAt(time.Now().Add(-61*time.Minute)) + "aaaaaa", Text: `{"action": "old"}`}
	err := journal.AppendLine(t.Context(), "n", old)
	if err != nil {
		t.Fatal(err)
	}
	entries, next, err := trail.List(t.Context(), "", "", 2)
	if err != nil || next != "" || len(entries) != 2 || entries[1].Action != "ban" {
		t.Errorf("got %v, %q, %v; want the two bans and no more", entries, next, err)
	}
}
