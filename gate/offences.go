package gate

import (
	"context"
	"net/http"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// banStatus is the status by which a rule's ban.status names a refusal, or 0.
func banStatus(reason Reason) int {
	switch reason {
	case Unauthenticated:
		return http.StatusUnauthorized
	case Limited:
		return http.StatusTooManyRequests
	}
	return 0
}

// countOffence counts one of plangate's own refusals as an offence under each
// rule whose ban.status names it. The store has already counted those in the
// standings. It returns the ban, if the caller turns out to have one.
func (g *Gate) countOffence(ctx context.Context, a *assessment, reason Reason, standings []store.Standing) *Decision {
	status := banStatus(reason)
	namesStatus := func(m match) bool { return slices.Contains(m.rule.BanStatuses, status) }
	if !slices.ContainsFunc(a.matches.list, namesStatus) {
		return nil
	}
	offences, items := g.pricer(ctx, a).listOffences(a.matches, status, offended(&a.bill, standings))
	if len(offences) == 0 {
		return nil
	}
	offender := *a
	offender.bill = bill.Bill{Charges: offences.Charges(), Items: items}
	send := offences.Send
	if a.request.Peek {
		send = store.Peek(offender.bill.Charges).Send
	}
	outcome, err := send(ctx, g.store)
	if err != nil {
		// The request is refused all the same.
		g.options.Failed(err)
	}
	if err != nil || outcome.Verdict != store.Banned {
		return nil
	}
	return answerOutcome(&offender, &receipt{Outcome: outcome})
}

// offended lists the rules under which the store counted an offence.
func offended(b *bill.Bill, standings []store.Standing) []*parsed.Rule {
	var rules []*parsed.Rule
	for i, standing := range standings {
		if standing.Offence {
			rules = append(rules, b.Items[i].Rule)
		}
	}
	return rules
}

// listOffences also says under which rule each offence counts.
func (p *pricer) listOffences(found matches, status int, counted []*parsed.Rule) (offences store.Offences, items []bill.Item) {
	if p.caller.isIn(&p.policy.NeverLimit) {
		return nil, nil
	}
	for i := range found.list {
		m := &found.list[i]
		rule := m.rule
		if !m.applies() || !slices.Contains(rule.BanStatuses, status) {
			continue
		}
		if slices.Contains(counted, rule) || p.caller.isIn(&rule.NeverLimit) {
			continue
		}
		c, refused := p.ruleCounters(rule, m)
		if refused != nil || c.Offender.Name == "" {
			continue
		}
		offences = append(offences, store.Offence{Offender: c.Offender, Ban: c.Terms.Ban, Notify: p.notify(&c)})
		items = append(items, p.ruleItem(rule))
	}
	return offences, items
}
