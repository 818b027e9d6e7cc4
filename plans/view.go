package plans

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/store"
)

// View is a policy as it was understood, for people and programs. It has no secret.
type View struct {
	Namespace    string       `json:"namespace"`
	Anonymous    string       `json:"anonymous,omitempty"`
	OnStoreError OnStoreError `json:"on_store_error"`
	Identity     IdentityView `json:"identity"`
	Headers      []string     `json:"headers"`
	StaticKeys   int          `json:"static_keys"`
	Lookup       string       `json:"lookup,omitempty"`
	JWT          string       `json:"jwt,omitempty"`
	UsagePath    string       `json:"usage_path,omitempty"`
	UsageHistory string       `json:"usage_history,omitempty"`
	NeverLimit   int          `json:"never_limit"`
	Block        int          `json:"block"`
	Plans        []PlanView   `json:"plans"`
	Rules        []RuleView   `json:"rules"`
}

// IdentityView shows an Identity.
type IdentityView struct {
	KeyHeaders     []string `json:"key_headers"`
	KeyQuery       string   `json:"key_query,omitempty"`
	StripKey       bool     `json:"strip_key"`
	UnknownKey     string   `json:"unknown_key"`
	TrustedHops    int      `json:"trusted_hops"`
	TrustedProxies []string `json:"trusted_proxies,omitempty"`
	IPv6Prefix     int      `json:"ipv6_prefix"`
}

// PlanView shows a Plan.
type PlanView struct {
	Name string `json:"name"`
	Keys int    `json:"keys"`
	TermsView
	Charge string               `json:"charge,omitempty"`
	Rules  map[string]TermsView `json:"rules,omitempty"`
}

// RuleView shows a Rule.
type RuleView struct {
	Name  string   `json:"name"`
	Match []string `json:"match"`
	By    []string `json:"by"`
	TermsView
	Charge string `json:"charge"`
	// Effects are the rule's other fields, such as "public" and "plan_cost 3".
	Effects []string `json:"effects,omitempty"`
}

// TermsView shows limits and penalties.
type TermsView struct {
	Limits     []LimitView `json:"limits"`
	Concurrent int         `json:"concurrent,omitempty"`
	Lease      string      `json:"lease,omitempty"`
	Ban        string      `json:"ban,omitempty"`
	Backoff    string      `json:"backoff,omitempty"`
}

// LimitView shows a limit.
type LimitView struct {
	Name    string `json:"name"`
	Rate    string `json:"rate"`
	Count   int64  `json:"count"`
	Seconds int64  `json:"seconds"`
	Window  string `json:"window"`
	Burst   int64  `json:"burst,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Shadow  bool   `json:"shadow,omitempty"`
}

// View returns the policy as it was understood.
func (p *Policy) View() View {
	id := &p.Identity
	v := View{
		Namespace: p.Namespace, OnStoreError: p.OnStoreError, Headers: append([]string{}, p.Headers.Names()...), Plans: []PlanView{}, Rules: []RuleView{},
		StaticKeys: len(p.Keys), NeverLimit: p.NeverLimit.Len(), Block: p.Block.Len(),
		Identity: IdentityView{
			KeyHeaders: id.KeyHeaders, KeyQuery: id.KeyQuery, StripKey: id.StripKey, UnknownKey: "reject",
			TrustedHops: id.TrustedHops, TrustedProxies: texts(id.TrustedProxies), IPv6Prefix: id.IPv6Prefix,
		},
	}
	if p.Anonymous != nil {
		if v.Anonymous = p.Anonymous.Name; !id.RejectUnknownKey {
			v.Identity.UnknownKey = "anonymous"
		}
	}
	if l := p.Lookup; l.Source != (LookupSource{}) {
		// The address may hold a password or a token.
		scheme, _, _ := strings.Cut(l.Source.URL+l.Source.DSN, ":")
		v.Lookup = fmt.Sprintf("%s; answers kept %s, and %s more if it fails; unknown keys kept %s, at most %s for an address",
			scheme, FormatPeriod(l.Cache), FormatPeriod(l.Stale), FormatPeriod(l.UnknownCache), FormatRate(&l.Budget.Limits[0]))
	}
	if p.JWT != nil {
		v.JWT = fmt.Sprintf("from %s; account in %s, plan in %s", p.JWT.Issuer, p.JWT.Account, p.JWT.Plan)
	}
	if v.UsagePath = p.UsagePath; p.History != nil {
		v.UsageHistory = FormatPeriod(p.History.Limits[0].Period - store.Day)
	}
	keys := map[string]int{}
	for _, key := range p.Keys {
		keys[key.Plan.Name]++
	}
	for _, plan := range p.Plans {
		view := PlanView{Name: plan.Name, Keys: keys[plan.Name], TermsView: ViewTerms(plan.Terms), Rules: map[string]TermsView{}}
		if plan.Report != nil {
			view.Charge = plan.Report.String()
		}
		for rule, terms := range plan.RuleTerms {
			view.Rules[rule.Name] = ViewTerms(terms)
		}
		v.Plans = append(v.Plans, view)
	}
	for _, rule := range p.Rules {
		v.Rules = append(v.Rules, rule.view())
	}
	return v
}

func (r *Rule) view() RuleView {
	v := RuleView{Name: r.Name, Match: []string{}, By: texts(r.By), TermsView: ViewTerms(r.Terms), Charge: r.Charge.String()}
	match := func(name string, values ...string) {
		if len(values) > 0 {
			v.Match = append(v.Match, name+" "+strings.Join(values, " or "))
		}
	}
	match("path", texts(r.Match.Paths)...)
	match("method", r.Match.Methods...)
	match("host", r.Match.Hosts...)
	for _, header := range r.Match.Headers {
		// The value may be a shared secret.
		match("header", header.Name)
	}
	match("plan", r.Match.Plans...)
	if r.Match.When != nil {
		match("when", r.Match.When.Shown)
	}
	if r.Report != nil {
		v.Charge = r.Report.String() + ", reserve " + v.Charge
	}
	effect := func(set bool, name string) {
		if set {
			v.Effects = append(v.Effects, name)
		}
	}
	effect(r.Exempt, "exempt")
	effect(r.Public, "public")
	effect(r.SkipPlan, "skip_plan")
	effect(r.Shadow, "shadow")
	effect(r.Headers != nil, "own headers")
	effect(r.Refusal != nil, "own refusal")
	effect(r.NeverLimit.Len() > 0, fmt.Sprintf("never_limit (%d)", r.NeverLimit.Len()))
	if r.PlanCost != nil {
		effect(true, "plan_cost "+r.PlanCost.String())
	}
	return v
}

func (r *Report) String() string {
	var parts []string
	for _, source := range r.Sources {
		parts = append(parts, string(source))
	}
	text := strings.Join(parts, " + ")
	if len(r.Statuses) > 0 {
		text += " on status " + strings.Join(r.Statuses, " ")
	}
	return strings.TrimSpace(text)
}

// ViewTerms shows terms.
func ViewTerms(t *store.Terms) TermsView {
	v := TermsView{Limits: []LimitView{}, Concurrent: t.Concurrent}
	for _, l := range t.Limits {
		view := LimitView{Name: l.Name, Rate: FormatRate(&l), Count: l.Count, Seconds: int64(l.Period.Seconds()), Window: l.Window.String(), Shadow: l.Shadow}
		switch l.Window {
		case store.Bucket:
			view.Burst = l.Capacity()
		case store.Calendar:
			view.Zone = l.Zone.String()
		}
		v.Limits = append(v.Limits, view)
	}
	if t.Concurrent > 0 {
		v.Lease = FormatPeriod(t.Lease)
	}
	if t.Ban.After > 0 {
		var lengths []string
		for _, length := range t.Ban.For {
			lengths = append(lengths, FormatPeriod(length))
		}
		v.Ban = fmt.Sprintf("after %d within %s, for %s", t.Ban.After, FormatPeriod(t.Ban.Within), strings.Join(lengths, ", then "))
	}
	if t.MaxBackoff > 0 {
		v.Backoff = "up to " + FormatPeriod(t.MaxBackoff)
	}
	return v
}

func texts[T fmt.Stringer](items []T) []string {
	var out []string
	for _, item := range items {
		out = append(out, item.String())
	}
	return out
}

func (a Amount) String() string {
	if a.Expr != nil {
		return "cel:" + a.Expr.Shown
	}
	return fmt.Sprint(a.Number)
}
