package gate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// tightest is the enforced limit with the fewest such requests left, and among
// those the one with the latest reset.
func tightest(b *bill, standings []store.Standing) Gauge {
	var found Gauge
	var fewest int64
	for i := range standings {
		charge := &b.charges[i]
		for j, usage := range standings[i].Limits {
			gauge := Gauge{Limit: &charge.Terms.Limits[j], Usage: usage}
			if gauge.Limit.Shadow {
				continue
			}
			left := gauge.Remaining() / max(charge.Need, 1)
			if found.Limit == nil || left < fewest || left == fewest && usage.Reset > found.Usage.Reset {
				found, fewest = gauge, left
			}
		}
	}
	return found
}

// appendLimitHeaders uses the styles of the first matching rule that has any, or else the policy's.
func appendLimitHeaders(headers []Header, d *Decision, a *assessment, now time.Time) []Header {
	gauge := d.Tightest
	if gauge.Limit == nil {
		return headers
	}
	styles := &a.policy.Headers
	styling := a.matches.first(func(rule *plans.Rule) bool { return rule.Headers != nil })
	if styling != nil {
		styles = styling.Headers
	}

	values := decimals(gauge.Limit.Capacity(), gauge.Remaining(), gauge.ResetSeconds())
	if styles.XRateLimit {
		headers = appendThree(headers, plans.XRateLimitHeaders, values)
	}
	if styles.IETFLegacy {
		headers = appendThree(headers, plans.LegacyHeaders, values)
	}
	if styles.IETF {
		headers = append(headers, Header{plans.IETFHeader, quote(gauge.Limit.Name) + ";r=" + values[1] + ";t=" + values[2]})
	}
	if styles.IETF || styles.IETFLegacy {
		headers = append(headers, Header{plans.PolicyHeader, policyHeader(&a.bill, styles.IETF)})
	}
	if len(styles.Custom) > 0 {
		shown := placeholders(d, a.request, now)
		for _, custom := range styles.Custom {
			value := strings.TrimSpace(custom.Value.Fill(shown, placeholder.EscapeHeader))
			if value != "" {
				headers = append(headers, Header{custom.Name, value})
			}
		}
	}
	return headers
}

func appendThree(headers []Header, names, values [3]string) []Header {
	headers = slices.Grow(headers, len(names))
	for i, name := range names {
		headers = append(headers, Header{name, values[i]})
	}
	return headers
}

// policyHeader lists every enforced limit. The two drafts' forms clash, so with
// both styles the current one is used.
func policyHeader(b *bill, currentDraft bool) string {
	var entries []string
	for i, charge := range b.charges {
		for _, limit := range charge.Terms.Limits {
			if limit.Shadow {
				continue
			}
			entry := itoa(limit.Count) + ";w=" + itoa(seconds(limit.Period))
			if currentDraft {
				entry = quote(limit.Name) + ";q=" + entry
			}
			if report := b.items[i].report; report != nil && len(report.Sources) > 0 {
				// The draft's own units are requests, bytes and concurrency.
				entry += `;plangate-unit="reported"`
			}
			entries = append(entries, entry)
		}
	}
	return strings.Join(entries, ", ")
}

func placeholders(d *Decision, r *Request, now time.Time) *placeholder.Values {
	gauge := d.Tightest
	values := &placeholder.Values{
		RetryAfter: seconds(d.RetryAfter),
		Status:     int64(d.Status),
		Detail:     d.Detail,
		Name:       d.Limit,
		Rule:       d.Rule,
		Plan:       d.Plan,
		Account:    d.Account,
		Method:     r.Method,
		Path:       r.path(),
		Reset:      gauge.ResetSeconds(),
		ResetUnix:  now.Add(gauge.reset() + time.Second - 1).Unix(),
		Used:       gauge.Usage.Used,
	}
	if d.Address.IsValid() {
		values.Address = d.Address.String()
	}
	if gauge.Limit != nil {
		values.Limit = gauge.Limit.Capacity()
		values.Remaining = gauge.Remaining()
		values.Period = seconds(gauge.Limit.Period)
		values.Name = cmp.Or(d.Limit, gauge.Limit.Name)
	}
	return values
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
