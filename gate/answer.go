package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// writer gives a decision its headers and body, in the formats that the policy chose.
type writer struct {
	decision *Decision
	policy   *plans.Policy
	request  *Request
	gauges   gauges
	// now is the store's clock, if the store was asked.
	now time.Time
}

// answer turns what the store said into the decision.
func answer(a *assessment, spent *receipt) *Decision {
	all := gauges{charges: a.bill.charges, items: a.bill.items, standings: spent.Standings}
	if spent.Verdict != store.Admitted {
		all.penalty = longestPenalty(spent.Standings)
	}
	d := &Decision{
		Reason:    Admitted,
		Caller:    a.caller.Caller,
		Ticket:    spent.held.ticket,
		Followed:  a.bill.followed && spent.held.ticket != "",
		ReadsBody: spent.held.readsBody,
		Tightest:  all.tightest(anyLimit),
		Shadowed:  shadowed(&a.bill, spent.Standings),
		Err:       cmp.Or(spent.storeErr, a.bill.skipped, a.matches.skipped),
		Degraded:  spent.storeErr != nil,
		charges:   a.bill.charges,
		items:     a.bill.items,
		standings: spent.Standings,
	}
	w := writer{decision: d, policy: a.policy.Policy, request: a.request, gauges: all, now: spent.Now}
	if spent.Verdict == store.Admitted {
		w.addLimitHeaders(headerStyles(a))
	} else {
		w.refuseOverLimit(a, spent.Outcome)
	}
	return d
}

// answerRefusal is the decision on a request that a stage refused.
func answerRefusal(a *assessment, refused *refusal) *Decision {
	d := &Decision{Caller: a.caller.Caller, Err: cmp.Or(refused.err, a.matches.skipped)}
	if refused.reason == Unauthenticated {
		// The anonymous plan did not apply.
		d.Plan = ""
	}
	d.setRefusal(refused)
	w := writer{decision: d, policy: a.policy.Policy, request: a.request, now: time.Now()}
	w.setErrorBody(nil, Gauge{})
	return d
}

// refuseOverLimit makes the decision a refusal of a request that the store did not admit.
func (w *writer) refuseOverLimit(a *assessment, outcome store.Outcome) {
	worst := worstObstacle(&a.bill, outcome)
	refused := worst.refusal(a.caller.keyProblem)
	var format parsed.Refusal
	if outcome.Verdict == store.Banned {
		refused.reason = Banned
		refused.status = http.StatusForbidden
	} else {
		format = refusalFormat(a, worst)
		refused.status = cmp.Or(format.Status, refused.status)
	}
	w.decision.setRefusal(refused)

	styles := headerStyles(a)
	if (styles.OpenAI || styles.Anthropic) && w.decision.isWorthRetrying() {
		w.decision.addHeader("retry-after-ms", itoa(max(refused.retryAfter.Milliseconds(), 1)))
	}
	// A refusal tells of the limit that refused, even where the headers do not.
	subject := w.decision.Tightest
	if worst.limit != nil && worst.limit.Hidden {
		subject = Gauge{Limit: worst.limit, Usage: worst.usage, Penalty: w.gauges.penalty}
	}
	w.setErrorBody(format.Body, subject)
	w.addLimitHeaders(styles)
	if len(format.Headers) > 0 {
		w.setCustomHeaders(format.Headers, w.placeholders(subject))
	}
}

// refusal is the standard one for an obstacle. keyProblem says what is wrong with a key that was sent.
func (o obstacle) refusal(keyProblem string) *refusal {
	refused := &refusal{reason: Limited, status: http.StatusTooManyRequests, detail: o.detail, limit: o.name}
	if o.rule != nil {
		refused.rule = o.rule.Name
	}
	if o.parent != nil {
		refused.detail += " That applies to your parent account, " + o.parent.Account + "."
	}
	if o.wait != store.Never {
		refused.retryAfter = o.wait
	}
	if o.needsCredit() {
		refused.status = http.StatusPaymentRequired
	} else if o.wait != store.Never {
		refused.detail += fmt.Sprintf(" Try again in %d s.", seconds(o.wait))
	}
	if keyProblem != "" {
		refused.detail += " " + keyProblem + " The limits of callers without a key applied."
	}
	return refused
}

// refusalFormat looks for a refusal in this order: on the limit that refused, on
// its rule, on a matching rule that has no limits, and on the policy. So a rule with
// limits speaks only for those. The zero value is the standard format.
func refusalFormat(a *assessment, worst obstacle) parsed.Refusal {
	plan := a.caller.plan
	if worst.parent != nil {
		plan = worst.parent.Plan
	}
	if worst.limit != nil {
		if own := plan.RefusalOf(worst.rule, worst.limit.Name); own != nil {
			return *own
		}
	}
	var found *parsed.Refusal
	switch {
	case worst.rule != nil && worst.rule.Refusal != nil:
		found = worst.rule.Refusal
	case !worst.needsCredit():
		// A general format says to slow down, which buys no credit.
		found = generalRefusal(a)
	}
	if found == nil {
		return parsed.Refusal{}
	}
	format := *found
	if worst.wait == store.Never && !worst.needsCredit() {
		// A template would hide that this request can never pass.
		format.Body = nil
	}
	return format
}

// generalRefusal is that of the first matching rule with no limits, or else the policy's. It may be nil.
func generalRefusal(a *assessment) *parsed.Refusal {
	rule := a.matches.first(func(rule *parsed.Rule) bool {
		return rule.Refusal != nil && isIdle(rule.Terms) && isIdle(a.caller.plan.TermsOf(rule))
	})
	if rule != nil {
		return rule.Refusal
	}
	return a.policy.Refusal
}

func longestPenalty(standings []store.Standing) time.Duration {
	var longest time.Duration
	for _, standing := range standings {
		longest = max(longest, standing.Ban, standing.Backoff)
	}
	return longest
}

// shadowed names the shadow limits that would have refused.
func shadowed(b *bill, standings []store.Standing) []string {
	var names []string
	for i := range standings {
		terms := b.charges[i].Terms
		if standings[i].NoFreeSlot && terms.ShadowConcurrent {
			names = append(names, b.items[i].name+"/concurrent/shadow")
		}
		for j := range terms.Limits {
			if terms.Limits[j].Shadow && standings[i].Limits[j].Wait > 0 {
				names = append(names, terms.Limits[j].Name)
			}
		}
	}
	return names
}

func (d *Decision) setRefusal(refused *refusal) {
	d.Reason = refused.reason
	d.Status = refused.status
	d.Detail = refused.detail
	d.Rule = refused.rule
	d.Limit = refused.limit
	d.RetryAfter = refused.retryAfter
	if refused.retryAfter > 0 {
		d.addHeader("retry-after", itoa(seconds(refused.retryAfter)))
	}
	if refused.reason == Limited && !d.isWorthRetrying() {
		// OpenAI's and Anthropic's SDKs read this. The latter would sleep for all of retry-after.
		d.addHeader("x-should-retry", "false")
	}
	if refused.challenge != "" {
		d.addHeader("www-authenticate", refused.challenge)
	}
}
