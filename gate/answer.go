package gate

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// crowdedRetry is the retry-after of a concurrency limit, whose wait nobody knows.
const crowdedRetry = time.Second

// obstacle is one thing that refused a request.
type obstacle struct {
	charge int
	name   string
	wait   time.Duration
	detail string
}

// answer turns the store's outcome into the decision.
func (e *evaluation) answer(outcome store.Outcome) {
	d := &e.decision
	d.Reason, d.standings = Admitted, outcome.Standings
	e.noteShadows()
	d.Tightest = e.tightest()
	if outcome.Verdict == store.Admitted {
		e.addHeaders(outcome.Now)
		return
	}
	worst := e.worstObstacle(outcome.Verdict)
	rule := e.origins[worst.charge]
	if d.Limit = worst.name; rule != nil {
		d.Rule = rule.Name
	}
	if worst.wait != store.Never {
		d.RetryAfter = worst.wait
		d.Headers = append(d.Headers, Header{"retry-after", strconv.FormatInt(seconds(worst.wait), 10)})
		worst.detail += fmt.Sprintf(" Try again in %d s.", seconds(worst.wait))
	}
	if e.keyProblem != "" {
		worst.detail += " " + e.keyProblem + " The limits of callers without a key applied."
	}
	if outcome.Verdict == store.Banned {
		e.refuse(Banned, http.StatusForbidden, worst.detail)
	} else {
		e.refuseLimited(rule, worst, outcome.Now)
	}
	e.addHeaders(outcome.Now)
}

func (e *evaluation) noteShadows() {
	d := &e.decision
	for i := range d.standings {
		terms := d.charges[i].Terms
		if d.standings[i].NoFreeSlot && terms.ShadowConcurrent {
			d.Shadowed = append(d.Shadowed, e.originName(i)+"/concurrent/shadow")
		}
		for j := range terms.Limits {
			if terms.Limits[j].Shadow && d.standings[i].Limits[j].Wait > 0 {
				d.Shadowed = append(d.Shadowed, terms.Limits[j].Name)
			}
		}
	}
}

func (e *evaluation) originName(charge int) string {
	if rule := e.origins[charge]; rule != nil {
		return rule.Name
	}
	return e.plan.Name
}

// worstObstacle is the one with the longest wait. For a banned caller, only bans count.
func (e *evaluation) worstObstacle(verdict store.Verdict) (worst obstacle) {
	for i, standing := range e.decision.standings {
		charge, origin := &e.decision.charges[i], e.originName(i)
		for j, usage := range standing.Limits {
			limit := &charge.Terms.Limits[j]
			if verdict == store.Banned || limit.Shadow || usage.Wait <= worst.wait {
				continue
			}
			worst = obstacle{i, limit.Name, usage.Wait, fmt.Sprintf("The limit %s (%s) is used up.", limit.Name, plans.FormatRate(limit))}
			if usage.Wait == store.Never {
				worst.detail = fmt.Sprintf("This request costs %d, which can never fit the limit %s: it allows at most %d at once.",
					charge.Need, limit.Name, limit.Capacity())
			}
		}
		if standing.Ban > worst.wait {
			worst = obstacle{i, origin + "/ban", standing.Ban, "You are banned."}
			// A ban under the plan may be an operator's.
			if e.origins[i] != nil {
				worst.detail = "You are banned for going over the limits of " + origin + " too often."
			}
		}
		if verdict == store.Banned {
			continue
		}
		// A backoff starts as its limit's wait in whole seconds; the limit is then the better name.
		if seconds(standing.Backoff) > seconds(worst.wait) {
			worst = obstacle{i, origin + "/backoff", standing.Backoff, "You came back before retry-after, so the wait for " + origin + " has grown."}
		}
		if standing.NoFreeSlot && !charge.Terms.ShadowConcurrent && worst.wait < crowdedRetry {
			worst = obstacle{i, origin + "/concurrent", crowdedRetry,
				fmt.Sprintf("The limit %s/concurrent (%d requests at once) is reached.", origin, charge.Terms.Slots())}
		}
	}
	return worst
}

// refuseLimited uses the format of the rule that refused, or else of the first
// matching rule that has one, or else the policy's.
func (e *evaluation) refuseLimited(rule *plans.Rule, worst obstacle, now time.Time) {
	format := e.policy.Refusal
	if rule == nil || rule.Refusal == nil {
		rule = e.firstRule(func(rule *plans.Rule) bool { return rule.Refusal != nil })
	}
	if rule != nil {
		format = rule.Refusal
	}
	switch {
	case format == nil:
		e.refuse(Limited, http.StatusTooManyRequests, worst.detail)
	case format.Body == nil || worst.wait == store.Never:
		// A template would hide that this request can never pass.
		e.refuse(Limited, format.Status, worst.detail)
	default:
		d := &e.decision
		d.Reason, d.Status, d.Detail = Limited, format.Status, worst.detail
		e.setBody(format.ContentType, format.Body.Fill(e.placeholders(now), format.Escape))
	}
}

// firstRule returns the first enforced rule of some kind that matches, or nil.
func (e *evaluation) firstRule(kind func(*plans.Rule) bool) *plans.Rule {
	for _, c := range e.candidates {
		if c.fit > noFit && !c.rule.Shadow && kind(c.rule) {
			return c.rule
		}
	}
	return nil
}

// problem is an RFC 9457 body, with the members of the IETF RateLimit draft.
type problem struct {
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	Status   int      `json:"status"`
	Detail   string   `json:"detail"`
	Violated []string `json:"violated-policies,omitempty"`
}

// refuse ends the evaluation with the standard body.
func (e *evaluation) refuse(reason Reason, status int, detail string) {
	d := &e.decision
	d.Reason, d.Status, d.Detail = reason, status, detail
	p := problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail}
	if reason == Limited {
		p.Type, p.Title = "https://iana.org/assignments/http-problem-types#quota-exceeded", http.StatusText(http.StatusTooManyRequests)
	}
	if d.Limit != "" {
		p.Violated = []string{d.Limit}
	}
	body, _ := json.Marshal(p) // Strings and numbers always marshal.
	e.setBody("application/problem+json", string(body)+"\n")
}

func (e *evaluation) setBody(contentType, body string) {
	d := &e.decision
	d.Body, d.Headers = body, append(d.Headers, Header{"content-type", contentType}, Header{"x-content-type-options", "nosniff"})
}
