package answer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/placeholder"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// addLimitHeaders tells the caller about their limits.
func (w *writer) addLimitHeaders(styles *parsed.Headers) {
	d := w.decision
	if d.Tightest.Limit == nil {
		return
	}
	if styles.XRateLimit {
		limit, remaining, reset := numbers(d.Tightest)
		d.Headers = append(d.Headers,
			message.Header{Name: "x-ratelimit-limit", Value: limit},
			message.Header{Name: "x-ratelimit-remaining", Value: remaining},
			message.Header{Name: "x-ratelimit-reset", Value: reset},
		)
	}
	if styles.IETF || styles.IETFLegacy {
		w.addIETFHeaders(styles)
	}
	if styles.OpenAI {
		w.addOpenAIHeaders("requests", countsRequests)
		w.addOpenAIHeaders("tokens", countsTokens)
	}
	if styles.Anthropic {
		w.addAnthropicHeaders("requests", countsRequests)
		w.addAnthropicHeaders("tokens", countsTokens)
		w.addAnthropicHeaders("input-tokens", counts(parsed.InputTokens))
		w.addAnthropicHeaders("output-tokens", counts(parsed.OutputTokens))
	}
	if len(styles.Custom) > 0 {
		w.setCustomHeaders(styles.Custom, w.placeholders(d.Tightest))
	}
}

// numbers writes a gauge's limit, what remains of it, and its reset in seconds.
func numbers(gauge Gauge) (limit, remaining, reset string) {
	if gauge.Limit.Money {
		return money.Format(gauge.Limit.Capacity()), money.Format(gauge.Remaining()), itoa(gauge.ResetSeconds())
	}
	// Nearly every request comes here, so the three share one allocation.
	digits := strconv.AppendInt(make([]byte, 0, 60), gauge.Limit.Capacity(), 10)
	first := len(digits)
	digits = strconv.AppendInt(digits, gauge.Remaining(), 10)
	second := len(digits)
	text := string(strconv.AppendInt(digits, gauge.ResetSeconds(), 10))
	return text[:first], text[first:second], text[second:]
}

// addIETFHeaders follows draft-ietf-httpapi-ratelimit-headers-12, and for the
// legacy style draft 6. Their numbers are integers, so they leave money out.
func (w *writer) addIETFHeaders(styles *parsed.Headers) {
	gauge := w.gauges.tightest(func(_ *bill.Item, limit *store.Limit) bool { return !limit.Money })
	if gauge.Limit == nil {
		return
	}
	d := w.decision
	limit, remaining, reset := numbers(gauge)
	if styles.IETFLegacy {
		d.addHeader("ratelimit-limit", limit)
		d.addHeader("ratelimit-remaining", remaining)
		d.addHeader("ratelimit-reset", reset)
	}
	if styles.IETF {
		// Clients of drafts 10 and 11 read r and t, which draft 12 calls a and w.
		// Each passes over the parameters that it does not know.
		d.addHeader("ratelimit", quote(gauge.Limit.Name)+";r="+remaining+";t="+reset+";a="+remaining+";w="+reset)
	}
	// The two styles' forms clash, so a policy with both gets the later one.
	d.addHeader("ratelimit-policy", w.gauges.policyHeader(gauge.Limit, styles.IETF))
}

// policyHeader lists the limits that the IETF headers may show. The draft allows
// a name only once. Of limits that share one, it lists the tightest if that is
// among them, and otherwise the first.
func (all *gauges) policyHeader(tightest *store.Limit, withNames bool) string {
	var entries, names []string
	for i, charge := range all.charges {
		for j := range charge.Terms.Limits {
			limit := &charge.Terms.Limits[j]
			hasThisName := func(name string) bool { return strings.EqualFold(name, limit.Name) }
			isNameTaken := slices.ContainsFunc(names, hasThisName) || limit != tightest && hasThisName(tightest.Name)
			if !isShown(limit) || limit.Money || withNames && isNameTaken {
				continue
			}
			names = append(names, limit.Name)
			entries = append(entries, policyEntry(&all.items[i], limit, withNames))
		}
	}
	return strings.Join(entries, ", ")
}

func policyEntry(owner *bill.Item, limit *store.Limit, withName bool) string {
	entry := itoa(limit.Count) + ";w=" + itoa(Seconds(limit.Period))
	if withName {
		entry = quote(limit.Name) + ";q=" + entry
	}
	if countsTokens(owner, limit) {
		// The draft's own units are requests, bytes and concurrency.
		entry += `;plangate-unit="reported"`
	}
	return entry
}

func (w *writer) addOpenAIHeaders(unit string, wanted limitFilter) {
	gauge := w.gauges.tightest(wanted)
	if gauge.Limit == nil {
		return
	}
	limit, remaining, _ := numbers(gauge)
	w.decision.addHeader("x-ratelimit-limit-"+unit, limit)
	w.decision.addHeader("x-ratelimit-remaining-"+unit, remaining)
	// OpenAI writes durations as Go does: "20ms", "6m0s".
	w.decision.addHeader("x-ratelimit-reset-"+unit, gauge.reset().Round(time.Millisecond).String())
}

func (w *writer) addAnthropicHeaders(unit string, wanted limitFilter) {
	gauge := w.gauges.tightest(wanted)
	if gauge.Limit == nil {
		return
	}
	limit, remaining, _ := numbers(gauge)
	prefix := "anthropic-ratelimit-" + unit
	w.decision.addHeader(prefix+"-limit", limit)
	w.decision.addHeader(prefix+"-remaining", remaining)
	w.decision.addHeader(prefix+"-reset", placeholder.RFC3339(w.now.Add(gauge.reset())))
}

// countsTokens is true of a limit whose amounts the response reports, unless they are money.
func countsTokens(owner *bill.Item, limit *store.Limit) bool {
	report := owner.Report
	return !limit.Money && report != nil && (report.LLM != "" || len(report.Sources) > 0)
}

func countsRequests(owner *bill.Item, limit *store.Limit) bool {
	return !limit.Money && !countsTokens(owner, limit)
}

func counts(unit parsed.LLMUnit) limitFilter {
	return func(owner *bill.Item, _ *store.Limit) bool { return owner.Report != nil && owner.Report.LLM == unit }
}

// setCustomHeaders replaces any header of the same name. It leaves off a header
// that comes out empty, or that tells of a limit which does not apply.
func (w *writer) setCustomHeaders(headers []parsed.CustomHeader, values *placeholder.Values) {
	d := w.decision
	for _, custom := range headers {
		value, complete := custom.Value.Fill(values, placeholder.EscapeHeader)
		value = strings.TrimSpace(value)
		if value == "" || !complete {
			continue
		}
		d.Headers = slices.DeleteFunc(d.Headers, func(h message.Header) bool { return h.Name == custom.Name })
		d.addHeader(custom.Name, value)
	}
}

// placeholders is what templates show of the decision. Those that name no limit show the given one.
func (w *writer) placeholders(shown Gauge) *placeholder.Values {
	d := w.decision
	all := w.gauges
	values := &placeholder.Values{
		Now:        w.now,
		Shown:      shown.forTemplate(),
		Named:      func(name string) *placeholder.Limit { return all.named(name).forTemplate() },
		Status:     d.Status,
		RetryAfter: d.RetryAfter,
		Detail:     d.Detail,
		Rule:       d.Rule,
		Name:       d.Limit,
		Plan:       d.Plan,
		Account:    d.Account,
		Method:     w.request.Method,
		Path:       w.request.Path(),
	}
	if !d.Allowed() {
		values.Reason = string(d.Reason)
	}
	if d.Address.IsValid() {
		values.Address = d.Address.String()
	}
	if shown.Limit != nil {
		values.Name = cmp.Or(d.Limit, shown.Limit.Name)
	}
	return values
}

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

func quote(name string) string { return `"` + placeholder.EscapeHeader(name) + `"` }
