package gate

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/plans"
)

// tightest is the enforced limit with the fewest such requests left, and among
// those the latest reset.
func (e *evaluation) tightest() (tightest Gauge) {
	var fewest int64
	for i := range e.decision.standings {
		charge := &e.decision.charges[i]
		for j, usage := range e.decision.standings[i].Limits {
			limit := &charge.Terms.Limits[j]
			g := Gauge{limit, usage}
			left := g.Remaining() / max(charge.Need, 1)
			if !limit.Shadow && (tightest.Limit == nil || left < fewest || left == fewest && usage.Reset > tightest.Usage.Reset) {
				tightest, fewest = g, left
			}
		}
	}
	return tightest
}

// addHeaders uses the styles of the first matching rule that has any, or else the policy's.
func (e *evaluation) addHeaders(now time.Time) {
	g := e.decision.Tightest
	if g.Limit == nil {
		return
	}
	styles := &e.policy.Headers
	if rule := e.firstRule(func(rule *plans.Rule) bool { return rule.Headers != nil }); rule != nil {
		styles = rule.Headers
	}
	values, headers := decimals(g.Limit.Capacity(), g.Remaining(), g.ResetSeconds()), e.decision.Headers
	if headers == nil {
		headers = e.threeHeaders[:0]
	}
	addTrio := func(names *[3]string) {
		headers = append(headers, Header{names[0], values[0]}, Header{names[1], values[1]}, Header{names[2], values[2]})
	}
	if styles.XRateLimit {
		addTrio(&plans.XRateLimitHeaders)
	}
	if styles.IETFLegacy {
		addTrio(&plans.LegacyHeaders)
	}
	if styles.IETF {
		headers = append(headers, Header{plans.IETFHeader, quote(g.Limit.Name) + ";r=" + values[1] + ";t=" + values[2]})
	}
	if styles.IETF || styles.IETFLegacy {
		headers = append(headers, Header{plans.PolicyHeader, e.policyHeader(styles.IETF)})
	}
	if len(styles.Custom) > 0 {
		shown := e.placeholders(now)
		for _, custom := range styles.Custom {
			if value := strings.TrimSpace(custom.Value.Fill(shown, placeholder.EscapeHeader)); value != "" {
				headers = append(headers, Header{custom.Name, value})
			}
		}
	}
	e.decision.Headers = headers
}

// policyHeader lists every enforced limit. The two drafts' forms clash, so with
// both styles the current one is used.
func (e *evaluation) policyHeader(current bool) string {
	var items []string
	for i, charge := range e.decision.charges {
		for _, limit := range charge.Terms.Limits {
			if limit.Shadow {
				continue
			}
			item := itoa(limit.Count) + ";w=" + itoa(seconds(limit.Period))
			if current {
				item = quote(limit.Name) + ";q=" + item
			}
			if rule := e.origins[i]; rule != nil && rule.Report != nil && len(rule.Report.Sources) > 0 {
				// The draft's own units are requests, bytes and concurrency.
				item += `;plangate-unit="reported"`
			}
			items = append(items, item)
		}
	}
	return strings.Join(items, ", ")
}

func (e *evaluation) placeholders(now time.Time) *placeholder.Values {
	d, g := &e.decision, e.decision.Tightest
	path, _, _ := strings.Cut(e.request.Target, "?") // The query may hold a key.
	v := &placeholder.Values{
		RetryAfter: seconds(d.RetryAfter), Status: int64(d.Status), Detail: d.Detail, Name: d.Limit, Rule: d.Rule,
		Plan: d.Plan, Account: d.Account, Method: e.request.Method, Path: path,
		Reset: g.ResetSeconds(), ResetUnix: now.Add(g.Usage.Reset + time.Second - 1).Unix(), Used: g.Usage.Used,
	}
	if d.Address.IsValid() {
		v.Address = d.Address.String()
	}
	if g.Limit != nil {
		v.Limit, v.Remaining, v.Period = g.Limit.Capacity(), g.Remaining(), seconds(g.Limit.Period)
		v.Name = cmp.Or(d.Limit, g.Limit.Name)
	}
	return v
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// decimals writes three numbers in one allocation.
func decimals(a, b, c int64) [3]string {
	digits := strconv.AppendInt(make([]byte, 0, 60), a, 10)
	first := len(digits)
	digits = strconv.AppendInt(digits, b, 10)
	second := len(digits)
	text := string(strconv.AppendInt(digits, c, 10))
	return [3]string{text[:first], text[first:second], text[second:]}
}

func quote(name string) string { return `"` + placeholder.EscapeHeader(name) + `"` }
