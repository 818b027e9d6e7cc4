// Package plans reads a policy: who a caller is, what each plan allows, and the
// rules that protect the API. docs/policy.md describes the file.
package plans

import (
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"

	"github.com/gaissmai/bart"

	"github.com/plangate/plangate/store"
)

// Policy is a validated policy. It does not change once loaded.
type Policy struct {
	// Namespace keeps stored data apart from that of other policies.
	Namespace string
	// Anonymous is the plan of callers without a key; nil refuses them.
	Anonymous    *Plan
	OnStoreError OnStoreError
	Identity     Identity
	Plans        []*Plan
	Keys         []StaticKey
	Rules        []*Rule
	NeverLimit   Callers
	Block        Callers
	Headers      Headers
	// Refusal replaces the standard answer to a request over a limit, if set.
	Refusal *Refusal

	Lookup Lookup
	// JWT is set if Envoy verifies tokens.
	JWT *JWT
	// UsagePath is where callers read their own usage, or "".
	UsagePath string
	// History is the terms under which each account's daily cost is kept, or nil.
	History *store.Terms

	plans    names[*Plan]
	rules    names[*Rule]
	renewals sync.Map
}

// OnStoreError says what becomes of a request when the store cannot answer.
type OnStoreError string

// The choices.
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
	// RejectUnknownKey refuses a wrong key, where it would count as none.
	RejectUnknownKey bool
	// At most one of TrustedHops and TrustedProxies is set.
	TrustedHops    int
	TrustedProxies []netip.Prefix
	// Trust stands for those two in an Envoy config's declaration, after TrustPrefix.
	Trust string
	// IPv6Prefix is how many leading bits of an IPv6 address are one client.
	IPv6Prefix int
}

// TrustsProxies reports whether x-forwarded-for counts for anything.
func (id *Identity) TrustsProxies() bool { return id.TrustedHops > 0 || len(id.TrustedProxies) > 0 }

// Plan is what a caller bought. A key with limits of its own has a copy.
type Plan struct {
	Name string
	// Terms has no limits if the plan is unlimited.
	Terms *store.Terms
	// BanOnly is the terms of a request that skips the plan.
	BanOnly *store.Terms
	// Report, if set, charges only some statuses.
	Report *Report
	// RuleTerms replace the terms of some rules for this plan's callers.
	RuleTerms map[*Rule]*store.Terms
}

// TermsOf returns a rule's terms for the plan's callers. The plan may be nil.
func (p *Plan) TermsOf(rule *Rule) *store.Terms {
	if p != nil {
		if terms := p.RuleTerms[rule]; terms != nil {
			return terms
		}
	}
	return rule.Terms
}

// StaticKey is a key that the policy lists. Only its digest is kept.
type StaticKey struct {
	Digest [sha256.Size]byte
	// Account is empty if the key is an account of its own.
	Account string
	Plan    *Plan
	// Expires is zero for never.
	Expires time.Time
}

// Callers is a set of addresses and accounts. The zero value is empty.
type Callers struct {
	addresses *bart.Lite
	accounts  map[string]bool
}

// HasAddress takes an address that is not IPv4-mapped.
func (c *Callers) HasAddress(address netip.Addr) bool {
	return c.addresses != nil && c.addresses.Contains(address)
}

// HasAddresses reports whether the set has any range.
func (c *Callers) HasAddresses() bool { return c.addresses != nil }

// HasAccount reports whether the set names the account.
func (c *Callers) HasAccount(account string) bool { return c.accounts[account] }

// Len counts the ranges and accounts.
func (c *Callers) Len() int {
	if c.addresses == nil {
		return len(c.accounts)
	}
	return len(c.accounts) + c.addresses.Size()
}
