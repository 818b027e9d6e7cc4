package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// RuleRequest charges one rule, for work that is no HTTP request.
type RuleRequest struct {
	Rule string
	// Identity is an account or an IP address. For a rule by key it is the key's
	// id, or the key itself. It also stands for each value that Values lacks.
	Identity string
	// Values has what the rule is by, named as in the policy, such as
	// "path:project". Each is read as a request's would be.
	Values map[string]string
	// Cost replaces the rule's charge or reserve, unless it is 0.
	Cost int64
	// Peek decides, but charges and counts nothing.
	Peek bool
	// MayWait is as in a Request.
	MayWait bool
}

// DecideRule applies one rule, whatever it matches, on the counters that
// requests use. The plan is not charged, but a ban under it holds. Its only
// error is an InvalidError.
func (g *Gate) DecideRule(ctx context.Context, r RuleRequest) (*Decision, error) {
	began := time.Now()
	policy := g.current.Load()
	rule := policy.Rule(r.Rule)
	err := r.validate(rule)
	if err != nil {
		return nil, invalid.Error{Err: err}
	}
	a := assessment{
		policy:  policy,
		request: &Request{Peek: r.Peek, MayWait: r.MayWait, Declared: DeclaresAll},
		matches: matches{list: []match{{rule: rule, fit: exact}}},
	}
	a.caller, err = r.identify(ctx, policy, rule)
	if errors.As(err, new(InvalidError)) {
		return nil, err
	}
	refused := checkStatedCaller(policy, &a.caller, err)
	if refused == nil {
		refused = a.matches.checkDenied(a.caller.isIn)
	}
	if refused == nil {
		a.bill, refused = g.pricer(ctx, &a).priceRule(rule, statedInput{r, rule})
	}
	return g.deliver(ctx, &a, began, g.conclude(ctx, &a, refused)), nil
}

// checkStatedCaller refuses a direct call's caller who could not be found, or may make no request.
func checkStatedCaller(policy *snapshot, caller *identity, findErr error) *refusal {
	switch {
	case findErr != nil:
		return storeFailed(findErr)
	case caller.keyEnded:
		return unauthenticated(policy, caller.keyProblem)
	case policy.Block.HasAddress(caller.Address):
		return addressBlocked()
	}
	return checkAccount(policy, caller)
}

// priceRule lists what the caller and their parents owe to one rule alone.
func (p *pricer) priceRule(rule *parsed.Rule, input ruleInput) (bill.Bill, *refusal) {
	var b bill.Bill
	refused := p.addLoneRule(&b, rule, input)
	for i := 0; i < len(p.caller.parents) && refused == nil; i++ {
		refused = p.forParent(i).addLoneRule(&b, rule, input)
	}
	return b, refused
}

func (p *pricer) addLoneRule(b *bill.Bill, rule *parsed.Rule, input ruleInput) *refusal {
	if p.isIn(&p.policy.NeverLimit) {
		return p.addRule(b, rule, input)
	}
	refused := p.addBanCheck(b)
	if refused != nil {
		return refused
	}
	return p.addUses(b, []ruleUse{{rule, input}})
}

func (r *RuleRequest) validate(rule *parsed.Rule) error {
	switch {
	case rule == nil:
		return fmt.Errorf("the policy has no rule %.64q", r.Rule)
	case r.Cost < 0 || r.Cost > store.MaxCount:
		return fmt.Errorf("a cost is from 0 to %d", int64(store.MaxCount))
	case r.Cost == 0 && (rule.Charge.Expr != nil || rule.ChargesLLM() && !rule.Report.ReserveWritten):
		return fmt.Errorf("rule %s works its cost out from a request, so give a cost", rule.Name)
	case r.Identity == "" && rule.By[0].Kind != parsed.ByAll:
		return errors.New("give an identity: an account, an address, or the value that the rule is by")
	case isBy(rule, parsed.ByAddress) && rule.By[0].Kind != parsed.ByCaller && !ParseAddress(r.Identity).IsValid():
		return fmt.Errorf("rule %s is by address, so the identity must be one", rule.Name)
	}
	for name := range r.Values {
		isNamed := func(by parsed.By) bool { return by.Kind > parsed.ByAll && by.String() == name }
		if !slices.ContainsFunc(rule.By, isNamed) {
			return fmt.Errorf("rule %s is not by a value named %.64q", rule.Name, name)
		}
	}
	return nil
}

func isBy(rule *parsed.Rule, kind parsed.ByKind) bool {
	return slices.ContainsFunc(rule.By, func(by parsed.By) bool { return by.Kind == kind })
}

func (r *RuleRequest) identify(ctx context.Context, policy *snapshot, rule *parsed.Rule) (identity, error) {
	address := ParseAddress(r.Identity)
	switch {
	case r.Identity == "":
		return identity{}, nil
	case address.IsValid():
		return anonymous(policy, address), nil
	case !isBy(rule, parsed.ByKey):
		caller, err := Subject{Account: r.Identity}.Caller(policy.Policy)
		if err != nil {
			return identity{}, err
		}
		return identifyByName(ctx, policy, caller)
	}

	grant, err := policy.keys.FindByID(ctx, r.Identity)
	if grant == nil && err == nil {
		grant, err = policy.keys.Find(ctx, r.Identity, nil)
	}
	if grant == nil && err == nil {
		return identity{}, invalid.Errorf("rule %s is by key, so the identity must be a known key or its id", rule.Name)
	}
	who, refused := identifyByKey(policy, address, grant, err)
	if refused != nil {
		return who, err
	}
	return who, nil
}

// statedInput is the ruleInput of a direct call.
type statedInput struct {
	RuleRequest
	rule *parsed.Rule
}

// value puts a stated value in the form that a request's would have.
func (s statedInput) value(by parsed.By, _ Caller) string {
	value, stated := s.Values[by.String()]
	if !stated {
		value = s.Identity
	}
	if !stated && isBy(s.rule, parsed.ByKey) {
		// The identity is a key, which names no other value.
		return ""
	}
	switch by.Kind {
	case parsed.ByMethod:
		return countedMethod(value)
	case parsed.ByPath:
		return pathmatch.NormalParameter(strings.ToLower(pathmatch.Unescape(value)))
	case parsed.ByBody:
		return countedBodyValue(value)
	case parsed.ByHeader, parsed.ByCEL:
		return strings.TrimSpace(value)
	}
	return value
}

func (statedInput) call() (llmCall, *refusal) { return llmCall{}, nil }

func (s statedInput) cost(Caller) (int64, *refusal) { return cmp.Or(s.Cost, s.rule.Charge.Number), nil }
