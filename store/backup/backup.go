// Package backup copies what a store holds into a file while the store serves, and
// from the file into an empty store of any kind. Both go a page at a time, so their
// memory does not grow with the store.
package backup

import (
	"fmt"

	"github.com/plangate/plangate/store"
)

// Store is a store that can be backed up and restored. If it is also a store.Vault
// or a store.Journal, those are copied too.
type Store interface {
	store.Archiver
	store.Inspector
	store.Lister
	store.Creditor
}

// Kind says what an Item is.
type Kind string

// The kinds of item. They are part of the file's format.
const (
	// Record has counters, bans, a day's usage or a balance.
	Record Kind = "record"
	// Deposit belongs to the balance with its Name, which comes before it.
	Deposit Kind = "deposit"
	// Entry is one of the vault's: a managed key, an account, or the admin tokens.
	Entry Kind = "entry"
	// Line is one of the audit trail. Its Name is its ID.
	Line Kind = "line"
	// Unreadable is a record that is damaged, or from a later version. It is kept in
	// the file, but not restored.
	Unreadable Kind = "unreadable"
)

// Item is one thing that a store holds.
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
	return fmt.Sprintf("%d records, %d deposits, %d entries of keys, accounts and tokens, and %d lines of the audit trail",
		c[Record], c[Deposit], c[Entry], c[Line])
}
