// Package keys finds the account and plan of an API key. It keeps digests of
// keys, never the keys themselves.
package keys

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"

	"github.com/plangate/plangate/plans"
)

// Grant is what a known key stands for.
type Grant struct {
	// ID names the key in headers and logs.
	ID string
	// Account owns the counters. For a key without one it is "key:" and the ID.
	Account string
	Plan    *plans.Plan
}

// ID is the public name of the key with this digest. It is hashed once more, so
// that it gives away no part of a digest that a policy lists.
func ID(digest [sha256.Size]byte) string {
	id := sha256.Sum256(append([]byte("plangate key id "), digest[:]...))
	return hex.EncodeToString(id[:8])
}

// Static holds the keys that a policy lists. It is safe for concurrent use.
type Static map[[sha256.Size]byte]*Grant

// NewStatic indexes a policy's keys.
func NewStatic(listed []plans.StaticKey) Static {
	static, grants := make(Static, len(listed)), make([]Grant, len(listed))
	for i, key := range listed {
		id := ID(key.Digest)
		grants[i] = Grant{ID: id, Account: cmp.Or(key.Account, "key:"+id), Plan: key.Plan}
		static[key.Digest] = &grants[i]
	}
	return static
}

// Find returns nil for an unknown key. It looks up a digest, so its timing says
// nothing of how close a guess was.
func (s Static) Find(key string) *Grant { return s[sha256.Sum256([]byte(key))] }
