// Package backup copies what a store and its books hold into a file while they serve, and
// from the file into empty ones of any kind. Both go a page at a time, so their memory
// does not grow with the data.
package backup

import (
	"context"
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
)

// Store is a store that can be backed up and restored.
type Store interface {
	store.Lister
	store.Board
	Now(ctx context.Context) (time.Time, error)
}

// Kind says what an Item is.
type Kind string

// The kinds of item. They are part of the file's format.
const (
	// Record is one of the store's, with counters or bans. Before version 3 it may be a day's usage or a balance.
	Record Kind = "record"
	// Row is one of the books. Its Name is its table.
	Row Kind = "row"
	// Unreadable is a record that is damaged, or from a later version. It is kept in
	// the file, but not restored.
	Unreadable Kind = "unreadable"
)

// These kinds are only in files from before version 3. Package upgrade reads them.
const (
	// Deposit belongs to the balance with its Name.
	Deposit Kind = "deposit"
	// Entry is a managed key, an account, or the admin tokens.
	Entry Kind = "entry"
	// Line is one of the audit trail.
	Line Kind = "line"
)

// Item is one thing that a store or its books hold.
type Item struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Subject is a Line's.
	Subject string `json:"subject,omitempty"`
	Data    []byte `json:"data"`
}

// Counts has the number of items of each kind.
type Counts map[Kind]int64

// Total counts the items of all kinds.
func (c Counts) Total() (total int64) {
	for _, count := range c {
		total += count
	}
	return total
}

func (c Counts) String() string {
	return fmt.Sprintf("%d records of the store and %d rows of the books", c[Record], c[Row]+c[Deposit]+c[Entry]+c[Line])
}
