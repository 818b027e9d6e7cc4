package keys

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/store"
)

// forgetLog is the board's log of the lookup's answers that operators have ended early.
const forgetLog = "forget"

// Its entries are forgetAll, or one of the others and a name.
const (
	forgetAll     = "all"
	forgetAccount = "account "
	forgetKey     = "key "
)

// maxForgotten bounds the entries that a replica remembers. Beyond that it forgets all answers.
const maxForgotten = 100_000

// Forgetting picks the lookup's answers to forget. Exactly one field is set.
type Forgetting struct {
	ID      string `json:"id,omitempty"`
	Account string `json:"account,omitempty"`
	All     bool   `json:"all,omitempty"`
}

// Forget makes every replica ask the source again, and forget which keys were unknown.
func (m *Manager) Forget(ctx context.Context, what Forgetting) error {
	var entry string
	switch {
	case what == Forgetting{All: true}:
		entry = forgetAll
	case what == Forgetting{Account: what.Account} && what.Account != "" && keytext.CheckAccount(what.Account) == nil:
		entry = forgetAccount + what.Account
	case what == Forgetting{ID: what.ID} && IsID(what.ID):
		entry = forgetKey + what.ID
	default:
		return invalid.Errorf("name exactly one of: a key's id (16 hexadecimal digits), an account, or all")
	}
	f := m.directory.forgotten
	_, _, err := f.board.Exchange(ctx, f.namespace, forgetLog, "", entry)
	if err != nil {
		return err
	}
	// This replica forgets even if the poll fails. The poll keeps it from forgetting again, a moment later.
	f.note(entry)
	_ = f.polls.poll(ctx)
	return nil
}

// entriesAbout returns the entries of the log that end a key's answer.
func entriesAbout(key *packedKey) []string {
	return []string{forgetAll, forgetAccount + key.account, forgetKey + key.id}
}

// forgotten follows the forgetLog of one namespace. An answer carries the epoch from
// before it was asked for, so one that is in flight cannot undo a forgetting.
type forgotten struct {
	board     store.Board
	namespace string
	epoch     *atomic.Uint64
	polls     pacer
	// cursor is nil before the first poll.
	cursor atomic.Pointer[string]
	// gap is the epoch at which this replica last may have missed entries. Earlier answers
	// are asked for again, but still stand in, as the usual cause is a store that restarted.
	gap atomic.Uint64

	mu sync.RWMutex
	// epochs has the epoch at which each entry was last read.
	epochs map[string]uint64
}

// newForgotten ends all earlier answers, which are those of another namespace.
func newForgotten(board store.Board, namespace string, epoch *atomic.Uint64) *forgotten {
	f := &forgotten{board: board, namespace: namespace, epoch: epoch, epochs: map[string]uint64{}}
	f.polls.init(f.poll)
	f.note(forgetAll)
	return f
}

func (f *forgotten) position() string {
	cursor := f.cursor.Load()
	if cursor == nil {
		return ""
	}
	return *cursor
}

func (f *forgotten) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cursor := f.position()
	entries, next, err := f.board.Exchange(ctx, f.namespace, forgetLog, cursor, "")
	if errors.Is(err, store.ErrLogGap) {
		cursor = ""
		entries, next, err = f.board.Exchange(ctx, f.namespace, forgetLog, cursor, "")
	}
	if err != nil {
		return err
	}
	if cursor == "" {
		f.gap.Store(f.epoch.Add(1))
	}
	f.note(entries...)
	f.cursor.Store(&next)
	return nil
}

func (f *forgotten) note(entries ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.epochs) > maxForgotten {
		clear(f.epochs)
		entries = []string{forgetAll}
	}
	for _, entry := range entries {
		f.epochs[entry] = f.epoch.Add(1)
	}
}

// afterEpoch reports whether this replica has heard since an epoch that a key's answer is forgotten.
func (f *forgotten) afterEpoch(epoch uint64, key *packedKey) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.ContainsFunc(entriesAbout(key), func(entry string) bool { return f.epochs[entry] > epoch })
}

// afterCursor reports whether a key's answer may have been forgotten since a place in the log.
func (f *forgotten) afterCursor(ctx context.Context, cursor string, key *packedKey) bool {
	if cursor == "" {
		return true
	}
	if cursor == f.position() {
		return false
	}
	entries, _, err := f.board.Exchange(ctx, f.namespace, forgetLog, cursor, "")
	return err != nil || slices.ContainsFunc(entriesAbout(key), func(entry string) bool { return slices.Contains(entries, entry) })
}
