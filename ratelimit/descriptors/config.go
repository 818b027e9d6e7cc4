// Package descriptors applies the YAML files of envoyproxy/ratelimit on any
// store. docs/migrating.md describes them, and where the two services differ.
package descriptors

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plangate/plangate/store"
)

// Config is a validated set of files. It serves one Limiter.
type Config struct {
	// Warnings name what is valid, but probably not meant.
	Warnings []string
	domains  map[string]*domain
}

// Has reports whether some file declares the domain.
func (c *Config) Has(domain string) bool { return c.domains[domain] != nil }

type domain struct {
	name, digest string
	root         node
	// rules are in the order of the files.
	rules []*rule
	// idOwners has the digest of the keys to which each limit ID belongs.
	idOwners map[uint32]string
}

// Entry is one key and value of a descriptor.
type Entry struct{ Key, Value string }

// joined is the text by which the format looks an entry up. It cannot tell
// ("a", "b_c") from ("a_b", "c"), so it never names a counter.
func (e Entry) joined() string {
	if e.Value == "" {
		return e.Key
	}
	return e.Key + "_" + e.Value
}

// node is one descriptor of a file. An empty Value stands for any.
type node struct {
	Entry
	// pattern is the joined text split at each "*"; nil if it has none.
	pattern [][]byte
	// shared counts every value that fits the pattern together.
	shared        bool
	valueToMetric bool
	rule          *rule

	children map[string]*node
	// wildcards are the children with a pattern, in the order of the files.
	wildcards []*node
}

// rule is the rate_limit of a node.
type rule struct {
	// path has the nodes from the top down to this rule's.
	path []*node
	// limits is nil if the rule is unlimited.
	limits   *limits
	replaces []string
	quota    bool
	metadata *structpb.Struct

	class store.Class
	// keysDigest is that of the path's keys.
	keysDigest string
	// apart keeps the rule out of the common record, where an earlier rule has
	// one of its limit IDs.
	apart          bool
	detailedMetric bool
	// valuesInMetric says that a request's values choose the series.
	valuesInMetric bool
	series         *series
}

func (r *rule) sharesThreshold() bool {
	return slices.ContainsFunc(r.path, func(n *node) bool { return n.shared })
}

// limits are the terms of a rule or an override.
type limits struct {
	terms store.Terms
	// oneMore has room for one more in each limit, on the same counters. A need
	// of 1 there asks whether a limit is exceeded, which a need of 0 cannot.
	oneMore store.Terms
}

func newLimits(list ...store.Limit) *limits {
	l := &limits{terms: store.Terms{Limits: list}, oneMore: store.Terms{Limits: slices.Clone(list)}}
	for i := range list {
		if limit := &l.oneMore.Limits[i]; limit.Window == store.Bucket {
			limit.Burst = limit.Capacity() + 1
		} else {
			limit.Count++
		}
	}
	return l
}

// match returns the rule at the end of a descriptor's entries, or nil. Each level
// takes the exact value, else the first pattern, else the bare key, and never
// goes back.
func (d *domain) match(entries []Entry) *rule {
	var buffer [128]byte
	n := &d.root
	for _, e := range entries {
		joined := append(append(append(buffer[:0], e.Key...), '_'), e.Value...)
		next := n.children[string(joined)]
		for i := 0; next == nil && i < len(n.wildcards); i++ {
			if fits(joined, n.wildcards[i].pattern) {
				next = n.wildcards[i]
			}
		}
		if next == nil {
			next = n.children[e.Key]
		}
		if n = next; n == nil {
			return nil
		}
	}
	return n.rule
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
