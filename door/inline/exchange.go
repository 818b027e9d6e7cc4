package inline

import (
	"context"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/bypass"
)

// timeouts are the details of the answers that Envoy gives when it stops waiting for the API.
var timeouts = []string{
	"response_timeout", "upstream_per_try_timeout", "upstream_per_try_idle_timeout", "stream_idle_timeout",
	"max_duration_timeout", "upstream_max_stream_duration_reached",
}

// Exchange is what a request holds between two steps: room for its body, or else its
// follower, to which it shows the request and the response. End must be called.
//
// Envoy waits for its methods, so none waits for the store, and none panics. They
// keep none of the bytes that they are given.
type Exchange struct {
	door *Door
	room room
	// follower is nil once the request is being settled.
	follower *gate.Follower
	needs    gate.Needs
	// status is the response's HTTP status, once that has come.
	status int
}

func (d *Door) newExchange(follower *gate.Follower) *Exchange {
	d.following.Add(1)
	return &Exchange{door: d, follower: follower, needs: follower.Needs()}
}

// HasEnded reports whether the exchange needs to be shown nothing more.
func (e *Exchange) HasEnded() bool { return e.follower == nil }

// ReadsRequestBody reports whether RequestBody must be called.
func (e *Exchange) ReadsRequestBody() bool { return e.follower != nil && e.needs.CountInput }

// RequestBody takes the next part of the request's body.
func (e *Exchange) RequestBody(part []byte) {
	defer e.door.survivePanic(e.abandon)
	e.follower.CountInput(part)
}

// ReadsResponseHeaders reports whether the charge depends on the response.
func (e *Exchange) ReadsResponseHeaders() bool { return e.follower != nil && e.needs.Headers }

// ResponseHead is the start of a response.
type ResponseHead struct {
	// Header returns a header's first value, or "".
	Header func(name string) string
	// Details is Envoy's response.code_details, which says who answered and why.
	Details string
	// IsLast says that nothing follows.
	IsLast bool
}

// ResponseHeaders reports whether the body's length may change.
func (e *Exchange) ResponseHeaders(head ResponseHead) (changesLength bool) {
	if e.follower == nil {
		return false
	}
	defer e.door.survivePanic(e.abandon)
	if e.needs.PlainBody && slices.Contains(timeouts, head.Details) {
		// The answer is Envoy's own. The API has not failed, and was working until now.
		e.End(gate.Aborted)
		return false
	}
	if e.needs.Headers {
		e.status, _ = strconv.Atoi(head.Header(":status")) // 0 stands for none.
		e.follower.ReadHeaders(door.ChargedStatus(e.status, head.Header("grpc-status")), head.Header)
	}
	if head.IsLast {
		e.End(gate.Completed)
		return false
	}
	return e.follower.ChangesBody()
}

// ReadsResponseBody reports whether ResponseBody needs the parts. If not, they may be nil.
func (e *Exchange) ReadsResponseBody() bool { return e.follower != nil && e.follower.ReadsBody() }

// ResponseBody takes the next part of the response's body, and returns what the
// client is to get in its place.
func (e *Exchange) ResponseBody(part []byte, isLast bool) (passed []byte) {
	// This stands after a panic.
	passed = part
	if e.follower == nil {
		return passed
	}
	defer e.door.survivePanic(e.abandon)
	passed = e.follower.ReadBody(part, isLast)
	if isLast {
		e.End(gate.Completed)
	}
	return passed
}

// ResponseTrailers ends a response. It returns the end of the body, if that was kept back.
func (e *Exchange) ResponseTrailers(trailer func(name string) string) (rest []byte) {
	if e.follower == nil {
		return nil
	}
	if e.status != 0 {
		e.follower.SetStatus(door.ChargedStatus(e.status, trailer("grpc-status")))
	}
	return e.ResponseBody(nil, true)
}

func (e *Exchange) abandon() { e.End(gate.Abandoned) }

// End gives up the room, or settles in the background. Only its first call counts.
func (e *Exchange) End(ending gate.Ending) {
	e.door.buffers.release(e.room)
	e.room = room{}
	if e.follower != nil {
		go e.door.settle(e.follower, ending)
		e.follower = nil
	}
}

func (d *Door) settle(follower *gate.Follower, ending gate.Ending) {
	bypass.GrowStack()
	defer d.following.Add(-1)
	// After a panic the request keeps its reserves, and its slots until their leases end.
	defer d.survivePanic(func() {})
	err := follower.End(context.Background(), ending)
	if err != nil {
		d.options.Log.Warn("cannot settle a request now, and will try again", zap.Error(err))
	}
}
