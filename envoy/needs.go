package envoy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// needs is what a policy asks of Envoy, wherever that Envoy runs.
type needs struct {
	Identity parsed.Identity
	// JWT is set where Envoy verifies tokens.
	JWT *jwtProvider

	// Headers and Metadata are what the policy reads of a request.
	Headers  []string
	Metadata []metadataEntry
	// Protected are the request headers whose look-alikes must not reach the API.
	Protected []string
	// BodyMatches select the requests whose body a rule may read, up to MaxBody bytes.
	BodyMatches []bodyMatch
	MaxBody     int

	// ResponseHeaders hold amounts to charge.
	ResponseHeaders, ResponseJSON []string
	// ChargesByStatus says that some charge depends on the response's status.
	ChargesByStatus bool

	// OwnHeaders are the response headers in which plangate's value replaces the API's.
	OwnHeaders []string
	// Statuses are those that plangate answers with, besides 429.
	Statuses []int
	hasCORS  bool

	// Each of these names the first plan or rule that needs a feature, or is "".
	// settles needs the end of a request, follows needs ext_proc for that, body
	// reads the request's body, claims reads a token, and metadata reads what
	// another filter found.
	settles, follows, body, claims, metadata string

	// facts are the named facts that a config declares.
	facts []parsed.Fact
}

// metadataEntry is a descriptor entry that Envoy fills from dynamic metadata.
type metadataEntry struct {
	Fact      parsed.Fact
	Namespace string
	Path      []string
}

func needsOf(policy *plans.Policy) *needs {
	isDefault := func(status int) bool { return status == http.StatusTooManyRequests }
	n := &needs{
		Identity:   policy.Identity,
		JWT:        newJWTProvider(policy.JWT),
		Protected:  policy.ProtectedHeaders(),
		MaxBody:    policy.MaxBody,
		OwnHeaders: policy.ResponseHeaderNames(),
		Statuses:   slices.DeleteFunc(policy.Statuses(), isDefault),
		hasCORS:    policy.CORS != nil,
	}
	if policy.JWT != nil {
		n.claims = "keys.jwt"
	}
	for _, fact := range policy.Facts() {
		n.addFact(fact)
	}
	for _, plan := range policy.Plans {
		n.addSettling("plan "+plan.Name, plan.Terms, plan.Report)
	}
	for _, rule := range policy.Rules {
		n.addRule(rule)
	}
	return n
}

func (n *needs) addFact(fact parsed.Fact) {
	n.facts = append(n.facts, fact)
	if fact == parsed.FactJWTFailure {
		path := []string{door.FailureKey, door.FailureMessage}
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, path})
	} else if name, ok := parsed.Header.Name(fact); ok {
		n.Headers = append(n.Headers, name)
	} else if name, ok := parsed.ResponseHeader.Name(fact); ok {
		n.ResponseHeaders = append(n.ResponseHeaders, name)
	} else if path, ok := parsed.ResponseJSON.Name(fact); ok {
		n.ResponseJSON = append(n.ResponseJSON, path)
	} else if name, ok := parsed.Claim.Name(fact); ok {
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, []string{door.ClaimsKey, name}})
	} else if name, ok := parsed.Metadata.Name(fact); ok {
		namespace, key, _ := strings.Cut(name, ":")
		n.Metadata = append(n.Metadata, metadataEntry{fact, namespace, []string{key}})
	}
}

func (n *needs) addRule(rule *parsed.Rule) {
	owner := "rule " + rule.Name
	n.addSettling(owner, rule.Terms, rule.Report)
	if rule.ReadsBody() {
		n.body = cmp.Or(n.body, owner)
		n.BodyMatches = append(n.BodyMatches, bodyMatchesOf(rule)...)
	}
	if hasFamily(rule.Facts, parsed.Claim) {
		n.claims = cmp.Or(n.claims, owner)
	}
	if hasFamily(rule.Facts, parsed.Metadata) {
		n.metadata = cmp.Or(n.metadata, owner)
	}
}

// addSettling notes what a plan or a rule must learn of a request's end. Its report may be nil.
func (n *needs) addSettling(owner string, terms *store.Terms, report *parsed.Report) {
	holdsSlots := terms != nil && terms.Concurrent > 0
	if holdsSlots || report != nil {
		n.settles = cmp.Or(n.settles, owner)
	}
	if report != nil {
		n.ChargesByStatus = true
	}
}

// Namespaces lists the dynamic metadata that ext_authz must pass on.
func (n *needs) Namespaces() []string {
	var namespaces []string
	for _, entry := range n.Metadata {
		namespaces = append(namespaces, entry.Namespace)
	}
	return sortedSet(namespaces)
}

func hasFamily(facts []parsed.Fact, family parsed.Family) bool {
	return slices.ContainsFunc(facts, func(fact parsed.Fact) bool {
		_, found := family.Name(fact)
		return found
	})
}

func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
