package operator

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// PlanMeter is the name of the meter that counts what requests cost the plan.
const PlanMeter = "plan"

// meter is the plan or a rule, as something that has a balance and daily usage.
type meter struct {
	// name is PlanMeter or the rule's.
	name string
	// rule is nil for the plan, and for a rule that the policy no longer has.
	rule *parsed.Rule
	// stored stands for the meter in the names of records.
	stored  string
	isMoney bool
}

var meterOfPlan = meter{name: PlanMeter, stored: records.Plan}

// ruleMark stands before the name of a rule that is called like PlanMeter, to
// keep the two apart on an invoice. No rule's name has a colon.
const ruleMark = "rule:"

func meterName(rule string) string {
	if strings.EqualFold(rule, PlanMeter) {
		return ruleMark + rule
	}
	return rule
}

func meterOfRule(rule *parsed.Rule) meter {
	return meter{name: meterName(rule.Name), rule: rule, stored: records.MeterOf(rule), isMoney: rule.Money}
}

// findMeter returns the meter that an operator names. "" is the plan's.
func findMeter(policy *plans.Policy, name string) (meter, error) {
	name = strings.TrimSpace(name)
	if name == "" || strings.EqualFold(name, PlanMeter) {
		return meterOfPlan, nil
	}
	rule := policy.Rule(strings.TrimPrefix(name, ruleMark))
	if rule == nil {
		return meter{}, invalid.Errorf("the policy has no rule %.64q", name)
	}
	return meterOfRule(rule), nil
}

// storedMeter returns the meter that a record's name has. Its unit is the record's, whatever the policy says now.
func storedMeter(policy *plans.Policy, stored string) meter {
	if stored == records.Plan {
		return meterOfPlan
	}
	name, isMoney := strings.CutSuffix(stored, records.Money)
	m := meter{name: meterName(name), rule: policy.Rule(name), stored: stored, isMoney: isMoney}
	if m.rule != nil {
		m.name = meterName(m.rule.Name)
	}
	return m
}

// termsIn returns the meter's terms for the callers of a plan.
func (m meter) termsIn(plan *parsed.Plan) *store.Terms {
	if m.rule == nil {
		return plan.Terms
	}
	return plan.TermsOf(m.rule)
}

// amount writes a count in the meter's unit.
func (m meter) amount(count int64) json.Number { return view.Amount(count, m.isMoney) }

// parse reads an amount in the meter's unit.
func (m meter) parse(text string) (int64, error) {
	if m.isMoney {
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
	if m.stored == records.Plan {
		return "the plan"
	}
	return "the rule " + m.name
}
