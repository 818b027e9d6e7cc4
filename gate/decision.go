package gate

import (
	"net/http"
	"net/netip"
	"time"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Reason is why a request was admitted or refused.
type Reason string

// The reasons to admit.
const (
	Admitted Reason = "admitted"
	Exempt   Reason = "exempt"
)

// Answered is a request that plangate answers in the API's place: one for
// usage_path, or a CORS preflight.
const Answered Reason = "answered"

// The reasons to refuse.
const (
	Limited         Reason = "limited"
	Banned          Reason = "banned"
	Blocked         Reason = "blocked"
	Suspended       Reason = "suspended"
	Unauthenticated Reason = "unauthenticated"
	BadRequest      Reason = "bad_request"
	Unavailable     Reason = "unavailable"
)

// The request headers that tell the API who is calling.
const (
	PlanHeader    = parsed.OwnHeaderPrefix + "plan"
	AccountHeader = parsed.OwnHeaderPrefix + "account"
	KeyIDHeader   = parsed.OwnHeaderPrefix + "key-id"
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
	// Headers go on the response, whether the API's or a refusal. See Header.Merge.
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
	items     []item
	standings []store.Standing
}

// Allowed reports whether the request may go on to the API.
func (d *Decision) Allowed() bool { return d.Reason == Admitted || d.Reason == Exempt }

// longestRetry is the longest wait that a client should sit out by itself. It
// leaves room for a limit per minute, whose wait can be just over one.
const longestRetry = 2 * time.Minute

// isWorthRetrying reports whether a short wait ends a refusal by a limit.
func (d *Decision) isWorthRetrying() bool {
	return d.RetryAfter > 0 && d.RetryAfter <= longestRetry && d.Status != http.StatusPaymentRequired
}

func (d *Decision) addHeader(name, value string) { d.Headers = append(d.Headers, Header{name, value}) }

func (d *Decision) setBody(contentType, body string) {
	d.Body = body
	d.addHeader("content-type", contentType)
	d.addHeader("x-content-type-options", "nosniff")
}
