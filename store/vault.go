package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The errors of a Vault.
var (
	ErrConflict   = errors.New("someone else changed it meanwhile")
	ErrBadCursor  = errors.New("the cursor is not one from an earlier page")
	ErrNotDurable = errors.New("keys, accounts and credit could be lost")
	// ErrMayNotPersist is the kind of ErrNotDurable that an operator may know
	// better about: the store does not show that its data outlives a crash.
	ErrMayNotPersist = fmt.Errorf("%w in a crash", ErrNotDurable)
	// ErrNoVault is the kind of ErrNotDurable of a store that is no Vault.
	ErrNoVault = fmt.Errorf("%w: the memory store forgets everything on exit; serve with --store sqlite:PATH or redis://HOST", ErrNotDurable)
)

// RequireDurable says why a vault, which may be nil, might lose an entry. Where
// an operator vouches for it, ErrMayNotPersist does not count.
func RequireDurable(ctx context.Context, vault Vault, isVouchedFor bool) error {
	if vault == nil {
		return ErrNoVault
	}
	err := vault.CheckDurable(ctx)
	if isVouchedFor && errors.Is(err, ErrMayNotPersist) {
		return nil
	}
	return err
}

// Vault is a store that can also keep API keys and accounts. It has entries for
// good, notes for a time, and a log that tells replicas what changed. Each
// namespace has its own. An absent entry or note reads as "".
type Vault interface {
	// Entries reads some entries, in order.
	Entries(ctx context.Context, namespace string, names ...string) ([]string, error)
	// ListEntries returns about limit entries from a cursor on, and the next
	// cursor. The first cursor is "", and so is the one after the last.
	ListEntries(ctx context.Context, namespace, cursor string, limit int) (entries map[string]string, next string, err error)
	// WriteEntries makes all of the writes and logs the event, or does nothing and
	// returns ErrConflict.
	WriteEntries(ctx context.Context, namespace, event string, writes ...Write) error
	// CheckDurable says why the vault might lose an entry, with an ErrNotDurable.
	CheckDurable(ctx context.Context) error

	// Events returns the log after a position, oldest first.
	Events(ctx context.Context, namespace, after string) (Events, error)

	// Note reads a note.
	Note(ctx context.Context, namespace, name string) (string, error)
	// SetNote keeps a note for a time; a value of "" deletes it.
	SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error
}

// Write replaces an entry, if it still is what it Was.
type Write struct{ Name, Was, Value string }

// EventLogLength is how many events a Vault keeps.
const EventLogLength = 1000

// Events is a stretch of a Vault's log.
type Events struct {
	// Position is that of the newest event; "" if there never was one.
	Position string
	// List has the events, oldest first, and Positions the position of each.
	List      []string
	Positions []string
	// Gap says that the log no longer reaches back to the position asked for.
	Gap bool
}
