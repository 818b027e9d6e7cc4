package descriptors

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

// findLimits gives each descriptor its rule, and the limits that apply to it.
func (l *Limiter) findLimits(r *Request, config *Config, in *domain) {
	r.replaced = r.replaced[:0]
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		d.rule = in.match(d.Entries)
		d.countedUnder = nil
		d.limits = nil
		d.shadowed = false
		d.Status = Status{}
		if d.Override.Period() > 0 {
			l.applyOverride(d, config.calendar)
		} else if d.rule != nil {
			l.applyRule(d)
			r.replaced = append(r.replaced, d.rule.replaces...)
		}
	}
	if len(r.replaced) > 0 {
		r.dropReplacedLimits()
	}
}

func (l *Limiter) applyRule(d *Descriptor) {
	d.countedUnder = d.rule
	d.limits = d.rule.limits
	d.Status.Unlimited = d.limits == nil
	d.Status.Quota = d.limits != nil && (d.rule.quota || l.options.Quota)
	d.Status.Metadata = d.rule.metadata
}

// applyOverride uses the rule's counter where the override changes only the count.
func (l *Limiter) applyOverride(d *Descriptor, calendar Calendar) {
	count := int64(d.Override.Count)
	limit := alignedLimit(count, d.Override.Period())
	if d.Override.Multiplier == 1 {
		limit = calendar.limit(count, d.Override.Unit)
	}
	if l.countsAlike(d.rule, limit) {
		limit.Salt = d.rule.limits.terms.Limits[0].Salt
		d.countedUnder = d.rule
	}
	d.limits = l.overrides.limitsOf(limit)
	d.Status.Quota = l.options.Quota
}

// countsAlike reports whether a rule, which may be nil, has one limit that counts
// as an override does.
func (l *Limiter) countsAlike(r *rule, override store.Limit) bool {
	if r == nil || r.limits == nil || len(r.limits.terms.Limits) != 1 || r.sharesThreshold() {
		return false
	}
	if r.quota && !l.options.Quota {
		return false
	}
	own := r.limits.terms.Limits[0]
	own.Name = override.Name
	own.Count = override.Count
	own.Salt = override.Salt
	return own == override
}

// dropReplacedLimits takes away the limits that some rule of the request replaces.
func (r *Request) dropReplacedLimits() {
	isReplaced := func(limit store.Limit) bool { return slices.Contains(r.replaced, limit.Name) }
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits == nil || !slices.ContainsFunc(d.limits.terms.Limits, isReplaced) {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(d.limits.terms.Limits), isReplaced)
		if len(kept) > 0 {
			d.limits = newLimits(kept...)
		} else {
			d.limits = nil
			d.Status = Status{}
		}
	}
}

// overrideCache keeps the limits of recent overrides, so that a store need not
// encode them again for each request. Its memory is fixed: a limit replaces
// whichever other one hashed to its place.
type overrideCache [251]atomic.Pointer[limits]

func (c *overrideCache) limitsOf(limit store.Limit) *limits {
	hash := uint64(limit.Period/time.Second)<<32 + uint64(limit.Count) + uint64(limit.Salt)
	place := &c[hash%uint64(len(c))]
	cached := place.Load()
	if cached == nil || cached.terms.Limits[0] != limit {
		cached = newLimits(limit)
		place.Store(cached)
	}
	return cached
}
