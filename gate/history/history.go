// Package history shows the calls and the daily usage that the books have, to
// operators and to callers alike.
package history

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// PlanMeter is the name of the meter that counts what requests cost the plan.
const PlanMeter = "plan"

// RuleMark stands before the name of a rule that is called like PlanMeter, to
// keep the two apart on an invoice. No rule's name has a colon.
const RuleMark = "rule:"

// MeterName is PlanMeter, or a rule's name as the policy spells it. The policy need not have the rule.
func MeterName(policy *plans.Policy, meter books.Meter) string {
	name := meter.Rule
	if name == "" {
		return PlanMeter
	}
	rule := policy.Rule(name)
	if rule != nil {
		name = rule.Name
	}
	if strings.EqualFold(name, PlanMeter) {
		return RuleMark + name
	}
	return name
}

// Amounts is what was used of a meter.
type Amounts struct {
	Amount  json.Number `json:"amount" doc:"Includes overage and credit."`
	Overage json.Number `json:"overage"`
	Credit  json.Number `json:"credit"`
	Money   bool        `json:"money,omitempty" doc:"The amounts are decimals of a currency."`
}

func amountsOf(meter books.Meter, amount, overage, credit int64) Amounts {
	return Amounts{
		Amount:  view.Amount(amount, meter.Money),
		Overage: view.Amount(overage, meter.Money),
		Credit:  view.Amount(credit, meter.Money),
		Money:   meter.Money,
	}
}

// Span is the times from From on, and before Until. A zero time is no bound.
type Span struct{ From, Until time.Time }

// ReadSpan reads the first and the last day or time. Either may be "". A date stands for its whole day in UTC.
func ReadSpan(from, to string) (span Span, err error) {
	if from != "" {
		span.From, err = timetext.ParseTime(from)
		if err != nil {
			return span, invalid.Errorf("from: %w", err)
		}
	}
	if to == "" {
		return span, nil
	}
	last, err := timetext.ParseTime(to)
	if err != nil {
		return span, invalid.Errorf("to: %w", err)
	}
	span.Until = last.Add(time.Millisecond)
	isDate := !strings.Contains(to, ":") && last.Equal(last.Truncate(store.Day))
	if isDate {
		span.Until = last.Add(store.Day)
	}
	if !span.From.Before(span.Until) {
		return span, invalid.Errorf("from is after to")
	}
	return span, nil
}

// days names the first and the last day that the span touches, with "" for no bound.
func (s Span) days() (first, last string) {
	if !s.From.IsZero() {
		first = s.From.Format(time.DateOnly)
	}
	if !s.Until.IsZero() {
		last = s.Until.Add(-time.Millisecond).Format(time.DateOnly)
	}
	return first, last
}

// Query picks a page of calls or of days.
type Query struct {
	// Account and KeyID are "" for all.
	Account, KeyID string
	Span
	// After is the position that the page before gave, or "".
	After string
	Limit int
}
