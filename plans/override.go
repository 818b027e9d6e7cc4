package plans

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// Overrides is what a key or an account changes of its plan.
type Overrides struct {
	// Limits and Rules are JSON or YAML, as a static key would have them, or "".
	Limits, Rules string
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

// Override returns a plan as a key or an account has it. The plan may itself be
// such a result. Stored overrides outlive rules, so those of rules that the policy
// no longer limits are left out, and droppedRule names one of them.
func (p *Policy) Override(plan *Plan, o Overrides) (own *Plan, droppedRule string, err error) {
	if o.Limits != "" {
		file, limits := yamlread.ParseLiteral("limits", []byte(o.Limits))
		plan = plan.withLimits(limits)
		if err := firstProblem(file); err != nil {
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
			plan = plan.withRuleLimits(rule, pair.Value)
		}
		if err := firstProblem(file); err != nil {
			return nil, "", err
		}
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
	plan *Plan
	own  *Overrides
}

// overrideKey identifies the static keys that can share an overridden plan.
type overrideKey struct {
	plan *Plan
	own  Overrides
}

// overrideForKey is Override for a static key, whose problems have lines in the
// policy. Keys that change the same plan in the same way share the result.
func (l *loader) overrideForKey(plan *Plan, limits, rules yamlread.Value, renews store.Anniversary) (*Plan, *Overrides) {
	key := overrideKey{plan: plan, own: Overrides{Renews: renews}}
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
		plan = plan.withLimits(limits)
	}
	for _, pair := range rules.Pairs() {
		rule := l.policy.findLimitedRule(pair.Name)
		if rule != nil {
			plan = plan.withRuleLimits(rule, pair.Value)
		}
	}
	result := overridden{plan: l.policy.renewing(plan, renews), own: new(key.own)}
	l.overridden[key] = result
	return result.plan, result.own
}

// withLimits returns a copy of the plan, with some of its own limits replaced.
func (p *Plan) withLimits(limits yamlread.Value) *Plan {
	own := *p
	own.Terms = limitReader{owner: cmp.Or(p.Name, "account")}.override(p.Terms, limits)
	return &own
}

// withRuleLimits returns a copy of the plan, with some of a rule's limits replaced.
func (p *Plan) withRuleLimits(rule *Rule, limits yamlread.Value) *Plan {
	own := *p
	own.RuleTerms = maps.Clone(p.RuleTerms)
	own.RuleTerms[rule] = rule.limitReader(nil).override(p.TermsOf(rule), limits)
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

// renewal is a plan of the policy with a billing day.
type renewal struct {
	plan *Plan
	day  store.Anniversary
}

// renewing moves the months and years of a plan, and of the rules that count by
// caller or key, to a billing day. Keys with the same plan and day share the
// result, which lets a store send their terms once per batch.
func (p *Policy) renewing(plan *Plan, day store.Anniversary) *Plan {
	if day == (store.Anniversary{}) {
		return plan
	}
	if known, ok := p.renewals.Load(renewal{plan, day}); ok {
		return known.(*Plan)
	}
	own := *plan
	own.Terms = renewingTerms(plan.Terms, day)
	own.RuleTerms = maps.Clone(plan.RuleTerms)
	for _, rule := range p.Rules {
		countsAccounts := rule.By[0].Kind == ByCaller || rule.By[0].Kind == ByKey
		if terms := plan.TermsOf(rule); countsAccounts && slices.ContainsFunc(terms.Limits, isBillingPeriod) {
			own.RuleTerms[rule] = renewingTerms(terms, day)
		}
	}
	// Only the policy's own plans are remembered, as their number is bounded.
	if slices.Contains(p.Plans, plan) {
		p.renewals.Store(renewal{plan, day}, &own)
	}
	return &own
}

func isBillingPeriod(limit store.Limit) bool {
	return limit.Window == store.Calendar && limit.Period >= store.Month
}

func renewingTerms(terms *store.Terms, day store.Anniversary) *store.Terms {
	if !slices.ContainsFunc(terms.Limits, isBillingPeriod) {
		return terms
	}
	moved := *terms
	moved.Limits = slices.Clone(terms.Limits)
	for i, limit := range moved.Limits {
		if isBillingPeriod(limit) {
			moved.Limits[i].Renews = day
		}
	}
	return &moved
}
