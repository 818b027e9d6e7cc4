package gate

import (
	"context"
	"net/http"
	"slices"
	"time"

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
	offence := *a
	offence.bill = g.pricer(ctx, a).priceOffence(a.matches, status, offended(&a.bill, standings))
	if len(offence.bill.Charges) == 0 {
		return nil
	}
	outcome, err := g.store.Decide(ctx, store.Txn{Charges: offence.bill.Charges, Peek: a.request.Peek})
	if err != nil {
		// The request is refused all the same.
		g.options.Failed(err)
	}
	if err != nil || outcome.Verdict != store.Banned {
		return nil
	}
	return answerOutcome(&offence, &receipt{Outcome: outcome})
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

// noRoom refuses every charge, which makes the store count an offence.
var noRoom = []store.Limit{{Period: time.Second, Hidden: true}}

func (p *pricer) priceOffence(found matches, status int, counted []*parsed.Rule) bill.Bill {
	var b bill.Bill
	if p.caller.isIn(&p.policy.NeverLimit) {
		return b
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
		terms := &store.Terms{Limits: noRoom, Ban: c.Terms.Ban}
		charge := store.Charge{Record: c.Offender, Offender: c.Offender, Terms: terms, Need: 1, Own: true}
		charge.Notify = p.notify(&c)
		b.Add(&charge, p.ruleItem(rule))
	}
	return b
}
