package admin

import (
	"net/http"
	"strings"

	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// Descriptor names one counter of the descriptor config, as Envoy would send it.
// It travels in a body and never in a URL, since a value may be an API key.
type Descriptor struct {
	Domain  string              `json:"domain"`
	Entries []descriptors.Entry `json:"entries"`
	Limit   *LimitOverride      `json:"limit,omitempty" doc:"The override that Envoy sends with the descriptor, if any. It may have a counter of its own."`
}

// LimitOverride is the limit that Envoy sends with a descriptor.
type LimitOverride struct {
	RequestsPerUnit uint32 `json:"requests_per_unit"`
	Unit            string `json:"unit" doc:"second, minute, hour, day, week, month or year."`
	UnitMultiplier  uint32 `json:"unit_multiplier,omitempty" doc:"1 unless given."`
}

func (d Descriptor) selector() (descriptors.Selector, error) {
	selector := descriptors.Selector{Domain: d.Domain, Entries: d.Entries}
	if d.Limit == nil {
		return selector, nil
	}
	unit, isKnown := descriptors.Units[strings.ToUpper(d.Limit.Unit)]
	if !isKnown {
		return selector, invalid.Errorf("unit: expected second, minute, hour, day, week, month or year")
	}
	selector.Override = descriptors.Override{Count: d.Limit.RequestsPerUnit, Unit: unit, Multiplier: max(d.Limit.UnitMultiplier, 1)}
	return selector, nil
}

func (a *API) descriptorUsage(r *http.Request, d Descriptor) (descriptors.CounterView, error) {
	selector, err := d.selector()
	if err != nil {
		return descriptors.CounterView{}, err
	}
	return a.descriptors.Usage(r.Context(), selector)
}

// descriptorUse is a counter in the audit trail. Descriptor shows no value that may be a secret.
type descriptorUse struct {
	Descriptor string `json:"descriptor"`
	// Used has an amount for each of the counter's limits.
	Used []int64 `json:"used"`
}

func (a *API) resetDescriptor(r *http.Request, d Descriptor) (Done, error) {
	selector, err := d.selector()
	if err != nil {
		return Done{}, err
	}
	counter, err := a.descriptors.Usage(r.Context(), selector)
	if err != nil {
		return Done{}, err
	}
	err = a.descriptors.Reset(r.Context(), selector)
	if err != nil {
		return Done{}, err
	}

	before := descriptorUse{Descriptor: counter.Descriptor}
	for _, limit := range counter.Limits {
		before.Used = append(before.Used, limit.Used)
	}
	after := descriptorUse{Descriptor: counter.Descriptor, Used: make([]int64, len(counter.Limits))}
	a.record(r, audit.Entry{Action: "reset descriptor", Old: audit.Value(before), New: audit.Value(after)})
	return Done{OK: true}, nil
}
