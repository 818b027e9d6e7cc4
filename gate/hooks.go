package gate

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// applyHooks lets the program's own functions change a charge under a rule, or
// under the plan for "". It reports whether to go on.
func (e *evaluation) applyHooks(rule string, charge *store.Charge) bool {
	options, d := &e.gate.options, &e.decision
	if options.Bucket != nil {
		if bucket := options.Bucket(e.ctx, e.request, d.Caller, rule); bucket != "" {
			charge.Record = store.Key{Name: e.recordName("v:", digest([]byte("own "+bucket)), rule)}
			// Several callers may share it, so its refusals are no offences.
			charge.Own = false
		}
	}
	if options.Limits == nil {
		return true
	}
	limits := options.Limits(e.ctx, e.request, d.Caller, rule)
	if limits == nil {
		return true
	}
	limits = slices.Clone(limits)
	shadow := rule != "" && e.policy.Rule(rule).Shadow
	for i := range limits {
		limits[i].Shadow = limits[i].Shadow || shadow
	}
	if err := checkLimits(limits); err != nil {
		d.Err = fmt.Errorf("gate.Options.Limits: %w", err)
		e.refuse(Unavailable, http.StatusServiceUnavailable, "The limits of this request are not valid.")
		return false
	}
	terms := *charge.Terms
	terms.Limits, charge.Terms = limits, &terms
	for i := range terms.Limits {
		if limit := &terms.Limits[i]; limit.Name == "" {
			limit.Name = plans.FormatRate(limit)
		}
	}
	return true
}

func checkLimits(limits []store.Limit) error {
	if len(limits) > store.MaxLimits {
		return fmt.Errorf("more than %d limits", store.MaxLimits)
	}
	for i, limit := range limits {
		if err := limit.Validate(); err != nil {
			return err
		}
		if slices.ContainsFunc(limits[:i], func(other store.Limit) bool { return other.ID() == limit.ID() }) {
			return errors.New("two limits have the same period and window")
		}
	}
	return nil
}
