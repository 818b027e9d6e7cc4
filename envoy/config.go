package envoy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit"
)

// config is what the templates see: the parts of a policy that Envoy must know.
type config struct {
	Options
	Identity plans.Identity
	// JWT is set where Envoy verifies tokens.
	JWT *jwtConfig
	// Supplies is the config's declaration.
	Supplies string

	Headers, ResponseHeaders, ResponseJSON []string
	Metadata                               []metadataEntry
	Namespaces                             []string
	// OwnHeaders are the response headers in which plangate's value replaces the API's.
	OwnHeaders []string
	// Statuses are those that plangate answers with, besides 429.
	Statuses []int
}

// metadataEntry is a descriptor entry that Envoy fills from dynamic metadata.
type metadataEntry struct {
	Fact      plans.Fact
	Namespace string
	Path      []string
}

// listenerConfig is what the templates of one listener see.
type listenerConfig struct {
	*config
	Listener
}

// Namespace is where the door's filter keeps plangate's dynamic metadata.
func (l listenerConfig) Namespace() string {
	if l.Door == ExtAuthz {
		return "envoy.filters.http.ext_authz"
	}
	return "envoy.filters.http.ratelimit"
}

func newConfig(policy *plans.Policy, options Options) *config {
	options.Domain = cmp.Or(options.Domain, ratelimit.DefaultDomain)
	c := &config{
		Options: options, Identity: policy.Identity, JWT: newJWTConfig(policy.JWT), OwnHeaders: policy.Headers.Names(),
		Statuses: []int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable},
	}
	supplies := []string{string(plans.FactPath), string(plans.FactMethod), string(plans.FactHost), string(plans.FactSettles), string(plans.FactAppends)}
	for _, fact := range policy.Facts() {
		c.supply(fact)
		supplies = append(supplies, string(fact))
	}
	c.Supplies = strings.Join(append(supplies, plans.TrustPrefix+policy.Identity.Trust), " ")

	c.addStatus(policy.Refusal)
	for _, rule := range policy.Rules {
		if c.addStatus(rule.Refusal); rule.Headers != nil {
			c.OwnHeaders = append(c.OwnHeaders, rule.Headers.Names()...)
		}
	}
	c.OwnHeaders, c.Namespaces, c.Statuses = sortedSet(c.OwnHeaders), sortedSet(c.Namespaces), sortedSet(c.Statuses)
	return c
}

func (c *config) supply(fact plans.Fact) {
	if fact == plans.FactJWTFailure {
		c.addMetadata(metadataEntry{fact, door.ClaimsNamespace, []string{door.FailureKey, "message"}})
	} else if name, ok := plans.Header.Name(fact); ok {
		c.Headers = append(c.Headers, name)
	} else if name, ok := plans.ResponseHeader.Name(fact); ok {
		c.ResponseHeaders = append(c.ResponseHeaders, name)
	} else if path, ok := plans.ResponseJSON.Name(fact); ok {
		c.ResponseJSON = append(c.ResponseJSON, path)
	} else if name, ok := plans.Claim.Name(fact); ok {
		c.addMetadata(metadataEntry{fact, door.ClaimsNamespace, []string{door.ClaimsKey, name}})
	} else if name, ok := plans.Metadata.Name(fact); ok {
		namespace, key, _ := strings.Cut(name, ":")
		c.addMetadata(metadataEntry{fact, namespace, []string{key}})
	}
}

func (c *config) addMetadata(entry metadataEntry) {
	c.Metadata, c.Namespaces = append(c.Metadata, entry), append(c.Namespaces, entry.Namespace)
}

func (c *config) addStatus(refusal *plans.Refusal) {
	if refusal != nil && refusal.Status != http.StatusTooManyRequests {
		c.Statuses = append(c.Statuses, refusal.Status)
	}
}

// EachListener pairs each listener with the config.
func (c *config) EachListener() []listenerConfig {
	var listeners []listenerConfig
	for _, listener := range c.Listeners {
		listeners = append(listeners, listenerConfig{c, listener})
	}
	return listeners
}

// ServicesNeedDNS reports whether some replica is given by name.
func (c *config) ServicesNeedDNS() bool { return slices.ContainsFunc(c.Services, Address.IsName) }

func sortedSet[T cmp.Ordered](items []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
