// Package plans reads a policy: who a caller is, what each plan allows, and the
// rules that protect the API. docs/policy.md describes the file.
//
// A program needs only [Load], [Parse] or [Build], and gives the [Policy] to
// package gate. The other names are the parts of a loaded policy.
package plans

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/gaissmai/bart"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// Policy is a validated policy. It does not change once loaded, and is safe for concurrent use.
type Policy struct {
	// Namespace keeps stored data apart from that of other policies.
	Namespace string
	// Anonymous is the plan of callers without a key; nil refuses them.
	Anonymous    *Plan
	OnStoreError OnStoreError
	Identity     Identity
	Plans        []*Plan
	Rules        []*Rule
	NeverLimit   Callers
	Block        Callers

	Keys   []StaticKey
	Lookup Lookup
	// JWT is set if Envoy verifies tokens.
	JWT *JWT

	// MaxBody is the largest request body that a rule reads, in bytes.
	MaxBody int
	// Prices are what LLM tokens cost. Use Price to find a model's.
	Prices []ModelPrice

	Headers Headers
	// Refusal replaces the standard answer to a request over a limit, if set.
	Refusal *Refusal
	Errors  Errors
	// CORS is nil unless pages on other origins may call the API.
	CORS *CORS

	// UsagePath is where callers read their own usage, or "".
	UsagePath string
	// KeepUsage is how long each account's daily usage is kept; 0 keeps none.
	KeepUsage time.Duration
	// History is the terms under which each account's daily cost is kept, or nil.
	History *store.Terms
	// Notify is nil unless events about accounts are posted.
	Notify *Notify

	plans     names[*Plan]
	rules     names[*Rule]
	unlimited *Plan
	// renewals maps each renewal to its *Plan.
	renewals sync.Map
}

// Plan returns the plan with a name, in any letter case.
func (p *Policy) Plan(name string) (*Plan, error) {
	plan := p.plans.get(strings.TrimSpace(name))
	if plan == nil {
		return nil, fmt.Errorf("unknown plan %.64q; %s", name, yamlread.Suggest(name, p.plans.written))
	}
	return plan, nil
}

// Unlimited returns a plan with no name and no limits of its own.
func (p *Policy) Unlimited() *Plan { return p.unlimited }

// Rule returns the rule with a name, in any letter case, or nil.
func (p *Policy) Rule(name string) *Rule { return p.rules.get(name) }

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
	// Trust is a word for those two settings. An Envoy config declares it after
	// TrustPrefix, which shows whether the config was made for other settings.
	Trust string
	// IPv6Prefix is how many leading bits of an IPv6 address are one client.
	IPv6Prefix int
}

// TrustsProxies reports whether x-forwarded-for counts for anything.
func (id *Identity) TrustsProxies() bool { return id.TrustedHops > 0 || len(id.TrustedProxies) > 0 }

// Plan is what a caller bought. A key or account with limits of its own has a copy.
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

	// refusals has those of the plan's own limits under nil, and those of the
	// limits that the plan gives a rule under that rule.
	refusals map[*Rule]limitRefusals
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

// RefusalOf returns the refusal that a limit has of its own, or nil. The rule is
// nil for a limit of the plan. The plan is nil for a caller who has none.
func (p *Plan) RefusalOf(rule *Rule, limitName string) *Refusal {
	if p != nil {
		if refusals, ok := p.refusals[rule]; ok {
			return refusals[limitName]
		}
	}
	if rule == nil {
		return nil
	}
	return rule.refusals[limitName]
}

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

// Notify says where to post events about accounts.
type Notify struct {
	// URL may hold a secret.
	URL string
	// Secret is the signing key, already decoded from Standard Webhooks' base64.
	Secret []byte
	// Shares says at which shares of a limit to post.
	Shares *store.Notify
}

// Callers is a set of addresses and accounts. The zero value is empty.
type Callers struct {
	addresses *bart.Lite
	accounts  map[string]bool
}

// HasAddress reports whether the set has an address, which must not be IPv4-mapped.
func (c *Callers) HasAddress(address netip.Addr) bool {
	return c.addresses != nil && c.addresses.Contains(address)
}

// HasAddresses reports whether the set has any address or range.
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
