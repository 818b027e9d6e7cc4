package admin

import (
	"cmp"
	"math"
	"net/http"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/invalid"
)

func (a *API) explain(r *http.Request, example gate.Example) (gate.Explanation, error) {
	example.Address = cmp.Or(example.Address, gate.ExampleAddress)
	request, err := example.Request()
	if err != nil {
		return gate.Explanation{}, invalid.Error{Err: err}
	}
	return a.gate.Explain(r.Context(), request), nil
}

// check asks about a request, or about a rule and an identity.
type check struct {
	gate.Example
	Rule     string            `json:"rule,omitempty" doc:"Charges this rule alone, in place of a request."`
	Identity string            `json:"identity,omitempty" doc:"An account, an address, a key or its id, or the value that the rule is by."`
	Values   map[string]string `json:"values,omitempty" doc:"The value of each item of the rule's by, such as path:id."`
	Cost     amount            `json:"cost,omitempty" doc:"Multiplies a request's plan cost, or replaces the rule's charge. Money needs a decimal point."`
	Peek     bool              `json:"peek,omitempty" doc:"Charges nothing."`
}

type decision struct {
	Allowed bool        `json:"allowed"`
	Reason  gate.Reason `json:"reason" enum:"admitted,exempt,answered,limited,banned,blocked,forbidden,suspended,unauthenticated,bad_request,unavailable"`
	Status  int         `json:"status"`
	Detail  string      `json:"detail,omitempty"`
	gate.Caller
	Rule       string             `json:"rule,omitempty"`
	Limit      string             `json:"limit,omitempty" doc:"What refused."`
	RetryAfter int64              `json:"retry_after,omitempty" doc:"Seconds."`
	Ticket     string             `json:"ticket,omitempty" doc:"If present, settle it when the work has ended."`
	Headers    map[string]string  `json:"headers"`
	Limits     []gate.LimitStatus `json:"limits"`
}

func (a *API) check(r *http.Request, c check) (decision, error) {
	d, err := a.decide(r, c)
	if err != nil {
		return decision{}, err
	}
	if d.Reason == gate.MustWait {
		d = d.Waiter.Wait(r.Context())
	}
	out := decision{
		Allowed: d.Allowed(), Reason: d.Reason, Status: cmp.Or(d.Status, http.StatusOK), Detail: d.Detail, Caller: d.Caller,
		Rule: d.Rule, Limit: d.Limit, RetryAfter: int64(math.Ceil(d.RetryAfter.Seconds())), Ticket: d.Ticket,
		Headers: map[string]string{}, Limits: d.Limits(),
	}
	for _, h := range d.Headers {
		out.Headers[h.Name] = h.Value
	}
	return out, nil
}

func (a *API) decide(r *http.Request, c check) (*gate.Decision, error) {
	byRule := c.Rule+c.Identity != "" || len(c.Values) > 0
	byRequest := c.Method+c.Path+c.Key+c.Address+c.Body != "" || len(c.Headers) > 0
	if byRule == byRequest {
		return nil, invalid.Errorf("give either a request (method, path, key, address, headers, body), or a rule and an identity")
	}
	cost, err := a.costOf(c)
	if err != nil {
		return nil, err
	}
	if byRule {
		return a.gate.DecideRule(r.Context(), gate.RuleRequest{Rule: c.Rule, Identity: c.Identity, Values: c.Values, Cost: cost, Peek: c.Peek, MayWait: true})
	}
	c.Method = cmp.Or(c.Method, http.MethodGet)
	c.Path = cmp.Or(c.Path, "/")
	request, err := c.Request()
	if err != nil {
		return nil, invalid.Error{Err: err}
	}
	request.Hits = cost
	request.Peek = c.Peek
	request.MayWait = true
	return a.gate.Decide(r.Context(), request), nil
}

// costOf reads a check's cost in the unit of its rule or plan. It is 0 if none is given.
func (a *API) costOf(c check) (int64, error) {
	if c.Cost == "" {
		return 0, nil
	}
	rule := a.gate.Policy().Rule(c.Rule)
	if rule == nil && c.Rule != "" {
		return 0, invalid.Errorf("the policy has no rule %.64q", c.Rule)
	}
	cost, err := c.Cost.count("cost", rule != nil && rule.Money)
	if err == nil && cost == 0 {
		return 0, invalid.Errorf("cost must be above 0; use peek to charge nothing")
	}
	return cost, err
}
