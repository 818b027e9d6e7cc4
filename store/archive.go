package store

import (
	"context"
	"strings"
)

// Archiver is a store whose records can be copied out and in. Package backup uses it.
type Archiver interface {
	// ScanRecords returns about limit records of a namespace from a cursor on, and the
	// next cursor. The first cursor is "", and so is the one after the last. Each
	// record that exists throughout a scan comes at least once.
	ScanRecords(ctx context.Context, namespace, cursor string, limit int) (records []Record, next string, err error)
	// Incarnation changes when earlier cursors lose their meaning, as they do after
	// a failover. That holds for those of a Vault too.
	Incarnation(ctx context.Context) string
	// LoadRecords replaces some records, but leaves out those that have ended. It then
	// adds each of members to the set of the record with its name.
	LoadRecords(ctx context.Context, records, members []Record) error
}

// everyoneOwner starts the owner of a record that all callers share.
const everyoneOwner = "all:"

// KeyOf gives a record the class that its name alone shows: Pinned if it is an
// account's or everyone's, and otherwise ByAnyone.
func KeyOf(name string) Key {
	owner := Owner(name)
	if strings.HasPrefix(owner, AccountOwner) || strings.HasPrefix(owner, everyoneOwner) {
		return Key{Name: name, Class: Pinned}
	}
	return Key{Name: name, Class: ByAnyone}
}
