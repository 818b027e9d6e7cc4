package plans

import (
	"slices"
	"strings"
)

// Fact names something that an Envoy config can supply. The names are public:
// they are the words of a config's declaration, and the keys of descriptor entries.
type Fact string

const (
	// FactPath is the request's path and query.
	FactPath Fact = "path"
	// FactMethod is the request's method.
	FactMethod Fact = "method"
	// FactHost is the request's host.
	FactHost Fact = "host"
	// FactBody is the request's body.
	FactBody Fact = "body"
	// FactJWTFailure is why Envoy did not accept a token.
	FactJWTFailure Fact = "jwt.failure"
	// FactSettles says that Envoy reports the end of each request that has a ticket.
	FactSettles Fact = "settles"
	// FactFollows says that Envoy's ext_proc filter follows each request that has a ticket.
	FactFollows Fact = "follows"
	// FactAppends says that Envoy has already added its peer to x-forwarded-for.
	FactAppends Fact = "appends_peer"
	// FactUnixPeer says that Envoy's peer is a Unix socket, so it added nothing to x-forwarded-for.
	FactUnixPeer Fact = "unix_peer"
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
	headers := slices.Clone(p.Identity.KeyHeaders)
	if p.JWT != nil {
		facts = append(facts, p.JWT.Account, p.JWT.Plan, FactJWTFailure)
		headers = append(headers, "authorization")
	}
	if p.CORS != nil {
		headers = append(headers, corsRequestHeaders...)
	}
	for _, rule := range p.Rules {
		facts = append(facts, rule.Facts...)
		if rule.Report != nil {
			facts = append(facts, rule.Report.Sources...)
		}
		if slices.Contains(rule.Facts, FactMethod) {
			headers = append(headers, MethodOverrideHeaders...)
		}
		if slices.Contains(rule.Facts, FactHost) {
			headers = append(headers, ForwardedHostHeader)
		}
	}
	for _, name := range headers {
		facts = append(facts, Header.Fact(name))
	}
	hasNoName := func(fact Fact) bool { return !strings.Contains(string(fact), ".") }
	return sortedSet(slices.DeleteFunc(facts, hasNoName))
}

// findFacts lists what the rule reads of a request. BodyPaths must be set.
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
	for _, by := range r.By {
		need(FactMethod, by.Kind == ByMethod)
		need(FactPath, by.Kind == ByQuery)
		need(by.Fact, by.Fact != "")
	}
	for _, e := range r.Expressions() {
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
	need(FactBody, r.ReadsBody())
	return facts
}

func (r *Rule) findBodyPaths() []string {
	var paths []string
	for _, field := range r.Match.Body {
		paths = append(paths, field.Path)
	}
	for _, by := range r.By {
		if by.Kind == ByBody {
			paths = append(paths, by.Argument)
		}
	}
	for _, e := range r.Expressions() {
		paths = append(paths, e.Body...)
	}
	return sortedSet(paths)
}
