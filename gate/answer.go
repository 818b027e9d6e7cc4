package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// answer turns what the store said into the decision.
func answer(a *assessment, spent receipt) *Decision {
	d := &Decision{
		Reason:    Admitted,
		Caller:    a.caller.Caller,
		Ticket:    spent.held.ticket,
		Followed:  a.bill.followed && spent.held.ticket != "",
		ReadsBody: spent.held.readsBody,
		Tightest:  tightest(&a.bill, spent.Standings),
		Shadowed:  shadowed(&a.bill, spent.Standings),
		Err:       cmp.Or(spent.storeErr, a.bill.skipped, a.matches.skipped),
		Degraded:  spent.storeErr != nil,
		charges:   a.bill.charges,
		standings: spent.Standings,
		held:      spent.held,
	}
	if spent.Verdict != store.Admitted {
		refuseOverLimit(d, a, spent)
	}
	d.Headers = appendLimitHeaders(d.Headers, d, a, spent.Now)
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
	d.setProblem()
	return d
}

// refuseOverLimit makes a decision the refusal of a request that the store did not admit.
func refuseOverLimit(d *Decision, a *assessment, spent receipt) {
	worst := worstObstacle(&a.bill, spent.Outcome)
	refused := &refusal{reason: Limited, status: http.StatusTooManyRequests, detail: worst.detail, limit: worst.name}
	if worst.rule != nil {
		refused.rule = worst.rule.Name
	}
	if worst.wait != store.Never {
		refused.retryAfter = worst.wait
		refused.detail += fmt.Sprintf(" Try again in %d s.", seconds(worst.wait))
	}
	if a.caller.keyProblem != "" {
		refused.detail += " " + a.caller.keyProblem + " The limits of callers without a key applied."
	}
	d.Tightest.Penalty = longestPenalty(spent.Standings)

	var format *plans.Refusal
	if spent.Verdict == store.Banned {
		refused.reason = Banned
		refused.status = http.StatusForbidden
	} else {
		format = refusalFormat(a, worst)
	}
	if format != nil {
		refused.status = format.Status
	}
	d.setRefusal(refused)
	// A template would hide that a request can never pass.
	if format == nil || format.Body == nil || worst.wait == store.Never {
		d.setProblem()
		return
	}
	d.setBody(format.ContentType, format.Body.Fill(placeholders(d, a.request, spent.Now), format.Escape))
}

// refusalFormat is that of the rule that refused, or else of a matching rule that
// has no limits, or else the policy's. A rule with limits speaks only for those.
func refusalFormat(a *assessment, worst obstacle) *plans.Refusal {
	if worst.rule != nil && worst.rule.Refusal != nil {
		return worst.rule.Refusal
	}
	formatting := a.matches.first(func(rule *plans.Rule) bool {
		return rule.Refusal != nil && isIdle(rule.Terms) && isIdle(a.caller.plan.TermsOf(rule))
	})
	if formatting != nil {
		return formatting.Refusal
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
		d.Headers = append(d.Headers, Header{"retry-after", itoa(seconds(refused.retryAfter))})
	}
	if refused.challenge != "" {
		d.Headers = append(d.Headers, Header{"www-authenticate", refused.challenge})
	}
}

// problem is an RFC 9457 body, with the members of the IETF RateLimit draft.
type problem struct {
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	Status   int      `json:"status"`
	Detail   string   `json:"detail"`
	Violated []string `json:"violated-policies,omitempty"`
}

// setProblem gives a refusal the standard body.
func (d *Decision) setProblem() {
	p := problem{Type: "about:blank", Title: http.StatusText(d.Status), Status: d.Status, Detail: d.Detail}
	if d.Reason == Limited {
		p.Type = "https://iana.org/assignments/http-problem-types#quota-exceeded"
		p.Title = http.StatusText(http.StatusTooManyRequests)
	}
	if d.Limit != "" {
		p.Violated = []string{d.Limit}
	}
	body, _ := json.Marshal(p) // Strings and numbers always marshal.
	d.setBody("application/problem+json", string(body)+"\n")
}

func (d *Decision) setBody(contentType, body string) {
	d.Body = body
	d.Headers = append(d.Headers, Header{"content-type", contentType}, Header{"x-content-type-options", "nosniff"})
}
