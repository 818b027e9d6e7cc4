// Package audit keeps the trail of what operators and policy reloads have changed.
package audit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/store"
)

// DefaultKeep is how long an entry is kept, unless the server says otherwise.
const DefaultKeep = 400 * store.Day

// Entry is one change. It holds no secret.
type Entry struct {
	// ID sorts entries by their time.
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// Who is the name of a token, or for a policy reload the replica's host.
	Who string `json:"who"`
	// From is the address that the call came from.
	From   string `json:"from,omitempty"`
	Action string `json:"action"`
	// Account, Address and KeyID say what was changed, where they apply.
	Account string `json:"account,omitempty"`
	Address string `json:"address,omitempty"`
	KeyID   string `json:"key_id,omitempty"`
	// Old is absent for something new, and New for something that is gone.
	Old json.RawMessage `json:"old,omitempty"`
	New json.RawMessage `json:"new,omitempty"`
}

// Value writes an entry's Old or New. A nil pointer, map or slice gives none.
func Value[T any](value T) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil || string(text) == "null" {
		return nil
	}
	return text
}

// Trail is the audit trail of one namespace. It is safe for concurrent use.
type Trail struct {
	journal   store.Journal
	namespace string
	keep      time.Duration

	mu sync.Mutex
	// unsaved has the entries that the journal has not yet taken, oldest first.
	unsaved []store.Line
}

// NewTrail returns a trail that keeps each entry for a time. It needs Run. With
// no journal it keeps the latest entries in memory.
func NewTrail(journal store.Journal, namespace string, keep time.Duration) *Trail {
	if journal == nil {
		journal = new(memoryJournal)
	}
	return &Trail{journal: journal, namespace: namespace, keep: keep}
}

const (
	// saveTimeout bounds one write to the journal.
	saveTimeout = 2 * time.Second
	// maxUnsaved bounds the entries that wait for a store that is down.
	maxUnsaved = 1000
)

// idAt returns the start of the IDs of a moment.
func idAt(t time.Time) string { return fmt.Sprintf("%014x", t.UnixMicro()) }

// Add gives an entry its time and ID, and stores it. After an error, Run tries again.
func (t *Trail) Add(ctx context.Context, entry Entry) error {
	entry.At = time.Now().UTC().Truncate(time.Microsecond)
	entry.ID = idAt(entry.At) + strings.ToLower(rand.Text()[:6])
	line := store.Line{ID: entry.ID, Subject: entry.Account, Text: string(Value(entry))}
	// The change has been made, so it is recorded even if its client has gone.
	return t.save(context.WithoutCancel(ctx), line)
}

func (t *Trail) save(ctx context.Context, line store.Line) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := t.journal.AppendLine(ctx, t.namespace, line)
	if err != nil {
		t.keepUnsaved(line)
	}
	return err
}

func (t *Trail) keepUnsaved(lines ...store.Line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	room := maxUnsaved - len(t.unsaved)
	t.unsaved = append(t.unsaved, lines[:min(len(lines), room)]...)
}

// List returns up to limit entries, newest first, and the before of the next
// page or "". Unless they are "", the entries are about one account, and older
// than the one with the ID before.
func (t *Trail) List(ctx context.Context, account, before string, limit int) (entries []Entry, next string, err error) {
	lines, err := t.journal.Lines(ctx, t.namespace, account, before, limit+1)
	if err != nil {
		return nil, "", err
	}
	oldest := idAt(time.Now().Add(-t.keep))
	for _, line := range lines {
		if line.ID < oldest {
			break
		}
		if len(entries) == limit {
			return entries, entries[limit-1].ID, nil
		}
		var entry Entry
		err = json.Unmarshal([]byte(line.Text), &entry)
		if err != nil {
			return nil, "", fmt.Errorf("the audit entry %s is damaged: %w", line.ID, err)
		}
		entries = append(entries, entry)
	}
	return entries, "", nil
}

// Run stores the entries that could not be stored at once, and removes those
// that are past their time, until ctx ends.
func (t *Trail) Run(ctx context.Context) {
	var nextDrop time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		t.saveUnsaved(ctx)
		if time.Now().After(nextDrop) {
			// List hides what is past its time, so a failure can wait for the next round.
			_ = t.journal.DropLines(ctx, t.namespace, idAt(time.Now().Add(-t.keep)))
			nextDrop = time.Now().Add(time.Hour)
		}
	}
}

func (t *Trail) saveUnsaved(ctx context.Context) {
	t.mu.Lock()
	lines := t.unsaved
	t.unsaved = nil
	t.mu.Unlock()
	for i, line := range lines {
		err := t.save(ctx, line)
		if err != nil {
			t.keepUnsaved(lines[i+1:]...)
			return
		}
	}
}
