// Package usage reports how much of their limits a caller has used.
package usage

import (
	"slices"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/store"
)

// Report is a caller's limits: those of the plan, of the rules that count by that
// caller, their key or a model, and of the account's parents.
type Report struct {
	message.Caller
	Limits    []answer.LimitStatus `json:"limits"`
	Slots     []SlotStatus         `json:"slots,omitempty"`
	BannedFor int64                `json:"banned_for,omitempty" doc:"The seconds left of the longest ban."`
	Suspended string               `json:"suspended,omitempty" doc:"The reason, if the account or a parent of it is suspended."`
}

// SlotStatus is one concurrency limit.
type SlotStatus struct {
	// Name is such as "pro/concurrent".
	Name string `json:"name"`
	// Model is set where a rule counts each model apart.
	Model string `json:"model,omitempty"`
	// Parent is the account whose limit it is, if that is not the caller's.
	Parent string `json:"parent,omitempty"`
	Limit  int    `json:"limit"`
	InUse  int    `json:"in_use"`
	Shadow bool   `json:"shadow,omitempty"`
}

// ForCaller takes out shadow and hidden limits, which are the operator's business.
func (r *Report) ForCaller() {
	r.Limits = slices.DeleteFunc(r.Limits, func(limit answer.LimitStatus) bool { return limit.Shadow || limit.Hidden })
	r.Slots = slices.DeleteFunc(r.Slots, func(slots SlotStatus) bool { return slots.Shadow })
}

// Add adds the state of a bill's counters to the report.
func (r *Report) Add(b *bill.Bill, standings []store.Standing) {
	r.Limits = append(r.Limits, answer.LimitStatuses(b, standings)...)
	for i, standing := range standings {
		r.BannedFor = max(r.BannedFor, answer.Seconds(standing.Ban))
		charge := &b.Charges[i]
		if charge.Terms.Concurrent == 0 {
			continue
		}
		r.Slots = append(r.Slots, SlotStatus{
			Name:   b.Items[i].Name + "/concurrent",
			Model:  charge.Label,
			Parent: b.Items[i].ParentAccount(),
			Limit:  charge.Terms.Concurrent,
			InUse:  standing.SlotsInUse,
			Shadow: charge.Terms.ShadowConcurrent,
		})
	}
}
