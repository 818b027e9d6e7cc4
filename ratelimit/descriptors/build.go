package descriptors

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/plangate/plangate/store"
)

// maxDepth bounds nesting, and so ends a YAML alias that holds itself.
const maxDepth = 32

// The faults that files and xDS resources can both have.
var (
	errNoKey          = errors.New("a descriptor needs a key")
	errTooDeep        = fmt.Errorf("descriptors nest at most %d deep", maxDepth)
	errNoUnit         = errors.New("a rate_limit needs a unit, or unlimited: true")
	errUnlimitedUnit  = errors.New("an unlimited rate_limit has no unit, and no other beside it")
	errReplacesItself = errors.New("a rate_limit cannot replace itself")
	errReplacesNoName = errors.New("each item of replaces needs a name")
)

// ReadOptions say how files or xDS resources are read.
type ReadOptions struct {
	// Merge lets several files or resources have one domain.
	Merge    bool
	Calendar Calendar
}

// builder puts a Config together from files or xDS resources.
type builder struct {
	config *Config
	merge  bool
	// origins has the first file or resource of each domain.
	origins map[string]string
}

func newBuilder(options ReadOptions) builder {
	config := &Config{domains: map[string]*domain{}, calendar: options.Calendar}
	return builder{config: config, merge: options.Merge, origins: map[string]string{}}
}

// openDomain returns the domain to which a file or resource adds its descriptors.
// With an error it returns one that is no part of the config, so that reading can go on.
func (b *builder) openDomain(name, origin string) (*domain, error) {
	d := b.config.domains[name]
	if d != nil && !b.merge {
		return new(domain), fmt.Errorf("the domain %q is also in %s; to join them, add --descriptors-merge", name, b.origins[name])
	}
	if d == nil {
		d = &domain{name: name, digest: digestKeys(name, nil)}
		b.config.domains[name] = d
		b.origins[name] = origin
	}
	return d, nil
}

func (n *node) addChild(child *node) error {
	joined := child.joined()
	if n.children[joined] != nil {
		return errors.New("an earlier descriptor at this level has the same key and value")
	}
	if n.children == nil {
		n.children = map[string]*node{}
	}
	n.children[joined] = child
	if strings.Contains(joined, "*") {
		child.pattern = bytes.Split([]byte(joined), []byte("*"))
		n.wildcards = append(n.wildcards, child)
	} else if child.shareThreshold {
		return errors.New("share_threshold needs a value with * in it")
	}
	return nil
}

// addRule gives a rule to the last node of a path. Without limits it is unlimited.
func (d *domain) addRule(r *rule, path []*node, list []store.Limit) {
	r.path = path
	r.keysDigest = digestKeys(d.name, r.entries())
	r.class = store.Pinned
	r.valuesInMetric = r.detailedMetric
	for _, n := range path {
		if n.countsEachValue() {
			r.class = store.ByAnyone
			r.valuesInMetric = r.valuesInMetric || n.valueToMetric
		}
	}
	if len(list) > 0 {
		d.saltLimits(r, list)
		r.limits = newLimits(list...)
	}
	path[len(path)-1].rule = r
	d.rules = append(d.rules, r)
}

// saltLimits ties the limits' counters to the rule's keys, so that rules with other
// keys can keep theirs in the same record.
func (d *domain) saltLimits(r *rule, list []store.Limit) {
	if d.limitOwners == nil {
		d.limitOwners = map[uint32]string{}
	}
	for i := range list {
		list[i].Salt = saltOf(r.keysDigest)
		id := list[i].ID()
		owner, taken := d.limitOwners[id]
		if !taken {
			d.limitOwners[id] = r.keysDigest
		} else if owner != r.keysDigest {
			r.ownRecord = true
		}
	}
}
