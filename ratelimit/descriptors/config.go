// Package descriptors applies the configuration of envoyproxy/ratelimit, from its
// YAML files or from xDS, on any store. docs/migrating.md describes the format,
// and where the two services differ. "The format" in comments is envoyproxy/ratelimit's.
//
// Envoy sends a request with several descriptors, each a list of keys and values.
// Limiter.Decide takes it through these steps:
//
//  1. limits.go matches each descriptor to a rule, and so finds its limits.
//  2. charges.go gives each descriptor a counter, and record.go names its record.
//  3. The store charges all of the counters, or none.
//  4. reports.go charges what was refused but is usage of a finished request.
//  5. answer.go sets each descriptor's status, and event.go tells the observers.
package descriptors

import (
	"bytes"
	"slices"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/store"
)

// Config is a validated set of domains. It serves one Limiter.
type Config struct {
	// Warnings name what is valid, but probably not meant.
	Warnings []string

	domains  map[string]*domain
	calendar Calendar
}

// Has reports whether the config declares a domain. A nil Config has none.
func (c *Config) Has(domain string) bool { return c != nil && c.domains[domain] != nil }

// IsEmpty reports whether the config has no domain. A nil Config has none.
func (c *Config) IsEmpty() bool { return c == nil || len(c.domains) == 0 }

// domain is a tree of descriptors.
type domain struct {
	name, digest string
	root         node
	// rules are in the order in which they were declared.
	rules []*rule
	// limitOwners maps each limit's ID to the keysDigest of the first rule that has it.
	limitOwners map[uint32]string
	// firstCallFlagged is like a rule's field of that name, for overrides that match no rule.
	firstCallFlagged atomic.Int64
}

// Entry is one key and value of a descriptor.
type Entry struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// joined is the text by which the format looks an entry up. It cannot tell
// ("a", "b_c") from ("a_b", "c"), so it never names a counter.
func (e Entry) joined() string {
	if e.Value == "" {
		return e.Key
	}
	return e.Key + "_" + e.Value
}

// node is one descriptor of the config. An empty Value matches any.
type node struct {
	Entry
	// pattern is the joined text split at each "*", or nil if it has none.
	pattern [][]byte
	// shareThreshold counts all values that fit the pattern together.
	shareThreshold bool
	valueToMetric  bool
	// rule is nil if the descriptor has no rate_limit.
	rule *rule

	// children are found by their joined text.
	children map[string]*node
	// wildcards are the children that have a pattern, in the order of their declaration.
	wildcards []*node
}

// countsEachValue reports whether a request's value chooses the counter.
func (n *node) countsEachValue() bool {
	return (n.Value == "" || n.pattern != nil) && !n.shareThreshold
}

// rule is the rate_limit of a node.
type rule struct {
	// path has the nodes from the top down to this rule's.
	path []*node
	// limits is nil if the rule is unlimited.
	limits         *limits
	replaces       []string
	shadow         bool
	quota          bool
	detailedMetric bool
	metadata       *structpb.Struct

	// class tells the store whether clients can make any number of the rule's records.
	class store.Class
	// keysDigest is the digest of the domain and the path's keys.
	keysDigest string
	// ownRecord keeps the rule out of the record that equal values share, because
	// a rule with other keys has one of its limit IDs.
	ownRecord bool
	// valuesInMetric says that a request's values choose the series.
	valuesInMetric bool

	// series and shownAs are nil until they are first needed, so that a large config loads quickly.
	series  atomic.Pointer[series]
	shownAs atomic.Pointer[shownRule]
	// firstCallFlagged is when this replica last raised the rule's flag, in Unix
	// seconds. reports.go explains flags.
	firstCallFlagged atomic.Int64
}

// entries is the rule's path as the config has it.
func (r *rule) entries() []Entry {
	entries := make([]Entry, len(r.path))
	for i, n := range r.path {
		entries[i] = n.Entry
	}
	return entries
}

func (r *rule) sharesThreshold() bool {
	return slices.ContainsFunc(r.path, func(n *node) bool { return n.shareThreshold })
}

// limits are those of a rule or an override. There is at least one.
type limits struct {
	terms store.Terms
	// oneMore is the same counters, with room for one more in each. A need of 1
	// there asks whether a limit is exceeded; a need of 0 would always fit.
	oneMore store.Terms
}

func newLimits(list ...store.Limit) *limits {
	roomier := slices.Clone(list)
	for i := range roomier {
		limit := &roomier[i]
		if limit.Window == store.Bucket {
			limit.Burst = limit.Capacity() + 1
		} else {
			limit.Count++
		}
	}
	return &limits{terms: store.Terms{Limits: list}, oneMore: store.Terms{Limits: roomier}}
}

// capacity is that of the first limit.
func (l *limits) capacity() int64 { return l.terms.Limits[0].Capacity() }

// match returns the rule at the end of a descriptor's entries, or nil. It never
// goes back to try another child of an earlier level.
func (d *domain) match(entries []Entry) *rule {
	n := &d.root
	for _, entry := range entries {
		n = n.child(entry)
		if n == nil {
			return nil
		}
	}
	return n.rule
}

// child prefers the exact value, then the first pattern that fits, then the bare key.
func (n *node) child(entry Entry) *node {
	var buffer [128]byte
	joined := append(buffer[:0], entry.Key...)
	joined = append(joined, '_')
	joined = append(joined, entry.Value...)
	exact := n.children[string(joined)]
	if exact != nil {
		return exact
	}
	for _, wildcard := range n.wildcards {
		if fits(joined, wildcard.pattern) {
			return wildcard
		}
	}
	return n.children[entry.Key]
}

// fits reports whether text is the parts in order, with anything between them.
func fits(text []byte, parts [][]byte) bool {
	text, found := bytes.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if !found {
			return false
		}
		_, text, found = bytes.Cut(text, part)
	}
	return found && bytes.HasSuffix(text, parts[len(parts)-1])
}
