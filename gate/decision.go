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

// Decision is the answer to a request.
type Decision struct {
	Reason Reason
	Caller
	// Headers go on the response, whether the API's or a refusal.
	Headers []Header
	// Ticket, if set, must be settled when the response has ended.
	Ticket string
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
	// sources are the amounts that settling reads.
	sources []plans.Fact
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
func (d *Decision) Limits() []LimitStatus {
	statuses := []LimitStatus{}
	for i, standing := range d.standings {
		for j, usage := range standing.Limits {
			limit := &d.charges[i].Terms.Limits[j]
			g := Gauge{limit, usage}
			statuses = append(statuses, LimitStatus{
				Name: limit.Name, Rate: plans.FormatRate(limit), Window: limit.Window.String(), Shadow: limit.Shadow,
				Limit: limit.Capacity(), Used: usage.Used, Remaining: g.Remaining(), Reset: g.ResetSeconds(),
			})
		}
	}
	return statuses
}

// Gauge is one limit and its state. The zero value stands for no limit.
type Gauge struct {
	Limit *store.Limit
	Usage store.Usage
}

// Remaining is never negative.
func (g Gauge) Remaining() int64 { return max(g.Limit.Capacity()-g.Usage.Used, 0) }

// ResetSeconds is the time until more remains, rounded up.
func (g Gauge) ResetSeconds() int64 { return seconds(g.Usage.Reset) }

// seconds rounds up, so that a caller who waits that long is not early.
func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
