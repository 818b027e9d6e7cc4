package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// ErrNoPlan says that a subject has no limits to show.
var ErrNoPlan = errors.New("no plan is known")

// Usage is a caller's limits: the plan's, and those of the rules that count by that caller alone.
type Usage struct {
	Caller
	Limits []LimitStatus `json:"limits"`
	// BannedFor is the seconds left of the longest ban.
	BannedFor int64 `json:"banned_for,omitempty"`
}

// Usage reads a caller's limits. It spends and writes nothing.
func (g *Gate) Usage(ctx context.Context, s Subject) (Usage, error) {
	policy := g.current.Load()
	caller, err := s.Caller(policy.Policy)
	if err != nil {
		return Usage{}, err
	}
	who, err := identifyByName(ctx, policy, caller)
	if err != nil {
		return Usage{}, err
	}
	if who.plan == nil && who.Account != "" {
		const causes = "no key has it, its keys' plans are gone from the policy, or none was looked up lately"
		return Usage{}, fmt.Errorf("%w for this account: %s", ErrNoPlan, causes)
	}
	return g.readUsage(ctx, &assessment{policy: policy, request: new(Request), caller: who})
}

func (g *Gate) readUsage(ctx context.Context, a *assessment) (Usage, error) {
	usage := Usage{Caller: a.caller.Caller, Limits: []LimitStatus{}}
	b, refused := g.pricer(ctx, a).priceUsage()
	if refused != nil {
		return usage, refused.err
	}
	if len(b.charges) == 0 {
		return usage, nil
	}
	outcome, err := g.store.Decide(ctx, store.Txn{Charges: b.charges, Peek: true})
	if err != nil {
		return usage, err
	}
	usage.Limits = limitStatuses(b.charges, outcome.Standings)
	for _, standing := range outcome.Standings {
		usage.BannedFor = max(usage.BannedFor, seconds(standing.Ban))
	}
	return usage, nil
}

// priceUsage lists the caller's own counters, at no cost.
func (p pricer) priceUsage() (bill, *refusal) {
	var b bill
	c := p.banCounters()
	var refused *refusal
	if p.caller.plan != nil {
		c, refused = p.planCounters()
	}
	if refused != nil || c.lacksAddress {
		return b, refused
	}
	b = b.with(c.Charge, item{name: p.caller.Plan})
	for _, rule := range p.policy.Rules {
		if !p.countsCallerAlone(rule) || len(b.charges) == store.MaxCharges {
			continue
		}
		c, refused = p.ruleCounters(rule, nil)
		if refused != nil {
			return b, refused
		}
		if !isIdle(c.Terms) {
			b = b.with(c.Charge, item{name: rule.Name, rule: rule})
		}
	}
	return b, nil
}

// countsCallerAlone reports whether a rule has just one record for the caller.
func (p pricer) countsCallerAlone(rule *parsed.Rule) bool {
	if len(rule.By) > 1 || !isOnPlan(rule, p.caller.Caller) || p.caller.isIn(&rule.NeverLimit) {
		return false
	}
	return rule.By[0].Kind == parsed.ByCaller || rule.By[0].Kind == parsed.ByAddress && p.caller.Account == ""
}

func asksForUsage(policy *snapshot, r *Request) bool {
	if policy.UsagePath == "" {
		return false
	}
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.path() == policy.UsagePath
}

// usagePathTerms keep one caller from loading the store through usage_path, which no plan limits.
var usagePathTerms = &store.Terms{Limits: []store.Limit{{Name: "usage_path/second", Count: 100, Period: time.Second}}}

// answerUsage answers a request for usage_path in the API's place.
func (g *Gate) answerUsage(ctx context.Context, a *assessment) *Decision {
	c := g.pricer(ctx, a).callerCounters(records.UsagePath, usagePathTerms)
	charge := store.Charge{Record: c.Record, Terms: c.Terms, Cost: 1, Need: 1}
	metered := *a
	metered.bill = bill{}.with(charge, item{name: "usage_path"})
	spent, refused := g.spend(ctx, &metered)
	if refused != nil {
		return answerRefusal(a, refused)
	}
	if spent.Verdict != store.Admitted {
		return answer(&metered, spent)
	}

	usage, err := g.readUsage(ctx, a)
	if err != nil {
		return answerRefusal(a, storeFailed(err))
	}
	// Shadow limits are the operator's business.
	usage.Limits = slices.DeleteFunc(usage.Limits, func(limit LimitStatus) bool { return limit.Shadow })
	body, _ := json.Marshal(usage) // Strings and numbers always marshal.
	d := &Decision{Reason: Answered, Status: http.StatusOK, Detail: answersUsage, Caller: a.caller.Caller}
	d.Headers = []Header{{"cache-control", "no-store"}}
	d.setBody("application/json", string(body)+"\n")
	return d
}

const answersUsage = "plangate answers with the caller's usage."
