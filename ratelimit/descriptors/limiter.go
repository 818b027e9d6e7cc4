package descriptors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/store"
)

var (
	// ErrInvalid is wrapped by the error for a request that cannot be answered as sent.
	ErrInvalid = errors.New("invalid request")
	// ErrNoConfig answers every request until the first SetConfig.
	ErrNoConfig = errors.New("no descriptor config has arrived yet")
)

// Options configure a Limiter.
type Options struct {
	// Namespace starts the name of every record.
	Namespace string
	// Shadow admits every request, and changes no status.
	Shadow bool
	// Quota puts every descriptor in quota_mode.
	Quota bool
	// Overdraft takes a descriptor's own hits for reported usage in every call, so
	// they are charged even if the call is refused.
	Overdraft bool
	// SpareOthers narrows Overdraft to the descriptors that had no room.
	SpareOthers bool
	// Metrics must be set.
	Metrics *Metrics
	// Observe, if set, hears of each valid request.
	Observe door.Observer
	// Log gets events of single requests, so it should sample.
	Log *zap.Logger
}

// Limiter decides requests by a Config. It is safe for concurrent use.
type Limiter struct {
	store     store.Store
	options   Options
	config    atomic.Pointer[Config]
	overrides overrideCache
	joiner    joiner
}

// New returns a limiter that has no config yet. The store stays the caller's to close.
func New(counters store.Store, options Options) *Limiter {
	return &Limiter{store: counters, options: options}
}

// SetConfig replaces all domains at once. It resets no counter.
func (l *Limiter) SetConfig(config *Config) { l.config.Store(config) }

// Config returns the config in force, or nil if none has been set.
func (l *Limiter) Config() *Config { return l.config.Load() }

// Metrics returns those of the limiter's options.
func (l *Limiter) Metrics() *Metrics { return l.options.Metrics }

// Decide charges all of a request's descriptors or none, sets their statuses, and
// reports whether the request may pass. An unknown domain limits nothing.
func (l *Limiter) Decide(ctx context.Context, r *Request) (allowed bool, err error) {
	err = r.validate()
	if err != nil {
		return false, err
	}
	event := door.Event{Began: time.Now()}
	allowed, err = l.decide(ctx, r, &event)
	if err != nil {
		event.Reason = gate.Unavailable
		event.Detail = "The descriptors could not be counted."
		event.Err = err
	}
	if l.options.Observe != nil {
		l.options.Observe(ctx, event)
	}
	return allowed, err
}

func (l *Limiter) decide(ctx context.Context, r *Request, event *door.Event) (allowed bool, err error) {
	config := l.Config()
	if config == nil {
		return false, ErrNoConfig
	}
	in := config.domains[r.Domain]
	if in == nil {
		l.options.Metrics.countUnknownDomain(r.Domain)
		l.options.Log.Warn("the descriptor config lacks this domain, so the request passes",
			zap.String("domain", fmt.Sprintf("%.64s", r.Domain)))
		event.Reason = gate.Admitted
		return true, nil
	}
	event.Domain = in.name

	l.findLimits(r, config, in)
	withinLimits, err := l.spend(ctx, r, in)
	if err != nil {
		return false, err
	}
	l.describe(event, r, withinLimits)
	if !withinLimits && l.options.Shadow {
		l.options.Metrics.shadowedCalls.Add(1)
	}
	return withinLimits || l.options.Shadow, nil
}

// spend charges the limits that were found, and reports whether the request is within them.
func (l *Limiter) spend(ctx context.Context, r *Request, in *domain) (bool, error) {
	r.assignCounters(l.options.Namespace, in)
	if len(r.counters) == 0 {
		return true, nil
	}
	// Envoy may stop waiting for a call that reports usage, which must count all the same.
	if slices.ContainsFunc(r.counters, func(c counter) bool { return c.hasOwnHits }) {
		ctx = context.WithoutCancel(ctx)
	}

	refunds := listRefunds(r.counters)
	if len(refunds) > 0 {
		err := store.Refund{Charges: refunds}.Send(ctx, l.store)
		if err != nil {
			return false, err
		}
	}
	outcome, err := l.store.Decide(ctx, store.Txn{Charges: l.listCharges(r.counters)})
	if err != nil {
		return false, err
	}
	readOutcome(r.counters, &outcome)
	err = l.chargeReports(ctx, r, in, outcome.Now)
	if err != nil {
		return false, err
	}
	l.setStatuses(r, outcome.Now)
	if outcome.Verdict != store.Admitted && !l.options.Shadow {
		return false, nil
	}
	l.flagFirstCalls(ctx, r, in, outcome.Now)
	return outcome.Verdict == store.Admitted, nil
}
