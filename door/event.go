package door

import (
	"context"
	"fmt"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
)

// Event is one decision, as the metrics, the top list, the decision log and traces
// see it. Both engines report it: the gate, and the one for descriptor files.
type Event struct {
	// Began is when the engine got the request.
	Began  time.Time
	Reason gate.Reason
	// Status is the HTTP status of an answer that plangate gives itself, or else 0.
	Status int
	// Rule and Limit name what refused. They label metrics, so they must come
	// from the configuration and not from the request.
	Rule, Limit string
	// Shadowed names the shadow limits that would have refused.
	Shadowed []string
	// Waited is the part of the time since Began in which the request waited for room under WaitedFor.
	Waited    time.Duration
	WaitedFor string
	// Detail is what the caller was told of a failure, and Err is its cause.
	Detail string
	Err    error

	// Caller, Policy and Request are set by the gate only.
	gate.Caller
	Policy  *plans.Policy
	Request *gate.Request

	// Domain is set by descriptor files only, and is one that a file has.
	Domain string
	// Descriptor says who was counted, and is shown in the caller's place. Values
	// that may be secrets must be digests. It is asked only for a refusal, or for a
	// decision that is logged or traced, and only during the Observer's call.
	Descriptor fmt.Stringer
}

// Observer hears of each decision. It must be quick, and must copy any text that it keeps.
type Observer func(context.Context, Event)

// EventOf describes a decision that a gate made under a policy.
func EventOf(policy *plans.Policy, r *gate.Request, d *gate.Decision) Event {
	return Event{
		Began:     d.Began,
		Reason:    d.Reason,
		Status:    d.Status,
		Rule:      d.Rule,
		Limit:     d.Limit,
		Shadowed:  d.Shadowed,
		Waited:    d.Waited,
		WaitedFor: d.WaitedFor,
		Detail:    d.Detail,
		Err:       d.Err,
		Caller:    d.Caller,
		Policy:    policy,
		Request:   r,
	}
}
