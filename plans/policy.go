// Package plans reads a policy: who a caller is, what each plan allows, and the
// rules that protect the API. docs/policy.md describes the file.
//
// A program calls [Load], [Parse] or [Build], and gives the [Policy] to package gate.
package plans

import (
	"fmt"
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

	// MaxBody is the largest request body that a rule reads, in bytes.
	MaxBody int
	// Prices are what calls to language models cost.
	Prices price.List

	Headers parsed.Headers
	// Refusal replaces the standard answer to a request over a limit, if set.
	Refusal *parsed.Refusal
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

// Unlimited returns a plan with no name and no limits of its own.
func (p *Policy) Unlimited() *parsed.Plan { return p.unlimited }

// Rule returns the rule with a name, in any letter case, or nil.
func (p *Policy) Rule(name string) *parsed.Rule { return p.rules.get(name) }
