package module

import (
	"context"
	"strconv"

	"go.uber.org/zap"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
)

// Exchange shows a follower an admitted request and its response.
//
// One of Envoy's workers calls its methods, so none waits for the store, and none
// panics. They keep none of the bytes that they are given.
type Exchange struct {
	door *Door
	// follower is nil once the request is being settled.
	follower *gate.Follower
	needs    gate.Needs
	// status is the response's HTTP status, once that has come.
	status int
}

// prepareRequest adds the changes that the follower needs in the request.
func (e *Exchange) prepareRequest(body []byte, answer *Answer) {
	e.needs = e.follower.Needs()
	if e.needs.PlainBody {
		answer.SetOnRequest = append(answer.SetOnRequest, gate.Header{Name: "accept-encoding", Value: "identity"})
		answer.RemoveFromRequest = append(answer.RemoveFromRequest, "range")
	}
	if e.needs.EditRequest {
		answer.Body = string(e.follower.EditRequest(body))
		length := gate.Header{Name: "content-length", Value: strconv.Itoa(len(answer.Body))}
		answer.SetOnRequest = append(answer.SetOnRequest, length)
	}
}

// ReadsRequestBody reports whether RequestBody must be called.
func (e *Exchange) ReadsRequestBody() bool { return e.follower != nil && e.needs.CountInput }

// RequestBody takes the next part of the request's body.
func (e *Exchange) RequestBody(part []byte) {
	defer e.door.survivePanic(e.abandon)
	e.follower.CountInput(part)
}

// ResponseHeaders takes a function that returns a header's value, or "". It reports
// whether the body's length may change. isLast says that nothing follows.
func (e *Exchange) ResponseHeaders(header func(name string) string, isLast bool) (changesLength bool) {
	if e.follower == nil {
		return false
	}
	defer e.door.survivePanic(e.abandon)
	if e.needs.Headers {
		e.status, _ = strconv.Atoi(header(":status")) // 0 stands for none.
		e.follower.ReadHeaders(door.ChargedStatus(e.status, header("grpc-status")), header)
	}
	if isLast {
		e.end(gate.Completed)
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
		e.end(gate.Completed)
	}
	return passed
}

// ResponseTrailers ends a response. It returns the end of the body, if that was kept back.
func (e *Exchange) ResponseTrailers(trailer func(name string) string) (rest []byte) {
	if e.follower == nil {
		return nil
	}
	e.follower.SetStatus(door.ChargedStatus(e.status, trailer("grpc-status")))
	return e.ResponseBody(nil, true)
}

// Close settles a request whose response has not ended. wasSent says that the
// request had been let go on to the API.
func (e *Exchange) Close(wasSent bool) {
	if wasSent {
		e.end(gate.Aborted)
	} else {
		e.end(gate.NotSent)
	}
}

func (e *Exchange) abandon() { e.end(gate.Abandoned) }

// end settles in the background. Only its first call counts.
func (e *Exchange) end(ending gate.Ending) {
	if e.follower != nil {
		go e.door.settle(e.follower, ending)
		e.follower = nil
	}
}

func (d *Door) settle(follower *gate.Follower, ending gate.Ending) {
	defer d.following.Add(-1)
	// After a panic the request keeps its reserves, and its slots until their leases end.
	defer d.survivePanic(func() {})
	err := follower.End(context.Background(), ending)
	if err != nil {
		d.options.Log.Warn("cannot settle a request now, and will try again", zap.Error(err))
	}
}
