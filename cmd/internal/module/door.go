// Package module is the door for requests that Envoy shows plangate inside its own
// process. cmd/libplangate connects it to Envoy, and has all of the cgo.
package module

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/panics"
)

// Options configure a Door. All must be set.
type Options struct {
	// MaxInFlight is the most requests that are decided at once. OnShed hears of each that is turned away.
	MaxInFlight int
	OnShed      func()
	// Log gets failures, which can happen to every request.
	Log *zap.Logger
}

// Door decides and follows requests. It is safe for concurrent use.
type Door struct {
	gate    *gate.Gate
	options Options

	deciding  atomic.Int64
	following atomic.Int64
	stopped   atomic.Bool
}

// New returns a door to a gate.
func New(g *gate.Gate, options Options) *Door { return &Door{gate: g, options: options} }

// Following counts the requests that are being followed or settled.
func (d *Door) Following() int { return int(d.following.Load()) }

// Stop refuses all later requests. It waits until the earlier ones are settled, or ctx ends.
func (d *Door) Stop(ctx context.Context) {
	d.stopped.Store(true)
	// A request counts as followed before it stops counting as being decided.
	for ctx.Err() == nil && (d.deciding.Load() > 0 || d.following.Load() > 0) {
		time.Sleep(5 * time.Millisecond)
	}
}

// Decide fills in an empty answer. It may wait for the store, and never panics.
func (d *Door) Decide(request *Request, answer *Answer) {
	inFlight := d.deciding.Add(1)
	defer d.deciding.Add(-1)
	defer d.survivePanic(func() { answer.fail("The rate limiter has failed.") })
	switch {
	case d.stopped.Load():
		answer.fail("The rate limiter has stopped.")
	case inFlight > int64(d.options.MaxInFlight):
		d.options.OnShed()
		answer.fail("The rate limiter is overloaded.")
	default:
		d.decide(request, answer)
	}
}

func (d *Door) decide(request *Request, answer *Answer) {
	err := request.complete()
	if err != nil {
		d.options.Log.Error("cannot read a request's metadata; generate Envoy's config again", zap.Error(err))
		answer.fail("The rate limiter is misconfigured.")
		return
	}
	maxBody := d.gate.Policy().MaxBody
	if request.mayStillSendBody(maxBody) && d.gate.NeedsBody(&request.Request) {
		answer.Verdict = ReadBody
		answer.MaxBody = maxBody
		return
	}

	decision := d.gate.Decide(context.Background(), &request.Request)
	if !decision.Allowed() {
		answer.refuse(decision)
		return
	}
	answer.admit(decision, d.gate.Rewrite(&request.Request, decision.Caller))
	if decision.Ticket != "" {
		d.follow(decision.Ticket, request, answer)
	}
}

func (d *Door) follow(ticket string, request *Request, answer *Answer) {
	follower, err := d.gate.Follow(ticket)
	if err != nil {
		d.options.Log.Error("cannot follow a request", zap.Error(err))
		answer.fail("The rate limiter has failed.")
		return
	}
	d.following.Add(1)
	answer.Exchange = &Exchange{door: d, follower: follower}
	answer.Exchange.prepareRequest(request.Body, answer)
}

// survivePanic must be deferred. A panic that left Go would end Envoy.
func (d *Door) survivePanic(repair func()) {
	cause := recover()
	if cause != nil {
		d.options.Log.Error("a request failed", zap.Error(panics.AsError(cause)))
		repair()
	}
}

// unavailable is a refusal that the door makes without the gate.
func unavailable(detail string) *gate.Decision {
	return &gate.Decision{
		Reason: gate.Unavailable,
		Status: http.StatusServiceUnavailable,
		// Without this, Envoy would end a gRPC call with the status OK.
		Headers: []gate.Header{{Name: "grpc-status", Value: strconv.Itoa(int(codes.Unavailable))}},
		Body:    detail + "\n",
	}
}
