package gate

import (
	"net/netip"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// Reason is why a request was admitted or refused.
type Reason string

// The reasons to admit.
const (
	Admitted Reason = "admitted"
	Exempt   Reason = "exempt"
)

// Answered is a request for usage_path, which plangate answers in the API's place.
const Answered Reason = "answered"

// The reasons to refuse.
const (
	Limited         Reason = "limited"
	Banned          Reason = "banned"
	Blocked         Reason = "blocked"
	Unauthenticated Reason = "unauthenticated"
	BadRequest      Reason = "bad_request"
	Unavailable     Reason = "unavailable"
)

// The request headers that tell the API who is calling.
const (
	PlanHeader    = plans.OwnHeaderPrefix + "plan"
	AccountHeader = plans.OwnHeaderPrefix + "account"
	KeyIDHeader   = plans.OwnHeaderPrefix + "key-id"
)

// Caller is who made a request. Account and KeyID are empty without a known key.
type Caller struct {
	Address netip.Addr `json:"address,omitzero"`
	Plan    string     `json:"plan,omitempty"`
	Account string     `json:"account,omitempty"`
	KeyID   string     `json:"key_id,omitempty"`
}

// Headers returns what the API is told. Those with no value are not sent.
func (c *Caller) Headers() [3]Header {
	return [3]Header{{PlanHeader, c.Plan}, {AccountHeader, c.Account}, {KeyIDHeader, c.KeyID}}
}

// sets reports whether Headers gives a header a value.
func (c *Caller) sets(name string) bool {
	for _, h := range c.Headers() {
		if h.Name == name {
			return h.Value != ""
		}
	}
	return false
}

// Decision is the answer to a request.
type Decision struct {
	Reason Reason
	Caller
	// Headers go on the response, whether the API's or a refusal.
	Headers []Header
	// Ticket, if set, must be settled when the response has ended.
	Ticket string
	// Followed says that Envoy's ext_proc filter settles the ticket.
	Followed bool
	// ReadsBody says that settling needs the response's JSON.
	ReadsBody bool
	// Tightest is the limit that the headers show.
	Tightest Gauge
	// Shadowed names the shadow limits that would have refused.
	Shadowed []string

	// Status, Detail and Body are those of a refusal.
	Status       int
	Detail, Body string
	// Rule and Limit name what refused. Rule is empty for a plan's limit.
	Rule, Limit string
	// RetryAfter is 0 where waiting does not help.
	RetryAfter time.Duration
	// Err is a failure to log, such as the cause of an Unavailable. The caller is not shown it.
	Err error
	// Degraded says that the store failed, and on_store_error decided.
	Degraded bool
	// Began is when the gate got the request.
	Began time.Time

	charges   []store.Charge
	standings []store.Standing
	held      held
}

// Allowed reports whether the request may go on to the API.
func (d *Decision) Allowed() bool { return d.Reason == Admitted || d.Reason == Exempt }

// LimitStatus is one limit as a decision left it.
type LimitStatus struct {
	Name      string `json:"name"`
	Rate      string `json:"rate"`
	Window    string `json:"window"`
	Shadow    bool   `json:"shadow,omitempty"`
	Limit     int64  `json:"limit"`
	Used      int64  `json:"used"`
	Remaining int64  `json:"remaining"`
	// Reset is the seconds until more remains.
	Reset int64 `json:"reset"`
}

// Limits lists each limit that applied.
func (d *Decision) Limits() []LimitStatus { return limitStatuses(d.charges, d.standings) }

func limitStatuses(charges []store.Charge, standings []store.Standing) []LimitStatus {
	statuses := []LimitStatus{}
	for i, standing := range standings {
		for j, usage := range standing.Limits {
			limit := &charges[i].Terms.Limits[j]
			gauge := Gauge{Limit: limit, Usage: usage}
			statuses = append(statuses, LimitStatus{
				Name:      limit.Name,
				Rate:      plans.FormatRate(limit),
				Window:    limit.Window.String(),
				Shadow:    limit.Shadow,
				Limit:     limit.Capacity(),
				Used:      usage.Used,
				Remaining: gauge.Remaining(),
				Reset:     gauge.ResetSeconds(),
			})
		}
	}
	return statuses
}

// Gauge is one limit and its state. The zero value stands for no limit.
type Gauge struct {
	Limit *store.Limit
	Usage store.Usage
	// Penalty is what is left of a ban or backoff, during which nothing remains.
	Penalty time.Duration
}

// Remaining is what the caller may still spend now. It is never negative.
func (g Gauge) Remaining() int64 {
	if g.Penalty > 0 {
		return 0
	}
	return g.Usage.Remaining(g.Limit)
}

// ResetSeconds is the time until more remains, rounded up.
func (g Gauge) ResetSeconds() int64 { return seconds(g.reset()) }

func (g Gauge) reset() time.Duration {
	if g.Penalty > 0 && g.Limit != nil && g.Usage.Remaining(g.Limit) > 0 {
		return g.Penalty
	}
	return max(g.Penalty, g.Usage.Reset)
}

// seconds rounds up, so that a caller who waits that long is not early.
func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
