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
	// MaxBody is the largest body that a rule reads, in bytes.
	MaxBody int

	// ResponseHeaders hold amounts to charge.
	ResponseHeaders []string
	// ChargesByStatus says that Envoy's last call must report a status. A follower
	// reads that of its own request.
	ChargesByStatus bool

	// OwnHeaders are the response headers in which plangate's value replaces the API's.
	OwnHeaders []string
	// Statuses are those that plangate answers with, besides 429.
	Statuses []int
	hasCORS  bool

	// Follows says that some requests hold a slot, or have their response read.
	Follows bool
	// waits says that some requests may wait for room.
	waits bool
	// readsResponse says that plangate reads the body of some responses.
	readsResponse bool
	// MetersLLM says that some requests are calls of a model, which may be silent for minutes.
	MetersLLM bool

	// Each of these names the first plan or rule that needs a feature, for use in
	// an error. It is "" if none does.
	settledBy      string // The end of each request.
	bodyReadBy     string // The request's body.
	claimsReadBy   string // The claims of a token.
	metadataReadBy string // What another filter found.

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
	// A gRPC client is refused with the status 200.
	statuses := sortedSet(append(policy.Statuses(), http.StatusOK))
	n := &needs{
		Identity:   policy.Identity,
		JWT:        newJWTProvider(policy.JWT),
		Protected:  policy.ProtectedHeaders(),
		MaxBody:    policy.MaxBody,
		OwnHeaders: policy.ResponseHeaderNames(),
		Statuses:   slices.DeleteFunc(statuses, isDefault),
		hasCORS:    policy.ServesBrowsers(),
		waits:      policy.Waits,
	}
	if policy.JWT != nil {
		n.claimsReadBy = "keys.jwt"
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
	if policy.NamesModels {
		n.bodyReadBy = cmp.Or(n.bodyReadBy, "allow.models")
	}
	return n
}

func (n *needs) addFact(fact parsed.Fact) {
	family, name := splitFact(fact)
	switch {
	case family == parsed.ResponseJSON:
		// plangate reads a response's body itself, as it follows the request.
		return
	case family == parsed.Header:
		n.Headers = append(n.Headers, name)
	case family == parsed.ResponseHeader:
		n.ResponseHeaders = append(n.ResponseHeaders, name)
	case family == parsed.Claim:
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, []string{door.ClaimsKey, name}})
	case family == parsed.Metadata:
		namespace, key, _ := strings.Cut(name, ":")
		n.Metadata = append(n.Metadata, metadataEntry{fact, namespace, []string{key}})
	case fact == parsed.FactJWTFailure:
		path := []string{door.FailureKey, door.FailureMessage}
		n.Metadata = append(n.Metadata, metadataEntry{fact, door.ClaimsNamespace, path})
	}
	n.facts = append(n.facts, fact)
}

// splitFact takes a named fact apart at its first dot, with which each family ends.
func splitFact(fact parsed.Fact) (family parsed.Family, name string) {
	prefix, name, _ := strings.Cut(string(fact), ".")
	return parsed.Family(prefix + "."), name
}

func (n *needs) addRule(rule *parsed.Rule) {
	owner := "rule " + rule.Name
	n.addSettling(owner, rule.Terms, rule.Report)
	if rule.ReadsBody() {
		n.bodyReadBy = cmp.Or(n.bodyReadBy, owner)
	}
	if hasFamily(rule.Facts, parsed.Claim) {
		n.claimsReadBy = cmp.Or(n.claimsReadBy, owner)
	}
	if hasFamily(rule.Facts, parsed.Metadata) {
		n.metadataReadBy = cmp.Or(n.metadataReadBy, owner)
	}
}

// addSettling notes what a plan or a rule must learn of a request's end. Its report may be nil.
func (n *needs) addSettling(owner string, terms *store.Terms, report *parsed.Report) {
	holdsSlots := terms != nil && terms.Concurrent > 0
	if holdsSlots || report != nil {
		n.settledBy = cmp.Or(n.settledBy, owner)
	}
	readsResponse := report != nil && (report.LLM != "" || hasFamily(report.Sources, parsed.ResponseJSON))
	n.readsResponse = n.readsResponse || readsResponse
	n.MetersLLM = n.MetersLLM || report != nil && report.LLM != ""
	n.Follows = n.Follows || holdsSlots || readsResponse
	n.ChargesByStatus = n.ChargesByStatus || report != nil && !readsResponse
}

// ReadsBody reports whether a rule or an allow reads the request's body.
func (n *needs) ReadsBody() bool { return n.bodyReadBy != "" }

// chargesByResponse reports whether a response can change what its request is charged.
func (n *needs) chargesByResponse() bool { return n.readsResponse || n.ChargesByStatus }

// DefaultDoor is the door that suits the policy.
func (n *needs) DefaultDoor() Door {
	if n.ReadsBody() || n.Follows || n.waits {
		return ExtProc
	}
	return ExtAuthz
}

// envoysBufferLimit is what Envoy buffers of one HTTP/1 request by default, in bytes.
const envoysBufferLimit = 1 << 20

// editedBodyGrowth is the most bytes that plangate adds to a body when it asks for a stream's usage.
const editedBodyGrowth = 64 << 10

// BufferLimit is how many bytes of one request Envoy must be able to hold.
func (n *needs) BufferLimit() int { return max(n.MaxBody+editedBodyGrowth, envoysBufferLimit) }

// Namespaces lists the dynamic metadata that Envoy must pass on.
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
