package envoy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// needs is what a policy asks of Envoy, wherever that Envoy runs.
type needs struct {
	Identity plans.Identity
	// JWT is set where Envoy verifies tokens.
	JWT *jwtProvider

	// Headers and Metadata are what the policy reads of a request.
	Headers  []string
	Metadata []metadataEntry
	// Protected are the request headers whose look-alikes must not reach the API.
	Protected []string
	// BodyMatches select the requests whose body a rule may read, up to MaxBody bytes.
	BodyMatches []bodyMatch
	MaxBody     int64

	// ResponseHeaders hold amounts to charge.
	ResponseHeaders, ResponseJSON []string
	// ChargesByStatus says that some charge depends on the response's status.
	ChargesByStatus bool

	// OwnHeaders are the response headers in which plangate's value replaces the API's.
	OwnHeaders []string
	// Statuses are those that plangate answers with, besides 429.
	Statuses []int

	// Each of these names the first plan or rule that needs a feature, or is "".
	// settles needs the end of a request, follows needs ext_proc for that, body
	// reads the request's body, claims reads a token, and metadata reads what
	// another filter found.
	settles, follows, body, claims, metadata string

	// facts are the named facts that a config declares.
	facts []plans.Fact
}

// metadataEntry is a descriptor entry that Envoy fills from dynamic metadata.
type metadataEntry struct {
	Fact      plans.Fact
	Namespace string
	Path      []string
}

func needsOf(policy *plans.Policy) *needs {
	n := &needs{
		Identity:   policy.Identity,
		JWT:        newJWTProvider(policy.JWT),
		Protected:  policy.ProtectedHeaders(),
		OwnHeaders: policy.Headers.Names(),
		Statuses: []int{
			http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden,
			http.StatusServiceUnavailable,
		},
	}
	if policy.JWT != nil {
		n.claims = "keys.jwt"
	}
	for _, fact := range policy.Facts() {
		n.addFact(fact)
	}
	n.addStatus(policy.Refusal)
	for _, plan := range policy.Plans {
		n.addTerms("plan "+plan.Name, plan.Terms)
		n.addReport("plan "+plan.Name, plan.Report)
	}
	for _, rule := range policy.Rules {
		n.addRule(rule)
		for _, plan := range policy.Plans {
			n.addTerms("rule "+rule.Name, plan.TermsOf(rule))
		}
	}
	n.OwnHeaders = sortedSet(n.OwnHeaders)
	n.Statuses = sortedSet(n.Statuses)
	return n
}

func (n *needs) addFact(fact plans.Fact) {
	n.facts = append(n.facts, fact)
	if fact == plans.FactJWTFailure {
		path := []string{door.FailureKey, door.FailureMessage}
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, path})
	} else if name, ok := plans.Header.Name(fact); ok {
		n.Headers = append(n.Headers, name)
	} else if name, ok := plans.ResponseHeader.Name(fact); ok {
		n.ResponseHeaders = append(n.ResponseHeaders, name)
	} else if path, ok := plans.ResponseJSON.Name(fact); ok {
		n.ResponseJSON = append(n.ResponseJSON, path)
	} else if name, ok := plans.Claim.Name(fact); ok {
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, []string{door.ClaimsKey, name}})
	} else if name, ok := plans.Metadata.Name(fact); ok {
		namespace, key, _ := strings.Cut(name, ":")
		n.Metadata = append(n.Metadata, metadataEntry{fact, namespace, []string{key}})
	}
}

func (n *needs) addRule(rule *plans.Rule) {
	owner := "rule " + rule.Name
	n.addTerms(owner, rule.Terms)
	n.addReport(owner, rule.Report)
	n.addStatus(rule.Refusal)
	if rule.Headers != nil {
		n.OwnHeaders = append(n.OwnHeaders, rule.Headers.Names()...)
	}
	if hasFamily(rule.Facts, plans.Claim) {
		n.claims = cmp.Or(n.claims, owner)
	}
	if hasFamily(rule.Facts, plans.Metadata) {
		n.metadata = cmp.Or(n.metadata, owner)
	}
}

func (n *needs) addTerms(owner string, terms *store.Terms) {
	if terms != nil && terms.Concurrent > 0 {
		n.settles = cmp.Or(n.settles, owner)
	}
}

func (n *needs) addReport(owner string, report *plans.Report) {
	if report == nil {
		return
	}
	n.settles = cmp.Or(n.settles, owner)
	n.ChargesByStatus = true
}

func (n *needs) addStatus(refusal *plans.Refusal) {
	if refusal != nil && refusal.Status != http.StatusTooManyRequests {
		n.Statuses = append(n.Statuses, refusal.Status)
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

func hasFamily(facts []plans.Fact, family plans.Family) bool {
	return slices.ContainsFunc(facts, func(fact plans.Fact) bool {
		_, found := family.Name(fact)
		return found
	})
}

func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
