package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// Subject is whom an operator asks about: an account, or an address.
type Subject struct {
	Account string `json:"account,omitempty"`
	// Address may be an IPv6 client's prefix.
	Address string `json:"address,omitempty"`
}

// InvalidError says what is wrong with a question to the gate.
type InvalidError struct{ error }

// ErrNoPlan says that a subject has no limits to show.
var ErrNoPlan = errors.New("no plan is known")

func (s Subject) address() netip.Addr {
	if prefix, err := netip.ParsePrefix(s.Address); err == nil && prefix.Addr().Is6() {
		return prefix.Addr()
	}
	return ParseAddress(s.Address)
}

func (s Subject) validate() error {
	if (s.Account == "") == (s.Address == "") {
		return InvalidError{errors.New("name an account or an address, and not both")}
	}
	if s.Address != "" && !s.address().IsValid() {
		return InvalidError{fmt.Errorf("%.60q is not an IP address", s.Address)}
	}
	if err := plans.CheckAccount(s.Account); err != nil {
		return InvalidError{err}
	}
	return nil
}

// about starts an evaluation that has a caller, but no request.
func (g *Gate) about(ctx context.Context, s Subject) *evaluation {
	e := g.begin(ctx, &Request{HasAllHeaders: true, Declared: DeclaresAll})
	e.decision.Account, e.decision.Address = s.Account, s.address()
	return e
}

// findPlan leaves the plan nil if the caller has none.
func (e *evaluation) findPlan() (err error) {
	if e.plan = e.policy.Anonymous; e.decision.Account != "" {
		e.plan, err = e.keys.PlanOf(e.ctx, e.decision.Account)
	}
	if e.plan != nil {
		e.decision.Plan = e.plan.Name
	}
	return err
}

// Usage is a caller's limits: the plan's, and those of the rules that count by that caller alone.
type Usage struct {
	Caller
	Limits []LimitStatus `json:"limits"`
	// BannedFor is the seconds left of the longest ban.
	BannedFor int64 `json:"banned_for,omitempty"`
}

// Usage spends and writes nothing.
func (g *Gate) Usage(ctx context.Context, s Subject) (Usage, error) {
	if err := s.validate(); err != nil {
		return Usage{}, err
	}
	e := g.about(ctx, s)
	if err := e.findPlan(); err != nil {
		return Usage{}, err
	}
	if e.plan == nil && s.Account != "" {
		return Usage{}, fmt.Errorf("%w for this account: no key has it, its keys' plans are gone from the policy, or none was looked up lately", ErrNoPlan)
	}
	return e.usage()
}

func (e *evaluation) usage() (Usage, error) {
	d := &Decision{}
	add := func(rule string, terms *store.Terms) {
		if record, known := e.callerKey(rule); known && len(d.charges) < store.MaxCharges {
			d.charges = append(d.charges, store.Charge{Record: record, Offender: record, Terms: terms})
		}
	}
	if e.plan != nil {
		add("", e.plan.Terms)
	}
	for _, rule := range e.policy.Rules {
		byCaller := rule.By[0].Kind == plans.ByCaller || rule.By[0].Kind == plans.ByAddress && e.decision.Account == ""
		applies := e.isOnPlan(rule) && !e.isIn(&rule.NeverLimit)
		if terms := e.plan.TermsOf(rule); byCaller && applies && len(rule.By) == 1 && len(terms.Limits) > 0 {
			add(rule.Name, terms)
		}
	}
	usage := Usage{Caller: e.decision.Caller}
	if len(d.charges) > 0 {
		outcome, err := e.gate.store.Decide(e.ctx, store.Txn{Charges: d.charges, Peek: true})
		if err != nil {
			return usage, err
		}
		d.standings = outcome.Standings
	}
	for _, standing := range d.standings {
		usage.BannedFor = max(usage.BannedFor, seconds(standing.Ban))
	}
	usage.Limits = d.Limits()
	return usage, nil
}

func (e *evaluation) asksForUsage() bool {
	if e.policy.UsagePath == "" || e.request.Method != http.MethodGet && e.request.Method != http.MethodHead {
		return false
	}
	path, _, _ := strings.Cut(e.request.Target, "?")
	return path == e.policy.UsagePath
}

// answerUsage answers in the API's place. A wrong key is not shown the anonymous plan's usage.
func (e *evaluation) answerUsage() {
	if e.needsKey() || e.keyProblem != "" {
		e.refuseKey()
		return
	}
	d := &e.decision
	if d.Reason, d.Status, d.Detail = Answered, http.StatusOK, "plangate answers with the caller's usage."; e.explaining {
		return
	}
	usage, err := e.usage()
	if err != nil {
		e.refuseUncounted(err)
		return
	}
	// Shadow limits are the operator's business.
	shown := usage.Limits[:0]
	for _, limit := range usage.Limits {
		if !limit.Shadow {
			shown = append(shown, limit)
		}
	}
	usage.Limits = shown
	body, _ := json.Marshal(usage) // Strings and numbers always marshal.
	d.Headers = append(d.Headers, Header{"cache-control", "no-store"})
	e.setBody("application/json", string(body)+"\n")
}
