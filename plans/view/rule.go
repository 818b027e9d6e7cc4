package view

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans/parsed"
)

// Rule shows a parsed.Rule.
type Rule struct {
	Name  string   `json:"name"`
	Match []string `json:"match"`
	By    []string `json:"by"`
	Terms
	Charge string `json:"charge"`
	// Deny is the reason with which the rule refuses all that it matches.
	Deny string `json:"deny,omitempty"`
	// Effects are the rule's other fields, such as "public" and "plan_cost 3".
	Effects []string `json:"effects,omitempty"`
}

func ofRule(r *parsed.Rule) Rule {
	v := Rule{
		Name:    r.Name,
		Match:   describeMatch(&r.Match),
		By:      texts(r.By),
		Terms:   OfTerms(r.Terms),
		Charge:  describeCharge(r),
		Deny:    r.Deny,
		Effects: describeEffects(r),
	}
	for _, status := range r.BanStatuses {
		v.Ban += fmt.Sprintf("; plangate's %d counts too", status)
	}
	return v
}

func describeMatch(m *parsed.Match) []string {
	parts := []string{}
	add := func(name string, values ...string) {
		if len(values) > 0 {
			parts = append(parts, name+" "+strings.Join(values, " or "))
		}
	}
	add("path", texts(m.Paths)...)
	add("method", m.Methods...)
	add("host", m.Hosts...)
	for _, header := range m.Headers {
		// The value may be a shared secret.
		add("header", header.Name)
	}
	for _, field := range m.Body {
		add("body "+field.Path, field.Patterns...)
	}
	add("plan", m.Plans...)
	if m.When != nil {
		add("when", m.When.Shown)
	}
	return parts
}

func describeCharge(r *parsed.Rule) string {
	amount := describeAmount(r.Charge, r.Money)
	if r.Report == nil {
		return amount
	}
	if r.ChargesLLM() && !r.Report.ReserveWritten {
		amount = "an estimate"
	}
	text := describeReport(r.Report) + ", reserve " + amount
	if r.ChargesLLM() && !r.Report.AskUsage {
		text += ", without asking streams for usage"
	}
	for _, work := range r.Unmetered {
		text += ", " + string(work) + " unmetered"
	}
	return text
}

func describeAmount(amount parsed.Amount, isMoney bool) string {
	if amount.Expr != nil {
		return "cel:" + amount.Expr.Shown
	}
	return money.FormatCount(amount.Number, isMoney)
}

func describeReport(report *parsed.Report) string {
	var sources []string
	for _, source := range report.Sources {
		sources = append(sources, string(source))
	}
	text := strings.Join(sources, " + ")
	if report.LLM != "" {
		text = "llm " + string(report.LLM)
	}
	if len(report.Statuses) > 0 {
		text += " on status " + strings.Join(report.Statuses, " ")
	}
	return strings.TrimSpace(text)
}

func describeEffects(r *parsed.Rule) []string {
	var effects []string
	addIf := func(isSet bool, effect string) {
		if isSet {
			effects = append(effects, effect)
		}
	}
	addIf(r.Exempt, "exempt")
	addIf(r.Public, "public")
	addIf(r.SkipPlan, "skip_plan")
	addIf(r.Shadow, "shadow")
	addIf(r.Wait > 0, "wait "+timetext.FormatDuration(r.Wait))
	addIf(r.Headers != nil, "own headers")
	addIf(r.Refusal != nil, "own refusal")
	addIf(r.OnStoreError != "", "on_store_error "+string(r.OnStoreError))
	addIf(r.NeverLimit.Len() > 0, fmt.Sprintf("never_limit (%d)", r.NeverLimit.Len()))
	if r.PlanCost != nil {
		effects = append(effects, "plan_cost "+describeAmount(*r.PlanCost, false))
	}
	return effects
}
