package answer

import (
	"context"
	"net/http"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/settle"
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

// NeedsBody is no decision yet: nothing is charged, and the sender must ask again
// with the body. Only a request with BodyOnRequest gets it.
const NeedsBody Reason = "needs_body"

// MustWait is no decision yet either: nothing is charged, and the request has a place
// in a line. Only a request with MayWait gets it.
const MustWait Reason = "must_wait"

// Waiter is a request that has a place in a line.
type Waiter interface {
	// Wait returns the decision, and must be called once. If ctx ends first, the
	// request leaves its line, and is refused by the limit that it waited for.
	Wait(ctx context.Context) *Decision
	// Longest is the most time that the request waits.
	Longest() time.Duration
}

// The reasons to refuse.
const (
	Limited         Reason = "limited"
	Banned          Reason = "banned"
	Blocked         Reason = "blocked"
	Forbidden       Reason = "forbidden"
	Suspended       Reason = "suspended"
	Unauthenticated Reason = "unauthenticated"
	BadRequest      Reason = "bad_request"
	Unavailable     Reason = "unavailable"
)

// Decision is the answer to a request.
type Decision struct {
	Reason Reason
	message.Caller
	// Headers go on the response, whether the API's or a refusal. See Header.Merge.
	Headers []message.Header
	// Ticket, if set, must be settled when the response has ended.
	Ticket string
	// CallID names the request's record in the books, if it gets one.
	CallID string
	// Followed says that Envoy's ext_proc filter settles the ticket.
	Followed bool
	// Follower takes the place of Ticket for an Inline request. It must be ended.
	Follower *settle.Follower
	// Waiter is set with MustWait. The decision that it gives has the time that the
	// request Waited, and the plan or rule that it WaitedFor last.
	Waiter    Waiter
	Waited    time.Duration
	WaitedFor string
	// Metered says that the response decides a charge.
	Metered bool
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
	items     []bill.Item
	standings []store.Standing
	// isGRPC says that a refusal is in gRPC's form.
	isGRPC bool
}

// Allowed reports whether the request may go on to the API.
func (d *Decision) Allowed() bool { return d.Reason == Admitted || d.Reason == Exempt }

// HTTPStatus is the status to send with a refusal. It is Status, but for gRPC and
// gRPC-Web, whose clients read their own status only from the headers of a 200.
func (d *Decision) HTTPStatus() int {
	if d.isGRPC {
		return http.StatusOK
	}
	return d.Status
}

// Needed is the room that a refused request needed under the limit that refused it. It is 0 after any other decision.
func (d *Decision) Needed() int64 {
	for i := range d.charges {
		for _, limit := range d.charges[i].Terms.Limits {
			if limit.Name == d.Limit {
				return d.charges[i].Need
			}
		}
	}
	return 0
}

// longestRetry is the longest wait that a client should sit out by itself. It
// leaves room for a limit per minute, whose wait can be just over one.
const longestRetry = 2 * time.Minute

// isWorthRetrying reports whether a short wait ends a refusal by a limit.
func (d *Decision) isWorthRetrying() bool {
	return d.RetryAfter > 0 && d.RetryAfter <= longestRetry && d.Status != http.StatusPaymentRequired
}

func (d *Decision) addHeader(name, value string) {
	d.Headers = append(d.Headers, message.Header{Name: name, Value: value})
}

func (d *Decision) setBody(contentType, body string) {
	d.Body = body
	d.addHeader("content-type", contentType)
	d.addHeader("x-content-type-options", "nosniff")
}
