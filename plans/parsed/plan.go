package parsed

import (
	"cmp"
	"time"

	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

// Plan is what a caller bought. A key or account with limits of its own has a copy.
type Plan struct {
	Name string
	// Terms has no limits if the plan is unlimited.
	Terms *store.Terms
	// BanOnly has only the ban of Terms. It applies to a request that skips the plan.
	BanOnly *store.Terms
	// Report, if set, charges only some statuses.
	Report *Report
	// RuleTerms replace the terms of some rules for this plan's callers.
	RuleTerms map[*Rule]*store.Terms
	// PriceFactor multiplies the cost of a call to a language model. It is 0 if none is set.
	PriceFactor price.Factor
	// Wait is how long a request may wait for room under Terms, or 0.
	Wait time.Duration
	// Weight is the callers' share of a counter that several wait for. It is 0 if none is set.
	Weight float64

	// Allow, AccountAllow and KeyAllow each narrow what may be called. Any may be nil.
	Allow, AccountAllow, KeyAllow *Access
	AccountCap, KeyCap            Cap

	// LimitRefusals are those of the plan's own limits, and RuleRefusals those of
	// the limits in RuleTerms.
	LimitRefusals LimitRefusals
	RuleRefusals  map[*Rule]LimitRefusals
}

// TermsOf returns a rule's terms for the plan's callers. The plan may be nil.
func (p *Plan) TermsOf(rule *Rule) *store.Terms {
	if p == nil {
		return rule.Terms
	}
	return cmp.Or(p.RuleTerms[rule], rule.Terms)
}

// Factor returns what multiplies the cost of the plan's calls. The plan may be nil.
func (p *Plan) Factor() price.Factor {
	if p == nil {
		return price.One
	}
	return cmp.Or(p.PriceFactor, price.One)
}

// The bounds of a weight, and the longest wait. Envoy ends a silent request after five minutes by default.
const (
	MinWeight = 0.01
	MaxWeight = 1000
	MaxWait   = 4 * time.Minute
)

// Share returns the weight of the plan's callers. The plan may be nil.
func (p *Plan) Share() float64 {
	if p == nil {
		return 1
	}
	return cmp.Or(p.Weight, 1)
}

// RefusalOf returns the refusal that a limit has of its own, or nil. The rule is
// nil for a limit of the plan. The plan is nil for a caller who has none.
func (p *Plan) RefusalOf(rule *Rule, limitName string) *RefusalFormat {
	switch {
	case p == nil && rule == nil:
		return nil
	case p == nil:
		return rule.LimitRefusals[limitName]
	case rule == nil:
		return p.LimitRefusals[limitName]
	}
	refusals, replacesLimits := p.RuleRefusals[rule]
	if !replacesLimits {
		refusals = rule.LimitRefusals
	}
	return refusals[limitName]
}

// Overrides is what a key or an account changes of its plan.
type Overrides struct {
	// Limits and Rules are JSON or YAML, as a static key would have them, or "".
	Limits, Rules string
	// Cap and Allow are such text too. They stand beside those of other levels, and replace none.
	Cap, Allow string
	// PriceFactor is a decimal that replaces the plan's, or "".
	PriceFactor string
	// Weight is such a decimal too.
	Weight string
	// Renews is the billing day, or zero.
	Renews store.Anniversary
}

// AnniversaryOf is the day of the year on which a time falls, in its own zone.
// The zero time gives the zero Anniversary.
func AnniversaryOf(t time.Time) store.Anniversary {
	if t.IsZero() {
		return store.Anniversary{}
	}
	return store.Anniversary{Month: t.Month(), Day: t.Day()}
}
