package store

import (
	"context"
	"errors"
)

// SharedLog is a store through which replicas tell each other what has just happened.
// All read a namespace's entries in the same order. Only the latest are kept.
type SharedLog interface {
	// Exchange adds an entry, unless that is "". It returns the entries after a cursor,
	// oldest first, and the next cursor. The first cursor is "", which starts at the new entry.
	Exchange(ctx context.Context, namespace, cursor, entry string) (entries []string, next string, err error)
}

// ErrLogGap says that a SharedLog no longer has all entries after a cursor. The new entry was still added.
var ErrLogGap = errors.New("the shared log has lost some entries")
