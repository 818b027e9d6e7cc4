package parsed

import (
	"time"

	"slices"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/store"
)

// Rule protects the requests that it matches, on top of the plan.
type Rule struct {
	Name       string
	Match      Match
	NeverLimit Callers
	Terms      *store.Terms
	// By splits the rule's counters. It has at least one item, and is sorted by kind.
	By []By

	// Charge is what a request costs this rule, or reserves if Report is set.
	Charge Amount
	Report *Report
	// Unmetered is the work that an LLM charge lets through uncharged. It refuses
	// any other that cannot be metered.
	Unmetered []meter.Work
	// Money says that the rule's charges and limits are in millionths of a currency.
	Money bool
	// PlanCost is what a request costs the plan; nil leaves that to other rules.
	PlanCost *Amount

	// SkipPlan lifts the plan's limits, and Public the need for a key. Exempt lifts
	// both, and every other rule and ban.
	SkipPlan, Public, Exempt bool
	// Deny, unless it is "", is the reason with which every request that matches is refused.
	Deny string
	// Shadow says that the rule counts and reports, but changes no answer.
	Shadow bool

	// Wait is how long a request may wait for room under the rule, or 0.
	Wait time.Duration
	// BanStatuses may have 401 and 429. When plangate itself refuses a matching
	// request for want of a key, or by any limit, that is then an offence too.
	BanStatuses []int
	// OnStoreError replaces the policy's, unless it is "".
	OnStoreError OnStoreError

	// Headers and Refusal replace the policy's, if set.
	Headers *Headers
	Refusal *RefusalFormat

	// Facts is what Envoy must supply of the request to apply the rule.
	Facts []Fact
	// BodyPaths are the fields of a JSON body that the rule names, sorted. Each
	// is a path with dots, such as "options.size".
	BodyPaths []string

	// LimitRefusals are those of the limits in Terms.
	LimitRefusals LimitRefusals
}

// ReadsBody reports whether the rule needs the request's body: for one of its
// BodyPaths, or for an LLM charge.
func (r *Rule) ReadsBody() bool { return len(r.BodyPaths) > 0 || r.ChargesLLM() }

// ChargesLLM reports whether the rule charges an LLM call's tokens, or their cost.
func (r *Rule) ChargesLLM() bool { return r.Report != nil && r.Report.LLM != "" }

// TakesLimits reports whether a plan, an account or a key may give the rule limits.
func (r *Rule) TakesLimits() bool { return !r.Exempt && r.Deny == "" }

// SpendsMoney reports whether the rule's charges count in a cap in money.
func (r *Rule) SpendsMoney() bool { return r.Money && !r.Shadow }

// Expressions lists the rule's CEL expressions.
func (r *Rule) Expressions() []*expr.Expr {
	all := []*expr.Expr{r.Match.When, r.Charge.Expr}
	if r.PlanCost != nil {
		all = append(all, r.PlanCost.Expr)
	}
	for _, by := range r.By {
		all = append(all, by.Expr)
	}
	return slices.DeleteFunc(all, func(e *expr.Expr) bool { return e == nil })
}

// CountsAccounts reports whether each of the rule's counters belongs to one
// account, where the caller has one. Only such counters have a billing day or credit.
func (r *Rule) CountsAccounts() bool { return r.By[0].Kind == ByCaller || r.By[0].Kind == ByKey }
