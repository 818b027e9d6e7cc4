package plans

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// PlanForKey returns a plan as one key has it. The key's limits and rules are JSON or
// YAML, as a static key would have them, or "". A stored key outlives rules, so
// those that the policy no longer limits are left out, and one is named in dropped.
func (p *Policy) PlanForKey(name, limits, rules string, renews store.Anniversary) (plan *Plan, dropped string, err error) {
	plan = p.plans.items[strings.ToLower(strings.TrimSpace(name))]
	if plan == nil {
		return nil, "", fmt.Errorf("unknown plan %.64q; %s", name, yamlread.Suggest(name, p.plans.written))
	}
	isGone := func(pair yamlread.Pair) bool {
		rule := p.Rule(strings.TrimSpace(pair.Name.Raw()))
		if rule == nil || rule.Exempt {
			dropped = pair.Name.Raw()
		}
		return rule == nil || rule.Exempt
	}
	for _, field := range []struct{ name, text string }{{"limits", limits}, {"rules", rules}} {
		if field.text == "" {
			continue
		}
		file, v := yamlread.ParseLiteral(field.name, []byte(field.text))
		if field.name == "limits" {
			plan = p.withOverrides(plan, v, nil)
		} else {
			plan = p.withOverrides(plan, yamlread.Value{}, slices.DeleteFunc(v.Pairs(), isGone))
		}
		if problems := (Problems{}); errors.As(file.Err(), &problems) {
			return nil, "", fmt.Errorf("%s: %s", field.name, problems[0].Message)
		}
	}
	return p.renewing(plan, renews), dropped, nil
}

// withOverrides returns the plan, or a copy with a key's own limits.
func (p *Policy) withOverrides(plan *Plan, limits yamlread.Value, rules []yamlread.Pair) *Plan {
	if !limits.Present() && len(rules) == 0 {
		return plan
	}
	own := *plan
	if limits.Present() {
		own.Terms = override(plan.Name, plan.Terms, limits, false)
	}
	if len(rules) > 0 {
		own.RuleTerms = maps.Clone(plan.RuleTerms)
	}
	for _, pair := range rules {
		if rule := p.limitedRule(pair.Name); rule != nil {
			own.RuleTerms[rule] = override(rule.Name, plan.TermsOf(rule), pair.Value, rule.Shadow)
		}
	}
	return &own
}

// limitedRule finds a rule that a plan or key may give limits.
func (p *Policy) limitedRule(name yamlread.Value) *Rule {
	rule := p.rules.find(name)
	if rule != nil && rule.Exempt {
		name.Errorf("rule %s is exempt, so it cannot have limits", rule.Name)
		return nil
	}
	return rule
}

// Rule returns the rule with a name, or nil.
func (p *Policy) Rule(name string) *Rule { return p.rules.items[strings.ToLower(name)] }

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
	own.Terms, own.RuleTerms = renewingTerms(plan.Terms, day), maps.Clone(plan.RuleTerms)
	for _, rule := range p.Rules {
		if terms := plan.TermsOf(rule); rule.By[0].Kind == ByCaller || rule.By[0].Kind == ByKey {
			if moved := renewingTerms(terms, day); moved != terms {
				own.RuleTerms[rule] = moved
			}
		}
	}
	if slices.Contains(p.Plans, plan) {
		p.renewals.Store(renewal{plan, day}, &own)
	}
	return &own
}

func renewingTerms(terms *store.Terms, day store.Anniversary) *store.Terms {
	renews := func(l store.Limit) bool { return l.Window == store.Calendar && l.Period >= store.Month }
	if !slices.ContainsFunc(terms.Limits, renews) {
		return terms
	}
	moved := *terms
	moved.Limits = slices.Clone(terms.Limits)
	for i, limit := range moved.Limits {
		if renews(limit) {
			moved.Limits[i].Renews = day
		}
	}
	return &moved
}

// timeLayouts are ISO 8601 and what databases and spreadsheets make of it. None
// can mistake a day for a month.
var timeLayouts = []string{"2006-1-2T15:04:05Z07:00", "2006-1-2T15:04:05Z0700", "2006-1-2T15:04:05Z07", "2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1-2"}

// ParseTime reads a date, a date and time (UTC unless it says), or Unix seconds.
func ParseTime(text string) (time.Time, error) {
	text = strings.NewReplacer("/", "-", " ", "T").Replace(strings.ToUpper(strings.TrimSpace(text)))
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		} else if strings.HasSuffix(err.Error(), "day out of range") {
			return t, errors.New("that month has no such day")
		}
	}
	// Ten digits are the years from 2001 to 2286, and no date or count of milliseconds.
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 10 {
		return time.Unix(seconds, 0).UTC(), nil
	}
	return time.Time{}, errors.New("write a date as 2028-01-31, or a time as 2028-01-31T12:00:00Z")
}

// AnniversaryOf is the day of the year on which a time falls, in its own zone.
func AnniversaryOf(t time.Time) store.Anniversary {
	if t.IsZero() {
		return store.Anniversary{}
	}
	return store.Anniversary{Month: t.Month(), Day: t.Day()}
}

func readTime(v yamlread.Value) (t time.Time) {
	if text, ok := v.Text(); ok {
		var err error
		t, err = ParseTime(text)
		v.Check(err)
	}
	return t
}
