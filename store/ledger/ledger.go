package ledger

import (
	"errors"
	"time"

	"github.com/plangate/plangate/store"
)

// Records is a store's data, locked by the caller for the length of one call.
// The caller locks at least the keys that the call's charges name.
type Records interface {
	// Get returns the data under key, or nil. The ledger does not write to it.
	Get(key store.Key) []byte
	// Put replaces the data under key; nil deletes it. The store may drop the
	// data from expires on.
	Put(key store.Key, data []byte, expires time.Time)
}

// Sets is Records that also keep an ordered set of byte strings with each record.
// A set goes when its record does. With sets, the cost of a hold does not grow
// with their number.
type Sets interface {
	// Members returns up to limit members m with from <= m < to, in byte order.
	Members(key store.Key, from, to string, limit int) []string
	// ChangeMembers removes some members and adds others. It follows the record's Put.
	ChangeMembers(key store.Key, remove, add []string)
}

// Events is Records that also keep events, for a store.Board.
type Events interface {
	// AddEvent puts an item into a namespace's store.EventQueue, due at once. It leaves
	// out one that is there already, and drops one that finds store.MaxBacklog waiting.
	AddEvent(namespace string, item store.Item)
}

// ErrUnreadable says that a record is damaged, or from a later version. The
// record is left as it is.
var ErrUnreadable = errors.New("a stored record is damaged, or was written by a later version of plangate")

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
