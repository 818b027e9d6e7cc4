package store

import (
	"context"
	"errors"
	"time"
)

// Board is where replicas leave things for each other: notes, logs and queues. Each
// namespace has its own. It may lose them whenever it loses counters.
//
// Its Decide also puts the Item of a Txn whose charges it makes.
type Board interface {
	// Note reads a note. An absent one reads as "".
	Note(ctx context.Context, namespace, name string) (string, error)
	// SetNote keeps a note for a time; a value of "" deletes it.
	SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error

	// Exchange adds an entry to a log, unless the entry is "". It returns the entries after
	// a cursor, oldest first, and the next cursor. All replicas read them in the same order.
	// The first cursor is "", which starts at the new entry. No later one is "".
	Exchange(ctx context.Context, namespace, log, cursor, entry string) (entries []string, next string, err error)

	// Put adds items to a queue, or replaces those with the same IDs. Each is due after
	// its Wait, on the store's clock.
	Put(ctx context.Context, namespace, queue string, items []Item) error
	// Take returns up to limit items that are due, longest due first, and makes them due
	// again after the lease.
	Take(ctx context.Context, namespace, queue string, limit int, lease time.Duration) ([]Item, error)
	// Delete removes those of some items that a queue has.
	Delete(ctx context.Context, namespace, queue string, ids []string) error
	// Backlog counts the items of a queue.
	Backlog(ctx context.Context, namespace, queue string) (Backlog, error)
}

// A log keeps its latest LogLength entries, for at least LogIdleTime after the last Exchange.
const (
	LogLength   = 10_000
	LogIdleTime = 2 * Day
)

// ErrLogGap says that a log no longer has all entries after a cursor. The new entry was still added.
var ErrLogGap = errors.New("the shared log has lost some entries")

// Item waits in a queue until it is deleted.
type Item struct {
	// ID is ASCII text, and Text may be any bytes.
	ID, Text string
	// Wait is how long after Put the item is due. Take leaves it 0.
	Wait time.Duration
	// Attempts counts the times that the item was taken, this one included. Put ignores
	// it, and keeps the count of an item that it replaces.
	Attempts int
}

// QueuedItem is an item with the queue that it is for.
type QueuedItem struct {
	Namespace, Queue string
	Item
}

// Backlog is the state of a queue.
type Backlog struct {
	// Waiting counts the items that are not yet deleted.
	Waiting int64
	// Dropped counts the events that ever found the EventQueue full.
	Dropped int64
}
