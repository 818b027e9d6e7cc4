// Package parsed has the parts of a loaded policy: its plans, rules and settings.
// Package plans fills them in, and plangate's other packages read them.
//
// A program that uses the library does not need this package, whose names may
// change in any release.
package parsed

import (
	"net/netip"

	"github.com/plangate/plangate/store"
)

// OnStoreError says what becomes of a request when the store cannot answer.
type OnStoreError string

const (
	// Deny answers 503.
	Deny OnStoreError = "deny"
	// Allow admits the request uncounted.
	Allow OnStoreError = "allow"
	// Local counts in the replica's own memory.
	Local OnStoreError = "local"
)

// Identity says how to tell who is calling.
type Identity struct {
	// KeyHeaders are in lower case. There is at least one.
	KeyHeaders []string
	// KeyQuery is the query parameter that may hold the key, or "".
	KeyQuery string
	// StripKey keeps the key from the API.
	StripKey bool
	// RejectUnknownKey refuses a wrong key, which would otherwise count as no key.
	RejectUnknownKey bool
	// At most one of TrustedHops and TrustedProxies is set.
	TrustedHops    int
	TrustedProxies []netip.Prefix
	// Trust sums up those two settings in one word, such as "1_hops". An Envoy config
	// repeats it after TrustPrefix, so plangate can tell a config made for other settings.
	Trust string
	// IPv6Prefix is how many leading bits of an IPv6 address are one client.
	IPv6Prefix int
}

// TrustsProxies reports whether x-forwarded-for counts for anything.
func (id *Identity) TrustsProxies() bool { return id.TrustedHops > 0 || len(id.TrustedProxies) > 0 }

// Notify says where to post events about accounts.
type Notify struct {
	// URL may hold a secret.
	URL string
	// Secret is the signing key, already decoded from Standard Webhooks' base64.
	Secret []byte
	// Shares says at which shares of a limit to post.
	Shares *store.Notify
}
