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

// Override returns a plan with the changes of an account, or of one of its raises.
// The plan may itself be such a result, whose cap or allow a new one then replaces.
//
// Stored overrides may name a rule that has since been removed, or takes no limits.
// Those are left out, and droppedRule is the name of one of them.
func (p *Policy) Override(plan *parsed.Plan, o parsed.Overrides) (own *parsed.Plan, droppedRule string, err error) {
	return overrider{policy: p, level: parsed.OfAccount}.apply(plan, o)
}

// OverrideForKey is Override for a key, whose cap and allow stand beside its account's.
func (p *Policy) OverrideForKey(plan *parsed.Plan, o parsed.Overrides) (own *parsed.Plan, droppedRule string, err error) {
	return overrider{policy: p, level: parsed.OfKey}.apply(plan, o)
}

// CheckNew says what is wrong with overrides that are about to be stored over a plan.
// It is stricter than Override, which must keep the meaning of those already stored:
// a limit that replaces one with beyond must restate beyond, and a cap must count something.
func (p *Policy) CheckNew(plan *parsed.Plan, o parsed.Overrides) error {
	_, _, err := overrider{policy: p, level: parsed.OfKey, isNew: true}.apply(plan, o)
	return err
}

// overrider applies the overrides of one level.
type overrider struct {
	policy *Policy
	level  parsed.Level
	isNew  bool
}

func (r overrider) apply(plan *parsed.Plan, o parsed.Overrides) (own *parsed.Plan, droppedRule string, err error) {
	p := r.policy
	withRules := func(plan *parsed.Plan, rules yamlread.Value) *parsed.Plan {
		for _, pair := range rules.Pairs() {
			rule := p.Rule(strings.TrimSpace(pair.Name.Raw()))
			if rule == nil || !rule.TakesLimits() {
				droppedRule = pair.Name.Raw()
				continue
			}
			plan = r.withRuleLimits(plan, rule, pair.Value)
		}
		return plan
	}
	for _, field := range []struct {
		name, text string
		apply      func(*parsed.Plan, yamlread.Value) *parsed.Plan
	}{
		{"limits", o.Limits, r.withLimits},
		{"rules", o.Rules, withRules},
		{"cap", o.Cap, r.withCap},
		{"allow", o.Allow, r.withAllow},
	} {
		if field.text == "" {
			continue
		}
		file, value := yamlread.ParseLiteral(field.name, []byte(field.text))
		plan = field.apply(plan, value)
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

// withLimits returns a copy of a plan, with some of its own limits replaced.
func (r overrider) withLimits(p *parsed.Plan, limits yamlread.Value) *parsed.Plan {
	own := *p
	own.Terms = limitReader{owner: cmp.Or(p.Name, "account")}.override(p.Terms, limits, r.isNew)
	return &own
}

// withRuleLimits returns a copy of a plan, with some of a rule's limits replaced.
func (r overrider) withRuleLimits(p *parsed.Plan, rule *parsed.Rule, limits yamlread.Value) *parsed.Plan {
	own := *p
	own.RuleTerms = maps.Clone(p.RuleTerms)
	own.RuleTerms[rule] = ruleLimitReader(rule, nil).override(p.TermsOf(rule), limits, r.isNew)
	return &own
}

// withCap returns a copy of a plan, with this level's cap replaced.
func (r overrider) withCap(p *parsed.Plan, v yamlread.Value) *parsed.Plan {
	own := *p
	limits := r.policy.readCap(v, r.level)
	if r.isNew {
		r.policy.checkCapCounts(v, limits)
	}
	if r.level == parsed.OfKey {
		own.KeyCap = limits
	} else {
		own.AccountCap = limits
	}
	return &own
}

// withAllow returns a copy of a plan, with this level's allow replaced.
func (r overrider) withAllow(p *parsed.Plan, v yamlread.Value) *parsed.Plan {
	own := *p
	if r.level == parsed.OfKey {
		own.KeyAllow = readAllow(v, r.level)
	} else {
		own.AccountAllow = readAllow(v, r.level)
	}
	return &own
}

// override returns terms in which each written limit replaces those of its period.
func (r limitReader) override(base *store.Terms, v yamlread.Value, mustRestateBeyond bool) *store.Terms {
	overrides := r.readList(v)
	var limits []writtenLimit
	inherited := make([]bool, len(overrides))
	for _, old := range base.Limits {
		i := slices.IndexFunc(overrides, func(o writtenLimit) bool { return o.Period == old.Period && o.Shadow == old.Shadow })
		if i < 0 {
			limits = append(limits, writtenLimit{rate: rate{Limit: old}, at: v, statesWindow: true})
			continue
		}
		if mustRestateBeyond && goesBeyond(old) && !overrides[i].statesBeyond {
			overrides[i].reportMissingBeyond(old)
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

// reportMissingBeyond is for a limit that reads like a ceiling, but would only change what is included.
func (w *writtenLimit) reportMissingBeyond(old store.Limit) {
	rate := strings.Replace(parsed.FormatRate(&w.Limit), " per ", "/", 1)
	const format = "%s has beyond: %s, so %s would be what is included, not the most that can be used. " +
		"To limit use, set --cap %[3]s; to change what is included, write {rate: %[3]s, beyond: %[2]s}"
	w.at.Errorf(format, old.Name, beyondNames[old.Beyond], rate)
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
