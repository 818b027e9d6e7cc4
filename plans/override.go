package plans

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

// Override returns a plan with the changes of a key or an account. The plan may
// itself be such a result.
//
// Stored overrides may name a rule that has since been removed or made exempt.
// Those are left out, and droppedRule is the name of one of them.
func (p *Policy) Override(plan *parsed.Plan, o parsed.Overrides) (own *parsed.Plan, droppedRule string, err error) {
	if o.Limits != "" {
		file, limits := yamlread.ParseLiteral("limits", []byte(o.Limits))
		plan = withLimits(plan, limits)
		err = firstProblem(file)
		if err != nil {
			return nil, "", err
		}
	}
	if o.Rules != "" {
		file, rules := yamlread.ParseLiteral("rules", []byte(o.Rules))
		for _, pair := range rules.Pairs() {
			rule := p.Rule(strings.TrimSpace(pair.Name.Raw()))
			if rule == nil || rule.Exempt {
				droppedRule = pair.Name.Raw()
				continue
			}
			plan = withRuleLimits(plan, rule, pair.Value)
		}
		err = firstProblem(file)
		if err != nil {
			return nil, "", err
		}
	}
	if o.PriceFactor != "" {
		factor, err := price.ParseFactor(o.PriceFactor)
		if err != nil {
			return nil, "", fmt.Errorf("price_factor: %w", err)
		}
		repriced := *plan
		repriced.PriceFactor = factor
		plan = &repriced
	}
	if o.Weight != "" {
		reweighted := *plan
		reweighted.Weight, err = parseWeight(o.Weight)
		if err != nil {
			return nil, "", fmt.Errorf("weight: %w", err)
		}
		plan = &reweighted
	}
	return p.renewing(plan, o.Renews), droppedRule, nil
}

// firstProblem leaves out the line, as the text is no file of the user's.
func firstProblem(file *yamlread.File) error {
	var problems Problems
	if !errors.As(file.Err(), &problems) {
		return nil
	}
	return fmt.Errorf("%s: %s", problems[0].File, problems[0].Message)
}

// overridden is a plan with some overrides.
type overridden struct {
	plan *parsed.Plan
	own  *parsed.Overrides
}

// overrideKey identifies the static keys that can share an overridden plan.
type overrideKey struct {
	plan *parsed.Plan
	own  parsed.Overrides
}

// overrideForKey is Override for a static key, whose problems have lines in the
// policy. Keys that change the same plan in the same way share the result.
func (l *loader) overrideForKey(plan *parsed.Plan, limits, rules yamlread.Value, renews store.Anniversary) (*parsed.Plan, *parsed.Overrides) {
	key := overrideKey{plan: plan, own: parsed.Overrides{Renews: renews}}
	problemsBefore := l.file.Count()
	if len(limits.List()) > 0 {
		key.own.Limits = limits.JSON()
	}
	if len(rules.List()) > 0 {
		key.own.Rules = rules.JSON()
	}
	if known, ok := l.overridden[key]; ok {
		return known.plan, known.own
	}
	if l.file.Count() > problemsBefore {
		return plan, nil
	}
	if limits.Present() {
		plan = withLimits(plan, limits)
	}
	for _, pair := range rules.Pairs() {
		rule := l.policy.findLimitedRule(pair.Name)
		if rule != nil {
			plan = withRuleLimits(plan, rule, pair.Value)
		}
	}
	result := overridden{plan: l.policy.renewing(plan, renews), own: new(key.own)}
	l.overridden[key] = result
	return result.plan, result.own
}

// withLimits returns a copy of a plan, with some of its own limits replaced.
func withLimits(p *parsed.Plan, limits yamlread.Value) *parsed.Plan {
	own := *p
	own.Terms = limitReader{owner: cmp.Or(p.Name, "account")}.override(p.Terms, limits)
	return &own
}

// withRuleLimits returns a copy of a plan, with some of a rule's limits replaced.
func withRuleLimits(p *parsed.Plan, rule *parsed.Rule, limits yamlread.Value) *parsed.Plan {
	own := *p
	own.RuleTerms = maps.Clone(p.RuleTerms)
	own.RuleTerms[rule] = ruleLimitReader(rule, nil).override(p.TermsOf(rule), limits)
	return &own
}

// override returns terms in which each written limit replaces those of its period.
func (r limitReader) override(base *store.Terms, v yamlread.Value) *store.Terms {
	overrides := r.readList(v)
	var limits []writtenLimit
	inherited := make([]bool, len(overrides))
	for _, old := range base.Limits {
		i := slices.IndexFunc(overrides, func(o writtenLimit) bool { return o.Period == old.Period && o.Shadow == old.Shadow })
		if i < 0 {
			limits = append(limits, writtenLimit{rate: rate{Limit: old}, at: v, statesWindow: true})
			continue
		}
		overrides[i].inheritWindow(old)
		if !inherited[i] {
			overrides[i].inheritSettings(old)
			inherited[i] = true
		}
	}
	limits = append(limits, overrides...)
	if len(limits) > store.MaxLimits {
		v.Errorf("with these, %s would have more than %d limits", r.owner, store.MaxLimits)
	}
	terms := *base
	terms.Limits, _ = r.finish(limits)
	return &terms
}

// inheritWindow gives a limit that states no window the window, zone and name of
// the one that it replaces, and so its counter.
func (w *writtenLimit) inheritWindow(old store.Limit) {
	// A bucket cannot have a count of 0.
	if w.statesWindow || w.Count == 0 && old.Window == store.Bucket {
		return
	}
	w.Window = old.Window
	w.statesWindow = true
	w.Name = cmp.Or(w.Name, old.Name)
	w.Zone = cmp.Or(w.Zone, old.Zone)
	w.Burst = cmp.Or(w.Burst, old.Burst)
}

// inheritSettings keeps a raise from changing how a limit is shown or billed.
func (w *writtenLimit) inheritSettings(old store.Limit) {
	if !w.statesHidden {
		w.Hidden = old.Hidden
	}
	if !w.statesBeyond {
		w.Beyond = old.Beyond
	}
	if w.Cap == 0 && old.Cap > 0 && w.Beyond == store.BeyondOverage {
		w.Cap = max(old.Cap, w.Count)
	}
}
