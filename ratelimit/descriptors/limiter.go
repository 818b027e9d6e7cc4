package descriptors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/store"
)

// MaxDescriptors is the most descriptors in one request.
const MaxDescriptors = store.MaxCharges

// ErrInvalid is wrapped by the error for a request that cannot be answered as sent.
var ErrInvalid = errors.New("invalid request")

// Options configure a Limiter.
type Options struct {
	// Namespace starts the name of every record.
	Namespace func() string
	// Shadow admits every request, and changes no status.
	Shadow bool
	// Quota puts every descriptor in quota_mode.
	Quota bool
	// Overdraft charges a descriptor's own hits even if they overrun its limit,
	// unless that is exceeded already, whether or not a check came before them.
	Overdraft bool
	// NearRatio is the share of a limit past which metrics count hits as near it.
	NearRatio float32
	// Log gets events of single requests, so it should sample.
	Log *zap.Logger
}

// Limiter decides requests by a Config. It is safe for concurrent use, and is a
// prometheus.Collector of the series that count hits.
type Limiter struct {
	store   store.Store
	options Options
	config  atomic.Pointer[Config]
	// overrides keeps recent limits, since stores tell terms apart by pointer.
	overrides [251]atomic.Pointer[limits]
	joiner    joiner
	hitMetrics
}

// New returns a limiter that knows no domain yet. The store stays the caller's to close.
func New(counters store.Store, options Options) *Limiter {
	l := &Limiter{store: counters, options: options, hitMetrics: hitMetrics{series: map[labels]*series{}}}
	l.SetConfig(new(Config))
	return l
}

// SetConfig replaces the files at once, and resets no counter.
func (l *Limiter) SetConfig(config *Config) {
	for _, d := range config.domains {
		for _, r := range d.rules {
			r.series = l.find(labelsOf(d.name, r.entries()), false)
		}
	}
	l.config.Store(config)
}

// Config returns the files in force.
func (l *Limiter) Config() *Config { return l.config.Load() }

// Decide charges all of a request's descriptors or none, sets their statuses, and
// reports whether the request may pass. An unknown domain limits nothing.
func (l *Limiter) Decide(ctx context.Context, r *Request) (allowed bool, err error) {
	switch {
	case r.Domain == "":
		return false, fmt.Errorf("%w: the domain is empty", ErrInvalid)
	case len(r.Descriptors) == 0 || len(r.Descriptors) > MaxDescriptors:
		return false, fmt.Errorf("%w: it must have from 1 to %d descriptors", ErrInvalid, MaxDescriptors)
	}
	d := l.Config().domains[r.Domain]
	if d == nil {
		l.unknownDomains.Add(1)
		l.options.Log.Warn("no descriptor file has this domain, so the request passes", zap.String("domain", fmt.Sprintf("%.64s", r.Domain)))
		return true, nil
	}
	r.namer.start(l.options.Namespace(), d)
	l.findLimits(r, d)
	charges, refunds := l.listCharges(r)
	if len(charges) == 0 {
		return true, nil
	}
	if len(refunds) > 0 {
		if _, err := l.store.Settle(ctx, store.Txn{Charges: refunds, Refund: true}); err != nil {
			return false, err
		}
	}
	outcome, err := l.store.Decide(ctx, store.Txn{Charges: charges})
	if err == nil {
		err = l.chargeReports(ctx, r, &outcome)
	}
	if err != nil {
		return false, err
	}
	return l.answer(r, outcome) || l.options.Shadow, nil
}

// findLimits gives each descriptor its rule, and the limits that nothing replaces.
func (l *Limiter) findLimits(r *Request, in *domain) {
	r.replaced = r.replaced[:0]
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		d.rule, d.owner, d.limits, d.Status = in.match(d.Entries), nil, nil, Status{Quota: l.options.Quota}
		if d.Override.Period > 0 {
			d.limits = l.override(d)
		} else if d.rule != nil {
			d.owner, d.limits, r.replaced = d.rule, d.rule.limits, append(r.replaced, d.rule.replaces...)
			d.Status = Status{Unlimited: d.limits == nil, Quota: d.Status.Quota || d.rule.quota, Metadata: d.rule.metadata}
		}
	}
	if len(r.replaced) == 0 {
		return
	}
	isReplaced := func(limit store.Limit) bool { return slices.Contains(r.replaced, limit.Name) }
	for i := range r.Descriptors {
		d := &r.Descriptors[i]
		if d.limits == nil || !slices.ContainsFunc(d.limits.terms.Limits, isReplaced) {
			continue
		}
		if kept := slices.DeleteFunc(slices.Clone(d.limits.terms.Limits), isReplaced); len(kept) > 0 {
			d.limits = newLimits(kept...)
		} else {
			d.limits, d.Status = nil, Status{Quota: l.options.Quota}
		}
	}
}

// override counts on the rule's counter where it changes no more than the count.
func (l *Limiter) override(d *Descriptor) *limits {
	limit := store.Limit{Count: int64(d.Override.Count), Period: d.Override.Period, Window: store.Calendar, Aligned: true}
	if r := d.rule; r != nil && r.limits != nil && len(r.limits.terms.Limits) == 1 && (!r.quota || l.options.Quota) && !r.sharesThreshold() {
		own := r.limits.terms.Limits[0]
		if own.Aligned && !own.Shadow && own.Period == limit.Period {
			limit.Salt, d.owner = own.Salt, r
		}
	}
	place := &l.overrides[(uint64(limit.Count)+uint64(limit.Period/time.Second)<<32+uint64(limit.Salt))%uint64(len(l.overrides))]
	cached := place.Load()
	if cached == nil || cached.terms.Limits[0] != limit {
		cached = newLimits(limit)
		place.Store(cached)
	}
	return cached
}
