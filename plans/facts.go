package plans

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/plans/parsed"
)

// corsRequestHeaders are those by which a browser asks.
var corsRequestHeaders = []string{"origin", "access-control-request-method", "access-control-request-headers"}

// Facts lists, sorted, the named facts that the policy reads: headers,
// metadata, claims and parts of the response.
func (p *Policy) Facts() []parsed.Fact {
	var facts []parsed.Fact
	headers := slices.Clone(p.Identity.KeyHeaders)
	if p.JWT != nil {
		facts = append(facts, p.JWT.Account, p.JWT.Plan, parsed.FactJWTFailure)
		headers = append(headers, "authorization")
	}
	if p.ServesBrowsers() {
		headers = append(headers, corsRequestHeaders...)
	}
	if p.namesMethods || p.NamesModels {
		headers = append(headers, parsed.MethodOverrideHeaders...)
	}
	for _, rule := range p.Rules {
		facts = append(facts, rule.Facts...)
		if rule.Report != nil {
			facts = append(facts, rule.Report.Sources...)
		}
		if slices.Contains(rule.Facts, parsed.FactMethod) {
			headers = append(headers, parsed.MethodOverrideHeaders...)
		}
		if slices.Contains(rule.Facts, parsed.FactHost) {
			headers = append(headers, parsed.ForwardedHostHeader)
		}
	}
	for _, name := range headers {
		facts = append(facts, parsed.Header.Fact(name))
	}
	hasNoName := func(fact parsed.Fact) bool { return !strings.Contains(string(fact), ".") }
	return sortedSet(slices.DeleteFunc(facts, hasNoName))
}

// ProtectedHeaders lists, sorted, the request headers that the policy reads.
//
// CGI, WSGI and PHP servers read "x_api_key" or "x.api.key" as "x-api-key". So a
// header that differs from one of these only in its punctuation must be removed
// before the API, or it would pass the policy unseen.
func (p *Policy) ProtectedHeaders() []string {
	names := []string{"x-forwarded-for"}
	for _, fact := range p.Facts() {
		name, isHeader := parsed.Header.Name(fact)
		if isHeader {
			names = append(names, name)
		}
	}
	return sortedSet(names)
}

// findFacts lists what a rule reads of a request. Its BodyPaths must be set.
func findFacts(r *parsed.Rule) []parsed.Fact {
	var facts []parsed.Fact
	need := func(fact parsed.Fact, needed bool) {
		if needed && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	need(parsed.FactPath, len(r.Match.Paths) > 0)
	need(parsed.FactMethod, len(r.Match.Methods) > 0)
	need(parsed.FactHost, len(r.Match.Hosts) > 0)
	for _, header := range r.Match.Headers {
		need(parsed.Header.Fact(header.Name), true)
	}
	for _, by := range r.By {
		need(parsed.FactMethod, by.Kind == parsed.ByMethod)
		need(parsed.FactPath, by.Kind == parsed.ByQuery)
		need(by.Fact, by.Fact != "")
	}
	for _, e := range r.Expressions() {
		need(parsed.FactPath, e.Reads("path") || e.Reads("query"))
		need(parsed.FactMethod, e.Reads("method"))
		need(parsed.FactHost, e.Reads("host"))
		for _, name := range e.Headers {
			need(parsed.Header.Fact(name), true)
		}
		for _, name := range e.Claims {
			need(parsed.Claim.Fact(name), true)
		}
	}
	need(parsed.FactBody, r.ReadsBody())
	return facts
}

// findBodyPaths lists the fields of a JSON body that a rule names.
func findBodyPaths(r *parsed.Rule) []string {
	var paths []string
	for _, field := range r.Match.Body {
		paths = append(paths, field.Path)
	}
	for _, by := range r.By {
		if by.Kind == parsed.ByBody {
			paths = append(paths, by.Argument)
		}
	}
	for _, e := range r.Expressions() {
		paths = append(paths, e.Body...)
	}
	return sortedSet(paths)
}
