// Package books keeps what must last, in SQL: managed keys, accounts, tokens,
// deposits, a record of each call, daily usage, operators' bans and the audit trail.
//
// The books are the truth about money. They decide what of an amount is included,
// paid by credit or overage, and the store's balances and long counters are
// rebuilt from them.
//
// This package links no driver. Package connect opens books, and has their schema.
package books

import (
	"database/sql"
	"errors"
)

// Kind is the database that has the books.
type Kind uint8

// The kinds. InMemory is SQLite with no file.
const (
	InMemory Kind = iota
	SQLite
	PostgreSQL
)

// The errors of asking for what needs other books.
var (
	ErrNone       = errors.New("there are no books; serve with --books sqlite:PATH or postgres://HOST/DATABASE")
	ErrNotLasting = errors.New("books in memory are lost on exit, so they take no keys, accounts or credit; serve with --store sqlite:PATH, or give --books")
)

// Books are those of one namespace. They are safe for concurrent use.
type Books struct {
	database  Database
	namespace string
}

// Database is one whose schema is up to date.
type Database struct {
	Kind Kind
	// Batches takes the replica's usage, and Main all else. Apart, no report holds up a batch.
	Main, Batches *sql.DB
}

// New returns the books of a namespace. They close the database when they are closed.
func New(database Database, namespace string) *Books {
	return &Books{database: database, namespace: namespace}
}

// Namespace is that of the policy whose books these are.
func (b *Books) Namespace() string { return b.namespace }

// Lasts reports whether the books outlive the process.
func (b *Books) Lasts() bool { return b.database.Kind != InMemory }

// CheckLasting returns ErrNone for nil, and ErrNotLasting for books in memory.
func (b *Books) CheckLasting() error {
	switch {
	case b == nil:
		return ErrNone
	case !b.Lasts():
		return ErrNotLasting
	}
	return nil
}

// Close ends all connections.
func (b *Books) Close() error {
	return errors.Join(b.database.Main.Close(), b.database.Batches.Close())
}
