package plans

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/expr"
)

// Fact names something that an Envoy config can supply. The names are public:
// they are the words of a config's declaration, and the keys of descriptor entries.
type Fact string

// The facts that take no name.
const (
	FactPath   Fact = "path"
	FactMethod Fact = "method"
	FactHost   Fact = "host"
	// FactSettles says that Envoy reports the end of each request that has a ticket.
	FactSettles Fact = "settles"
	// FactAppends says that Envoy has already added its peer to x-forwarded-for.
	FactAppends Fact = "appends_peer"
	// FactUnixPeer says that Envoy's peer is a Unix socket, so it added nothing to x-forwarded-for.
	FactUnixPeer Fact = "unix_peer"
	// FactFollows says that Envoy's ext_proc filter follows each request that has a ticket.
	FactFollows Fact = "follows"
	// FactBody says that Envoy sends the request's body.
	FactBody Fact = "body"
)

// TrustPrefix starts the word of a declaration that says by which Identity.Trust
// Envoy finds the client.
const TrustPrefix = "trusts."

// Family is the prefix of facts that take a name.
type Family string

// The families. The name of a Metadata fact is NAMESPACE:KEY, and that of a
// ResponseJSON fact a dotted path.
const (
	Header         Family = "header."
	Metadata       Family = "metadata."
	Claim          Family = "claim."
	ResponseHeader Family = "response_header."
	ResponseJSON   Family = "response_json."
)

// Fact returns the family's fact of this name.
func (f Family) Fact(name string) Fact { return Fact(string(f) + name) }

// Name returns the name of a fact, if it is of this family.
func (f Family) Name(fact Fact) (string, bool) { return strings.CutPrefix(string(fact), string(f)) }

// Facts lists, sorted, the named facts that the policy reads: headers,
// metadata, claims and parts of the response.
func (p *Policy) Facts() []Fact {
	var facts []Fact
	for _, name := range p.Identity.KeyHeaders {
		facts = append(facts, Header.Fact(name))
	}
	if p.JWT != nil {
		facts = append(facts, p.JWT.Account, p.JWT.Plan, FactJWTFailure, Header.Fact("authorization"))
	}
	for _, rule := range p.Rules {
		facts = append(facts, rule.Facts...)
		if slices.Contains(rule.Facts, FactMethod) {
			for _, name := range MethodOverrideHeaders {
				facts = append(facts, Header.Fact(name))
			}
		}
		if slices.Contains(rule.Facts, FactHost) {
			facts = append(facts, Header.Fact(ForwardedHostHeader))
		}
		if rule.Report != nil {
			facts = append(facts, rule.Report.Sources...)
		}
	}
	slices.Sort(facts)
	return slices.DeleteFunc(slices.Compact(facts), func(fact Fact) bool { return !strings.Contains(string(fact), ".") })
}

func (r *Rule) findFacts() []Fact {
	var facts []Fact
	need := func(fact Fact, needed bool) {
		if needed && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	need(FactPath, len(r.Match.Paths) > 0)
	need(FactMethod, len(r.Match.Methods) > 0)
	need(FactHost, len(r.Match.Hosts) > 0)
	for _, header := range r.Match.Headers {
		need(Header.Fact(header.Name), true)
	}
	expressions := []*expr.Expr{r.Match.When, r.Charge.Expr}
	if r.PlanCost != nil {
		expressions = append(expressions, r.PlanCost.Expr)
	}
	for _, by := range r.By {
		need(FactMethod, by.Kind == ByMethod)
		need(FactPath, by.Kind == ByQuery)
		need(by.Fact, by.Fact != "")
		expressions = append(expressions, by.Expr)
	}
	for _, e := range expressions {
		if e == nil {
			continue
		}
		need(FactPath, e.Reads("path") || e.Reads("query"))
		need(FactMethod, e.Reads("method"))
		need(FactHost, e.Reads("host"))
		for _, name := range e.Headers {
			need(Header.Fact(name), true)
		}
		for _, name := range e.Claims {
			need(Claim.Fact(name), true)
		}
	}
	return facts
}
