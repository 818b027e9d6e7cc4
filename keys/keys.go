// Package keys finds the account and plan of an API key: among the policy's
// static keys, then among the managed keys, then by a lookup. It keeps digests
// of keys, never the keys themselves.
//
// A Resolver holds what outlives a policy, such as the cache. A Directory is a
// Resolver under one policy, and answers for each request. A Manager changes
// managed keys and accounts.
//
// Managed keys and accounts are in the books, and each replica polls those for
// changes: see managed.go and follow.go. A lookup needs no books. Its answers are
// shared, and ended early, through the store's board: see notes.go and forget.go.
package keys

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans/parsed"
)

// Prefix starts every key that plangate makes, so that scanners can spot one.
const Prefix = "pgk_"

// digest is the SHA-256 of a key.
type digest = [sha256.Size]byte

// ID returns the public name of the key with this SHA-256. It is hashed once
// more, so that it gives away no part of a digest that a policy lists.
func ID(sum [sha256.Size]byte) string {
	id := sha256.Sum256(append([]byte("plangate key id "), sum[:]...))
	return hex.EncodeToString(id[:8])
}

// IsID reports whether some text has the form of a key's ID.
func IsID(text string) bool {
	return len(text) == 16 && strings.Trim(text, "0123456789abcdef") == ""
}

// The errors of a key that is known, but no longer works.
var (
	ErrRevoked = errors.New("the API key has been revoked")
	ErrExpired = errors.New("the API key has expired")
)

// Grant is what a caller may do. Grants are shared, so they must not be changed.
type Grant struct {
	// ID names the key in headers and logs. A token has none.
	ID string
	// Lineage is the ID of the first key in a chain of rotations, whose cap counts for
	// them all. It is "" for a key that replaced none.
	Lineage string
	// Account owns the counters. For a key without one, it is "key:" and the ID.
	Account string
	// Plan has the account's own limits applied, and then the key's.
	Plan *parsed.Plan
	// Suspended is the reason why the account, or a parent of it, is suspended.
	// It is "" if none is.
	Suspended string
	// Parents are the accounts that each request is also charged to, nearest first.
	Parents []Parent
}

// Parent is an account that pays for another's requests too.
type Parent struct {
	Account string
	Plan    *parsed.Plan
}

// keyFacts is what a key's source says of it, before its account's record applies.
type keyFacts struct {
	id      string
	lineage string
	account string
	plan    string
	// name is a managed key's label for people.
	name string
	own  parsed.Overrides
	// expires is zero for never.
	expires time.Time
	revoked bool
}

// ended returns ErrRevoked or ErrExpired for a key that no longer works.
func (k *keyFacts) ended() error {
	switch {
	case k.revoked:
		return ErrRevoked
	case hasPassed(k.expires):
		return ErrExpired
	}
	return nil
}

func statusOf(revoked bool, expires time.Time) string {
	switch {
	case revoked:
		return books.KeyRevoked
	case hasPassed(expires):
		return books.KeyExpired
	}
	return books.KeyActive
}

// hasPassed reports whether a time has come. The zero time never does.
func hasPassed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }
