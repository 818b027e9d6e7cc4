package descriptors

import (
	"errors"
	"fmt"
	"slices"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"

	"github.com/plangate/plangate/store"
)

// FromResources reads xDS resources, each of which means what the same file would.
// Its error names the first fault by the keys above it; values may be secrets.
func FromResources(resources []*rlsconf.RateLimitConfig, options ReadOptions) (*Config, error) {
	b := newBuilder(options)
	for _, resource := range resources {
		origin := fmt.Sprintf("the resource %q", resource.GetName())
		err := b.addResource(resource, origin)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
	}
	return b.config, nil
}

func (b *builder) addResource(resource *rlsconf.RateLimitConfig, origin string) error {
	if resource.GetDomain() == "" {
		return errors.New("it needs a domain")
	}
	d, err := b.openDomain(resource.GetDomain(), origin)
	if err != nil {
		return err
	}
	return b.addDescriptors(d, &d.root, nil, resource.GetDescriptors())
}

// addDescriptors adds children to a parent, to which the path leads.
func (b *builder) addDescriptors(d *domain, parent *node, path []*node, list []*rlsconf.RateLimitDescriptor) error {
	for i, descriptor := range list {
		err := b.addDescriptor(d, parent, path, descriptor)
		if err != nil {
			return fmt.Errorf("descriptor %d (key %q): %w", i+1, descriptor.GetKey(), err)
		}
	}
	return nil
}

func (b *builder) addDescriptor(d *domain, parent *node, path []*node, descriptor *rlsconf.RateLimitDescriptor) error {
	if len(path) == maxDepth {
		return errTooDeep
	}
	if descriptor.GetKey() == "" {
		return errNoKey
	}
	n := &node{Entry: Entry{Key: descriptor.GetKey(), Value: descriptor.GetValue()}}
	err := parent.addChild(n)
	if err != nil {
		return err
	}
	path = append(slices.Clip(path), n)
	if descriptor.GetRateLimit() != nil {
		err := b.addPolicy(d, path, descriptor)
		if err != nil {
			return err
		}
	}
	return b.addDescriptors(d, n, path, descriptor.GetDescriptors())
}

// addPolicy adds a descriptor's rate_limit as a rule.
func (b *builder) addPolicy(d *domain, path []*node, descriptor *rlsconf.RateLimitDescriptor) error {
	policy := descriptor.GetRateLimit()
	r := &rule{
		shadow:         descriptor.GetShadowMode(),
		quota:          descriptor.GetQuotaMode(),
		detailedMetric: descriptor.GetDetailedMetric(),
		metadata:       descriptor.GetMetadata(),
	}
	for _, replaced := range policy.GetReplaces() {
		switch replaced.GetName() {
		case "":
			return errReplacesNoName
		case policy.GetName():
			return errReplacesItself
		}
		r.replaces = append(r.replaces, replaced.GetName())
	}

	unit, hasUnit := Units[policy.GetUnit().String()]
	switch {
	case policy.GetUnlimited() && hasUnit:
		return errUnlimitedUnit
	case policy.GetUnlimited():
		d.addRule(r, path, nil)
		return nil
	case !hasUnit:
		return errNoUnit
	}
	limit := b.config.calendar.limit(int64(policy.GetRequestsPerUnit()), unit)
	limit.Name = policy.GetName()
	limit.Shadow = r.shadow
	d.addRule(r, path, []store.Limit{limit})
	return nil
}
