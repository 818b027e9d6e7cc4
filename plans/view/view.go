// Package view shows a policy as it was understood, for plangate check and the
// admin API. It shows no secret.
package view

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

// Policy shows a plans.Policy.
type Policy struct {
	Namespace    string              `json:"namespace"`
	Anonymous    string              `json:"anonymous,omitempty"`
	OnStoreError parsed.OnStoreError `json:"on_store_error"`
	Identity     Identity            `json:"identity"`
	Headers      []string            `json:"headers"`
	Errors       string              `json:"errors,omitempty"`
	CORS         string              `json:"cors,omitempty"`
	StaticKeys   int                 `json:"static_keys"`
	Lookup       string              `json:"lookup,omitempty"`
	JWT          string              `json:"jwt,omitempty"`
	UsagePath    string              `json:"usage_path,omitempty"`
	UsageHistory string              `json:"usage_history,omitempty"`
	Notify       string              `json:"notify,omitempty"`
	// MaxBody is in bytes, and is 0 unless the policy reads the body.
	MaxBody    int     `json:"max_body,omitempty"`
	Prices     []Price `json:"prices,omitempty"`
	NeverLimit int     `json:"never_limit"`
	Block      int     `json:"block"`
	Plans      []Plan  `json:"plans"`
	Rules      []Rule  `json:"rules"`
}

// Identity shows a parsed.Identity.
type Identity struct {
	KeyHeaders     []string `json:"key_headers"`
	KeyQuery       string   `json:"key_query,omitempty"`
	StripKey       bool     `json:"strip_key"`
	UnknownKey     string   `json:"unknown_key"`
	TrustedHops    int      `json:"trusted_hops"`
	TrustedProxies []string `json:"trusted_proxies,omitempty"`
	IPv6Prefix     int      `json:"ipv6_prefix"`
}

// Plan shows a parsed.Plan.
type Plan struct {
	Name string `json:"name"`
	// Keys is the number of static keys on the plan.
	Keys int `json:"keys"`
	Terms
	Charge      string           `json:"charge,omitempty"`
	PriceFactor string           `json:"price_factor,omitempty"`
	Wait        string           `json:"wait,omitempty"`
	Weight      float64          `json:"weight,omitempty"`
	Allow       *Allow           `json:"allow,omitempty"`
	Rules       map[string]Terms `json:"rules,omitempty"`
}

// OfPolicy shows a policy.
func OfPolicy(p *plans.Policy) Policy {
	v := Policy{
		Namespace:    p.Namespace,
		OnStoreError: p.OnStoreError,
		Identity:     ofIdentity(p),
		Headers:      append([]string{}, p.Headers.Names()...),
		Errors:       describeErrors(p.Errors),
		CORS:         describeCORS(p.CORS),
		StaticKeys:   len(p.Keys),
		Lookup:       describeLookup(p.Lookup),
		UsagePath:    p.UsagePath,
		Notify:       describeNotify(p.Notify),
		NeverLimit:   p.NeverLimit.Len(),
		Block:        p.Block.Len(),
		Plans:        ofPlans(p),
		Rules:        []Rule{},
	}
	if p.Anonymous != nil {
		v.Anonymous = p.Anonymous.Name
	}
	if p.JWT != nil {
		v.JWT = fmt.Sprintf("from %s; account in %s, plan in %s", p.JWT.Issuer, p.JWT.Account, p.JWT.Plan)
	}
	if p.KeepUsage > 0 {
		v.UsageHistory = timetext.FormatDuration(p.KeepUsage)
	}
	for _, entry := range p.Prices.Entries() {
		v.Prices = append(v.Prices, ofPrice(entry))
	}
	for _, rule := range p.Rules {
		v.Rules = append(v.Rules, ofRule(rule))
	}
	if p.ReadsBody() {
		v.MaxBody = p.MaxBody
	}
	return v
}

func ofIdentity(p *plans.Policy) Identity {
	id := &p.Identity
	v := Identity{
		KeyHeaders:     id.KeyHeaders,
		KeyQuery:       id.KeyQuery,
		StripKey:       id.StripKey,
		UnknownKey:     "reject",
		TrustedHops:    id.TrustedHops,
		TrustedProxies: texts(id.TrustedProxies),
		IPv6Prefix:     id.IPv6Prefix,
	}
	if p.Anonymous != nil && !id.RejectUnknownKey {
		v.UnknownKey = "anonymous"
	}
	return v
}

func ofPlans(p *plans.Policy) []Plan {
	keys := map[string]int{}
	for _, key := range p.Keys {
		keys[key.Plan.Name]++
	}
	all := []Plan{}
	for _, plan := range p.Plans {
		v := Plan{Name: plan.Name, Keys: keys[plan.Name], Terms: OfTerms(plan.Terms), Rules: map[string]Terms{}}
		if plan.Report != nil {
			v.Charge = describeReport(plan.Report)
		}
		if plan.PriceFactor != 0 {
			v.PriceFactor = plan.PriceFactor.String()
		}
		if plan.Wait > 0 {
			v.Wait = timetext.FormatDuration(plan.Wait)
		}
		v.Weight = plan.Weight
		v.Allow = OfAllow(plan.Allow)
		for rule, terms := range plan.RuleTerms {
			v.Rules[rule.Name] = OfTerms(terms)
		}
		all = append(all, v)
	}
	return all
}

func describeErrors(errors parsed.Errors) string {
	switch {
	case errors.OpenAI:
		return "openai"
	case errors.Anthropic:
		return "anthropic"
	case errors.Body != nil:
		return "a template, as " + errors.Body.ContentType
	}
	return ""
}

func describeCORS(cors *parsed.CORS) string {
	if cors == nil {
		return ""
	}
	text := strings.Join(cors.Origins, ", ")
	if cors.Credentials {
		text += "; with credentials"
	}
	return text
}

// describeLookup shows only the scheme of the address, which may hold a password or a token.
func describeLookup(l parsed.Lookup) string {
	if l.Source == (parsed.LookupSource{}) {
		return ""
	}
	scheme, _, _ := strings.Cut(l.Source.URL+l.Source.DSN, ":")
	return fmt.Sprintf("%s; answers kept %s, and %s more if it fails; unknown keys kept %s, at most %s for an address",
		scheme, timetext.FormatDuration(l.Cache), timetext.FormatDuration(l.Stale),
		timetext.FormatDuration(l.UnknownCache), parsed.FormatRate(&l.Budget.Limits[0]))
}

// describeNotify shows only the host of the URL, which may hold a token.
func describeNotify(notify *parsed.Notify) string {
	if notify == nil {
		return ""
	}
	var shares []string
	for _, percent := range notify.Shares.At {
		shares = append(shares, fmt.Sprint(percent, "%"))
	}
	receiver, _ := url.Parse(notify.URL) // The policy has checked it.
	return receiver.Host + ", at " + strings.Join(shares, ", ")
}

func texts[T fmt.Stringer](items []T) []string {
	var all []string
	for _, item := range items {
		all = append(all, item.String())
	}
	return all
}
