// Package audit keeps the trail of what operators and policy reloads have changed.
package audit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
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
	books *books.Books
	keep  time.Duration

	mu sync.Mutex
	// unsaved has the entries that the books have not yet taken, oldest first.
	unsaved []books.AuditEntry
}

// NewTrail returns a trail that keeps each entry for a time. It needs Run. With
// no books it keeps nothing.
func NewTrail(b *books.Books, keep time.Duration) *Trail { return &Trail{books: b, keep: keep} }

const (
	// saveTimeout bounds one write to the books.
	saveTimeout = 2 * time.Second
	// maxUnsaved bounds the entries that wait for books that are down.
	maxUnsaved = 1000
	// afterAllIDs sorts after any ID, as those start with hexadecimal digits.
	afterAllIDs = "g"
)

// idAt returns the start of the IDs of a moment.
func idAt(t time.Time) string { return fmt.Sprintf("%014x", t.UnixMicro()) }

// Add gives an entry its time and ID, and stores it. After an error, Run tries again.
func (t *Trail) Add(ctx context.Context, entry Entry) error {
	if t.books == nil {
		return nil
	}
	entry.At = time.Now()
	entry.ID = idAt(entry.At) + strings.ToLower(rand.Text()[:6])
	// The change has been made, so it is recorded even if its client has gone.
	return t.save(context.WithoutCancel(ctx), books.AuditEntry(entry))
}

func (t *Trail) save(ctx context.Context, entries ...books.AuditEntry) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := t.books.AddAudit(ctx, entries)
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		room := maxUnsaved - len(t.unsaved)
		t.unsaved = append(t.unsaved, entries[:min(len(entries), room)]...)
	}
	return err
}

// List returns up to limit entries, newest first, and the before of the next
// page or "". Unless they are "", the entries are about one account, and older
// than the one with the ID before.
func (t *Trail) List(ctx context.Context, account, before string, limit int) (entries []Entry, next string, err error) {
	switch {
	case t.books == nil:
		return nil, "", books.ErrNone
	case keytext.CheckAccount(before) != nil:
		return nil, "", store.ErrBadCursor
	}
	err = keytext.CheckAccount(account)
	if err != nil {
		return nil, "", invalid.Error{Err: err}
	}
	query := books.AuditQuery{Account: account, From: t.oldestID(), Before: cmp.Or(before, afterAllIDs), Limit: limit + 1}
	rows, err := t.books.Audit(ctx, query)
	if len(rows) > limit {
		rows = rows[:limit]
		next = rows[limit-1].ID
	}
	for _, row := range rows {
		entries = append(entries, Entry(row))
	}
	return entries, next, err
}

func (t *Trail) oldestID() string { return idAt(time.Now().Add(-t.keep)) }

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
		if t.books != nil && time.Now().After(nextDrop) {
			// List hides what is past its time, so a failure can wait for the next round.
			_ = t.books.DropAudit(ctx, t.oldestID())
			nextDrop = time.Now().Add(time.Hour)
		}
	}
}

func (t *Trail) saveUnsaved(ctx context.Context) {
	t.mu.Lock()
	entries := t.unsaved
	t.unsaved = nil
	t.mu.Unlock()
	if len(entries) > 0 {
		_ = t.save(ctx, entries...) // Add has reported the failure, and they wait again.
	}
}
