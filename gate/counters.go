package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// counters says where a caller counts under a plan or rule, and on what terms.
type counters struct {
	// Charge has no cost yet.
	store.Charge
	// ofAccount says that the record belongs to the caller's account.
	ofAccount bool
	// lacksAddress says that the record should be named by an address, but none is known.
	lacksAddress bool
}

// isIdle reports whether the store would have nothing to count or to punish.
func isIdle(terms *store.Terms) bool {
	return len(terms.Limits) == 0 && terms.Concurrent == 0 && !terms.Punishes()
}

// callerCounters are those in the caller's own record under a rule, or under
// records.Plan. Several accounts spend a parent's, so its refusals are no offences.
func (p *pricer) callerCounters(rule string, terms *store.Terms) counters {
	record := p.policy.names.Caller(p.caller.Account, p.caller.Address, rule)
	return counters{
		Charge:       store.Charge{Record: record, Offender: record, Terms: terms, Own: p.parent == nil},
		ofAccount:    p.caller.Account != "",
		lacksAddress: p.caller.Account == "" && !p.caller.Address.IsValid(),
	}
}

// noTerms are those of a caller without a plan. Only an operator's ban applies under them.
var noTerms = new(store.Terms)

// banCounters only check for a ban on every path.
func (p *pricer) banCounters() counters {
	if p.caller.plan == nil {
		return p.callerCounters(records.Plan, noTerms)
	}
	return p.callerCounters(records.Plan, p.caller.plan.BanOnly)
}

// planCounters need a caller who has a plan.
func (p *pricer) planCounters() (c counters, refused *refusal) {
	c = p.callerCounters(records.Plan, p.caller.plan.Terms)
	refused = p.applyHooks(&c, nil)
	return c, refused
}

func (p *pricer) ruleCounters(rule *parsed.Rule, input ruleInput) (counters, *refusal) {
	terms := p.caller.plan.TermsOf(rule)
	if rule.By[0].Kind == parsed.ByAll {
		c := counters{Charge: store.Charge{Record: p.policy.names.Everyone(rule.Name), Terms: terms}}
		refused := p.applyHooks(&c, rule)
		return c, refused
	}

	// The items are sorted, so one that names the owner comes first.
	c := p.callerCounters(rule.Name, terms)
	splitBy := rule.By
	isShared := false
	switch rule.By[0].Kind {
	case parsed.ByCaller:
		splitBy = rule.By[1:]
	case parsed.ByAddress:
		splitBy = rule.By[1:]
		c.Record = p.policy.names.Address(p.caller.Address, rule.Name)
		c.Offender = c.Record
		c.ofAccount = false
		c.lacksAddress = !p.caller.Address.IsValid()
	case parsed.ByKey:
	default:
		isShared = true
	}

	var values records.Values
	for _, by := range splitBy {
		value := p.value(by, input)
		if value != "" {
			values = values.With(by, value)
			continue
		}
		// The caller stands in for a missing value, which makes the counter their own.
		standIn := p.callerCounters(records.Plan, nil)
		values = values.WithStandIn(by, standIn.Record)
		isShared = false
		c.lacksAddress = c.lacksAddress || standIn.lacksAddress
	}

	if !terms.Punishes() || c.lacksAddress {
		c.Offender = store.Key{}
	}
	if isShared {
		c.Record = p.policy.names.Shared(values, rule.Name)
		c.Own = false
		c.ofAccount = false
		c.lacksAddress = false
	} else if !values.IsEmpty() {
		c.Record = records.Split(c.Record, values)
	}
	refused := p.applyHooks(&c, rule)
	return c, refused
}

func (p *pricer) value(by parsed.By, input ruleInput) string {
	switch {
	case by.Kind == parsed.ByKey:
		return p.caller.KeyID
	case by.Kind != parsed.ByAddress:
		return input.value(by, p.caller.Caller)
	case p.caller.Address.IsValid():
		return clientaddr.Network(p.caller.Address, p.policy.Identity.IPv6Prefix)
	}
	return ""
}

// applyHooks applies Options.Bucket and Options.Limits. The rule is nil for the plan.
func (p *pricer) applyHooks(c *counters, rule *parsed.Rule) *refusal {
	if p.parent != nil {
		// The functions speak of the caller, so a parent would be charged in the same bucket.
		return nil
	}
	options := &p.gate.options
	name := records.Plan
	if rule != nil {
		name = rule.Name
	}
	if options.Bucket != nil {
		bucket := options.Bucket(p.ctx, p.request, p.caller.Caller, name)
		if bucket != "" {
			c.Record = p.policy.names.Bucket(bucket, name)
			c.ofAccount = false
			c.lacksAddress = false
			// Several callers may share it, so its refusals are no offences.
			c.Own = false
		}
	}
	if options.Limits == nil {
		return nil
	}
	limits := options.Limits(p.ctx, p.request, p.caller.Caller, name)
	if limits == nil {
		return nil
	}
	var err error
	c.Terms, err = withLimits(c.Terms, limits, rule != nil && rule.Shadow)
	if err != nil {
		return unavailable("The limits of this request are not valid.", fmt.Errorf("gate.Options.Limits: %w", err))
	}
	return nil
}

// withLimits returns a copy of some terms, with a program's own limits.
func withLimits(terms *store.Terms, limits []store.Limit, shadow bool) (*store.Terms, error) {
	if len(limits) > store.MaxLimits {
		return nil, fmt.Errorf("more than %d limits", store.MaxLimits)
	}
	changed := *terms
	changed.Limits = nil
	for _, limit := range limits {
		limit.Shadow = limit.Shadow || shadow
		err := limit.Validate()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changed.Limits, func(other store.Limit) bool { return other.ID() == limit.ID() }) {
			return nil, errors.New("two limits have the same period and window")
		}
		if limit.Name == "" {
			limit.Name = parsed.FormatRate(&limit)
		}
		changed.Limits = append(changed.Limits, limit)
	}
	return &changed, nil
}
