package parsed

import (
	"crypto/sha256"
	"time"

	"github.com/plangate/plangate/store"
)

// StaticKey is a key that the policy lists. Only its digest is kept.
type StaticKey struct {
	Digest [sha256.Size]byte
	// Account is empty if the key is an account of its own.
	Account string
	// Plan is the key's plan, with Own applied.
	Plan *Plan
	// Own is what the key changes of its plan, or nil.
	Own *Overrides
	// Expires is zero for never.
	Expires time.Time
}

// Lookup says where to ask about keys that the policy does not list, and how
// long the answers are kept.
type Lookup struct {
	// Source is zero where a program gives its own.
	Source LookupSource
	// Cache is how long an answer is used without asking again, and UnknownCache
	// the same for a key that is unknown or expired.
	Cache, UnknownCache time.Duration
	// Stale is how much longer a known key keeps its answer while the source fails.
	Stale time.Duration
	// Budget bounds the unknown keys that one address may have looked up.
	Budget *store.Terms
}

// LookupSource has either a URL or a DSN. Its text may hold secrets.
type LookupSource struct {
	URL string
	// Headers are NAME:VALUE lines.
	Headers    string
	DSN, Query string
}

// JWT says which tokens Envoy verifies, and which claims name the caller.
type JWT struct {
	Issuer    string
	Audiences []string
	// JWKS is an https URL, or the absolute path of a file.
	JWKS string
	// Account and Plan are the facts of those claims.
	Account, Plan Fact
}
