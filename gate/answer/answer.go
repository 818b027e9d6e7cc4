// Package answer turns what the gate found into a decision: its status, headers
// and body, in the formats that the policy chose.
package answer

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// writer gives a decision its headers and body, in the formats that the policy chose.
type writer struct {
	decision *Decision
	policy   *plans.Policy
	request  *message.Request
	gauges   gauges
	// now is the store's clock, if the store was asked.
	now time.Time
}

// Audience is who gets an answer, and in which formats.
type Audience struct {
	Policy  *plans.Policy
	Request *message.Request
	Caller  message.Caller
	// Plan is nil for a caller who has none.
	Plan *parsed.Plan
	// KeyProblem says what is wrong with a key that was sent.
	KeyProblem string
	// Styles are those of the limit headers.
	Styles *parsed.Headers
	// Format is that of a refusal by a limit whose rule has none of its own. It may be nil.
	Format *parsed.RefusalFormat
}

// FromOutcome is the decision on a request that the store was asked about.
func FromOutcome(to *Audience, b *bill.Bill, outcome store.Outcome) *Decision {
	all := gauges{charges: b.Charges, items: b.Items, standings: outcome.Standings}
	if outcome.Verdict != store.Admitted {
		all.penalty = longestPenalty(outcome.Standings)
	}
	d := &Decision{
		Reason:    Admitted,
		Caller:    to.Caller,
		Tightest:  all.tightest(anyLimit),
		Shadowed:  shadowed(b, outcome.Standings),
		charges:   b.Charges,
		items:     b.Items,
		standings: outcome.Standings,
	}
	w := writer{decision: d, policy: to.Policy, request: to.Request, gauges: all, now: outcome.Now}
	if outcome.Verdict == store.Admitted {
		w.addLimitHeaders(to.Styles)
	} else {
		w.refuseOverLimit(to, b, outcome)
	}
	return d
}

// FromRefusal is the decision on a request that was refused with no word from the store.
func FromRefusal(policy *plans.Policy, request *message.Request, caller message.Caller, refused *Refusal) *Decision {
	d := &Decision{Caller: caller, Err: refused.Err}
	if refused.Reason == Unauthenticated {
		// The anonymous plan did not apply.
		d.Plan = ""
	}
	d.setRefusal(refused)
	w := writer{decision: d, policy: policy, request: request, now: time.Now()}
	w.setErrorBody(nil, Gauge{})
	return d
}

// Usage answers a request for usage_path with a report in JSON.
func Usage(caller message.Caller, report string) *Decision {
	d := &Decision{Reason: Answered, Status: http.StatusOK, Detail: "plangate answers with the caller's usage.", Caller: caller}
	d.addHeader("cache-control", "no-store")
	d.setBody("application/json", report)
	return d
}

// refuseOverLimit makes the decision a refusal of a request that the store did not admit.
func (w *writer) refuseOverLimit(to *Audience, b *bill.Bill, outcome store.Outcome) {
	worst := worstObstacle(b, outcome)
	refused := worst.refusal(to.KeyProblem)
	var format parsed.RefusalFormat
	if outcome.Verdict == store.Banned {
		refused.Reason = Banned
		refused.Status = http.StatusForbidden
	} else {
		format = refusalFormat(to, worst)
		refused.Status = cmp.Or(format.Status, refused.Status)
	}
	w.decision.setRefusal(refused)

	styles := to.Styles
	if (styles.OpenAI || styles.Anthropic) && w.decision.isWorthRetrying() {
		w.decision.addHeader("retry-after-ms", itoa(max(refused.RetryAfter.Milliseconds(), 1)))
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
func (o obstacle) refusal(keyProblem string) *Refusal {
	refused := &Refusal{Reason: Limited, Status: http.StatusTooManyRequests, Detail: o.detail, Limit: o.name}
	if o.rule != nil {
		refused.Rule = o.rule.Name
	}
	if o.parent != nil {
		refused.Detail += " That applies to your parent account, " + o.parent.Account + "."
	}
	if o.wait != store.Never {
		refused.RetryAfter = o.wait
	}
	if o.needsCredit() {
		refused.Status = http.StatusPaymentRequired
	} else if o.wait != store.Never {
		refused.Detail += fmt.Sprintf(" Try again in %d s.", Seconds(o.wait))
	}
	if keyProblem != "" {
		refused.Detail += " " + keyProblem + " The limits of callers without a key applied."
	}
	return refused
}

// refusalFormat looks for a refusal in this order: on the limit that refused, on
// its rule, on a matching rule that has no limits, and on the policy. So a rule with
// limits speaks only for those. The zero value is the standard format.
func refusalFormat(to *Audience, worst obstacle) parsed.RefusalFormat {
	plan := to.Plan
	if worst.parent != nil {
		plan = worst.parent.Plan
	}
	if worst.limit != nil {
		if own := plan.RefusalOf(worst.rule, worst.limit.Name); own != nil {
			return *own
		}
	}
	var found *parsed.RefusalFormat
	switch {
	case worst.rule != nil && worst.rule.Refusal != nil:
		found = worst.rule.Refusal
	case !worst.needsCredit():
		// A general format says to slow down, which buys no credit.
		found = to.Format
	}
	if found == nil {
		return parsed.RefusalFormat{}
	}
	format := *found
	if worst.wait == store.Never && !worst.needsCredit() {
		// A template would hide that this request can never pass.
		format.Body = nil
	}
	return format
}

func longestPenalty(standings []store.Standing) time.Duration {
	var longest time.Duration
	for _, standing := range standings {
		longest = max(longest, standing.Ban, standing.Backoff)
	}
	return longest
}

// shadowed names the shadow limits that would have refused.
func shadowed(b *bill.Bill, standings []store.Standing) []string {
	var names []string
	for i := range standings {
		terms := b.Charges[i].Terms
		if standings[i].NoFreeSlot && terms.ShadowConcurrent {
			names = append(names, b.Items[i].Name+"/concurrent/shadow")
		}
		for j := range terms.Limits {
			if terms.Limits[j].Shadow && standings[i].Limits[j].Wait > 0 {
				names = append(names, terms.Limits[j].Name)
			}
		}
	}
	return names
}

func (d *Decision) setRefusal(refused *Refusal) {
	d.Reason = refused.Reason
	d.Status = refused.Status
	d.Detail = refused.Detail
	d.Rule = refused.Rule
	d.Limit = refused.Limit
	d.RetryAfter = refused.RetryAfter
	if refused.RetryAfter > 0 {
		d.addHeader("retry-after", itoa(Seconds(refused.RetryAfter)))
	}
	if refused.Reason == Limited && !d.isWorthRetrying() {
		// OpenAI's and Anthropic's SDKs read this. The latter would sleep for all of retry-after.
		d.addHeader("x-should-retry", "false")
	}
	if refused.Challenge != "" {
		d.addHeader("www-authenticate", refused.Challenge)
	}
}
