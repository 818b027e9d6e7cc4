// Package plans reads a policy: who a caller is, what each plan allows, and the
// rules that protect the API. docs/reference/policy.md describes the file.
//
// A program calls [Load], [Parse] or [Build], and gives the [Policy] to package gate.
package plans

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
)

// Policy is a validated policy. It does not change once loaded, and is safe for
// concurrent use. Its fields and methods are for plangate's other packages.
type Policy struct {
	// Namespace keeps stored data apart from that of other policies.
	Namespace string
	// Anonymous is the plan of callers without a key; nil refuses them.
	Anonymous    *parsed.Plan
	OnStoreError parsed.OnStoreError
	Identity     parsed.Identity
	Plans        []*parsed.Plan
	Rules        []*parsed.Rule
	NeverLimit   parsed.Callers
	Block        parsed.Callers

	Keys   []parsed.StaticKey
	Lookup parsed.Lookup
	// JWT is set if Envoy verifies tokens.
	JWT *parsed.JWT

	// Waits says that some plan or rule has a wait.
	Waits bool

	// NamesModels says that the allow of some plan or static key has models.
	NamesModels bool
	// MaxBody is the largest request body that is read, in bytes.
	MaxBody int
	// Prices are what calls to language models cost.
	Prices price.List

	Headers parsed.Headers
	// Refusal replaces the standard answer to a request over a limit, if set.
	Refusal *parsed.RefusalFormat
	Errors  parsed.Errors
	// CORS is nil unless pages on other origins may call the API.
	CORS *parsed.CORS

	// UsagePath is where callers read their own usage, or "".
	UsagePath string
	// KeepUsage is how long each account's daily usage is kept; 0 keeps none.
	KeepUsage time.Duration
	// Notify is nil unless events about accounts are posted.
	Notify *parsed.Notify

	plans     names[*parsed.Plan]
	rules     names[*parsed.Rule]
	unlimited *parsed.Plan
	// namesMethods is like NamesModels. origins has those of all such allows, or is nil.
	namesMethods bool
	origins      *parsed.Access
	// renewals remembers the *Plan made for each plan and billing day. Its keys are of type renewal.
	renewals sync.Map
}

// Plan returns the plan with a name, in any letter case.
func (p *Policy) Plan(name string) (*parsed.Plan, error) {
	plan := p.plans.get(strings.TrimSpace(name))
	if plan == nil {
		return nil, fmt.Errorf("unknown plan %.64q; %s", name, yamlread.Suggest(name, p.plans.written))
	}
	return plan, nil
}

// NamesOrigin reports whether the allow of some plan or static key has an origin.
func (p *Policy) NamesOrigin(origin string) bool {
	return p.origins != nil && p.origins.HasOrigin(origin)
}

// ServesBrowsers reports whether the policy names any origin, in cors or in an allow.
func (p *Policy) ServesBrowsers() bool { return p.CORS != nil || p.origins != nil }

// ReadsBody reports whether a rule, or the allow of a plan or static key, reads the request's body.
func (p *Policy) ReadsBody() bool {
	return p.NamesModels || slices.ContainsFunc(p.Rules, (*parsed.Rule).ReadsBody)
}

// Unlimited returns a plan with no name and no limits of its own.
func (p *Policy) Unlimited() *parsed.Plan { return p.unlimited }

// Rule returns the rule with a name, in any letter case, or nil.
func (p *Policy) Rule(name string) *parsed.Rule { return p.rules.get(name) }
