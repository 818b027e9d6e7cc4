package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/plans"
)

// Explanation is how a request would be decided, short of the counters.
type Explanation struct {
	Caller
	// Reason is Admitted if only the limits could still refuse the request.
	Reason Reason `json:"reason"`
	Status int    `json:"status,omitempty"`
	// Detail says why the request is refused, or what else stands out.
	Detail  string            `json:"detail,omitempty"`
	Rules   []RuleVerdict     `json:"rules"`
	Charges []ExplainedCharge `json:"charges"`
}

// RuleVerdict says whether a rule matched, and why.
type RuleVerdict struct {
	Name    string `json:"name"`
	Matched bool   `json:"matched"`
	Why     string `json:"why"`
}

// ExplainedCharge is what a request would owe its plan or a rule.
type ExplainedCharge struct {
	// Rule is empty for the plan.
	Rule   string `json:"rule,omitempty"`
	Record string `json:"record"`
	Cost   int64  `json:"cost"`
	// Held says that the charge is settled when the response ends.
	Held bool `json:"held"`
	plans.TermsView
}

// Explain charges nothing, and reads no counter. It does look up a key that it does not know.
func (g *Gate) Explain(ctx context.Context, request *Request) Explanation {
	e := g.begin(ctx, request)
	e.explaining = true
	e.evaluate()
	d := &e.decision
	x := Explanation{Caller: d.Caller, Reason: d.Reason, Status: d.Status, Detail: d.Detail, Rules: []RuleVerdict{}, Charges: []ExplainedCharge{}}
	if d.Err != nil && d.Err.Error() != d.Detail {
		x.Detail = strings.TrimSpace(d.Detail + " (" + d.Err.Error() + ")")
	}
	for _, rule := range e.policy.Rules {
		x.Rules = append(x.Rules, e.verdict(rule))
	}
	if d.Reason != "" {
		return x
	}
	if x.Reason, x.Detail = Admitted, e.keyProblem; e.isIn(&e.policy.NeverLimit) {
		x.Detail = "The caller is in never_limit."
	}
	for i, charge := range d.charges {
		if isVoid(&charge) {
			continue
		}
		explained := ExplainedCharge{Record: charge.Record.Name, Cost: charge.Cost, Held: charge.Hold, TermsView: plans.ViewTerms(charge.Terms)}
		if rule := e.origins[i]; rule != nil {
			explained.Rule = rule.Name
		}
		x.Charges = append(x.Charges, explained)
	}
	return x
}

func (e *evaluation) verdict(rule *plans.Rule) RuleVerdict {
	v := RuleVerdict{Name: rule.Name, Why: "the path differs"}
	i := slices.IndexFunc(e.candidates, func(c candidate) bool { return c.rule == rule })
	if i < 0 {
		if e.path.Readings == nil {
			v.Why = whyUnreached
		}
		return v
	}
	c := e.candidates[i]
	v.Matched, v.Why = c.fit > noFit, c.why
	switch {
	case c.fit == noFit:
	case c.fit == looseFit && rule.Exempt:
		v.Matched, v.Why = false, c.why+", so it is not exempt"
	case e.isIn(&rule.NeverLimit):
		v.Why = "the caller is in its never_limit"
	case c.fit == looseFit:
		v.Why += ": its limits apply, but it loosens nothing"
	case c.hit.Pattern != nil:
		v.Why = "the request fits " + c.hit.Pattern.String()
	default:
		v.Why = "the request fits"
	}
	return v
}
