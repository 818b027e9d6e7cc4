package operator

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// meter is the plan or a rule, as something that has a balance and daily usage.
type meter struct {
	// name is history.PlanMeter or the rule's.
	name string
	// rule is nil for the plan, and for a rule that the policy no longer has.
	rule   *parsed.Rule
	stored books.Meter
}

var meterOfPlan = meter{name: history.PlanMeter}

func meterOfRule(policy *plans.Policy, rule *parsed.Rule) meter {
	return storedMeter(policy, books.Meter{Rule: strings.ToLower(rule.Name), Money: rule.Money})
}

// findMeter returns the meter that an operator names. "" is the plan's.
func findMeter(policy *plans.Policy, name string) (meter, error) {
	name = strings.TrimSpace(name)
	if name == "" || strings.EqualFold(name, history.PlanMeter) {
		return meterOfPlan, nil
	}
	rule := policy.Rule(strings.TrimPrefix(name, history.RuleMark))
	if rule == nil {
		return meter{}, invalid.Errorf("the policy has no rule %.64q", name)
	}
	return meterOfRule(policy, rule), nil
}

// storedMeter returns a meter of the books. It keeps their unit, whatever the policy says now.
func storedMeter(policy *plans.Policy, stored books.Meter) meter {
	return meter{name: history.MeterName(policy, stored), rule: policy.Rule(stored.Rule), stored: stored}
}

// termsIn returns the meter's terms for the callers of a plan.
func (m meter) termsIn(plan *parsed.Plan) *store.Terms {
	if m.rule == nil {
		return plan.Terms
	}
	return plan.TermsOf(m.rule)
}

// amount writes a count in the meter's unit.
func (m meter) amount(count int64) json.Number { return view.Amount(count, m.stored.Money) }

// parse reads an amount in the meter's unit.
func (m meter) parse(text string) (int64, error) {
	if m.stored.Money {
		count, err := money.Parse(text)
		if err != nil {
			return 0, invalid.Errorf("amount %.40q: %w", text, err)
		}
		return count, nil
	}
	count, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 64)
	if err != nil {
		return 0, invalid.Errorf("amount %.40q: %s does not count money, so write a whole number", text, m)
	}
	return count, nil
}

// String names the meter in a message.
func (m meter) String() string {
	if m == meterOfPlan {
		return "the plan"
	}
	return "the rule " + m.name
}
