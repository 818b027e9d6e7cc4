package descriptors

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// ErrNoCounter is wrapped by the error for a descriptor that nothing counts.
var ErrNoCounter = errors.New("there is no such counter")

// Selector names one descriptor's counter, as Envoy would send it.
type Selector struct {
	Domain  string
	Entries []Entry
	// Override is needed where Envoy sends one, as that may have a counter of its own.
	Override Override
}

// CounterView is what is used of one descriptor's limits.
type CounterView struct {
	// Descriptor is as the most refused callers and the decision log show it.
	Descriptor string `json:"descriptor"`
	// Rule is the path of the rule that matched.
	Rule   string      `json:"rule"`
	Limits []UsageView `json:"limits"`
}

// UsageView is what is used of one limit.
type UsageView struct {
	view.Limit
	// Used can be past the count, after reported usage.
	Used      int64 `json:"used"`
	Remaining int64 `json:"remaining"`
	// ResetSeconds is the time until the window ends or, if it slides, until more remains.
	ResetSeconds int64 `json:"reset_seconds"`
}

// Usage reads one descriptor's counter. It changes nothing, and counts in no metric.
func (l *Limiter) Usage(ctx context.Context, selector Selector) (CounterView, error) {
	d, charge, err := l.locate(selector)
	if err != nil {
		return CounterView{}, err
	}
	outcome, err := store.Peek{charge}.Send(ctx, l.store)
	if err != nil {
		return CounterView{}, err
	}
	counter := CounterView{Descriptor: d.shown(selector.Domain), Rule: d.ruleName()}
	for i, limit := range charge.Terms.Limits {
		usage := outcome.Standings[0].Limits[i]
		counter.Limits = append(counter.Limits, UsageView{
			Limit:        viewLimit(limit),
			Used:         usage.Used,
			Remaining:    max(limit.Capacity()-usage.Used, 0),
			ResetSeconds: int64(math.Ceil(resetOf(&limit, usage, outcome.Now).Seconds())),
		})
	}
	return counter, nil
}

// Reset empties one descriptor's counter, and leaves the others in its record alone.
func (l *Limiter) Reset(ctx context.Context, selector Selector) error {
	_, charge, err := l.locate(selector)
	if err != nil {
		return err
	}
	charge.Cost = store.MaxCount
	return store.Refund{Charges: []store.Charge{charge}}.Send(ctx, l.store)
}

// locate returns the selected descriptor, and a charge of nothing to its counter.
func (l *Limiter) locate(selector Selector) (*Descriptor, store.Charge, error) {
	r := &Request{Domain: selector.Domain, Descriptors: []Descriptor{{Entries: selector.Entries, Override: selector.Override}}}
	err := r.validate()
	if err != nil {
		return nil, store.Charge{}, err
	}
	config := l.Config()
	if !config.Has(r.Domain) {
		return nil, store.Charge{}, fmt.Errorf("%w: the descriptor config has no domain %.64q", ErrNoCounter, r.Domain)
	}
	in := config.domains[r.Domain]
	l.findLimits(r, config, in)
	d := &r.Descriptors[0]
	if d.Status.Unlimited {
		return nil, store.Charge{}, fmt.Errorf("%w: the descriptor is unlimited", ErrNoCounter)
	}
	if d.limits == nil {
		return nil, store.Charge{}, fmt.Errorf("%w: no rule matches these entries in this order", ErrNoCounter)
	}
	r.assignCounters(l.options.Namespace, in)
	return d, store.Charge{Record: r.counters[0].record, Terms: &d.limits.terms}, nil
}
