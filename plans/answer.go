package plans

import (
	"maps"
	"net/http"
	"slices"

	"github.com/plangate/plangate/plans/parsed"
)

// Statuses lists, sorted, every status that plangate may answer with under this policy.
func (p *Policy) Statuses() []int {
	statuses := []int{
		http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
		http.StatusRequestURITooLong, http.StatusTooManyRequests, http.StatusServiceUnavailable,
	}
	if p.ServesBrowsers() {
		statuses = append(statuses, http.StatusNoContent)
	}
	if p.ReadsBody() {
		statuses = append(statuses, http.StatusRequestEntityTooLarge)
	}
	for _, refusal := range p.refusals() {
		if refusal.Status != 0 {
			statuses = append(statuses, refusal.Status)
		}
	}
	return sortedSet(statuses)
}

// ResponseHeaderNames lists, sorted, the limit headers that plangate may add to
// the API's response. Each replaces the API's header of that name.
func (p *Policy) ResponseHeaderNames() []string {
	names := p.Headers.Names()
	for _, rule := range p.Rules {
		if rule.Headers != nil {
			names = append(names, rule.Headers.Names()...)
		}
	}
	return sortedSet(names)
}

// refusals lists every refusal that the policy has.
func (p *Policy) refusals() []*parsed.RefusalFormat {
	all := []*parsed.RefusalFormat{p.Refusal}
	for _, rule := range p.Rules {
		all = append(all, rule.Refusal)
		all = slices.AppendSeq(all, maps.Values(rule.LimitRefusals))
	}
	for _, plan := range p.Plans {
		all = slices.AppendSeq(all, maps.Values(plan.LimitRefusals))
		for _, refusals := range plan.RuleRefusals {
			all = slices.AppendSeq(all, maps.Values(refusals))
		}
	}
	return slices.DeleteFunc(all, func(refusal *parsed.RefusalFormat) bool { return refusal == nil })
}
