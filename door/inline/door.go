// Package inline has the steps of a door that sees a request from its headers to the
// end of its response, as ext_proc and the module do. Such a door decides on the
// headers, asks for the body only if a rule needs it, and then follows the request.
package inline

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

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
	buffers buffers

	deciding  atomic.Int64
	waiting   atomic.Int64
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
	d.gate.StopWaiting()
	// A request counts at its next step before it stops counting at one.
	for ctx.Err() == nil && (d.deciding.Load() > 0 || d.waiting.Load() > 0 || d.following.Load() > 0) {
		time.Sleep(5 * time.Millisecond)
	}
}

// Decide fills in an empty answer. It may wait for the store, and never panics.
func (d *Door) Decide(ctx context.Context, request *Request, answer *Answer) {
	inFlight := d.deciding.Add(1)
	defer d.deciding.Add(-1)
	defer d.survivePanic(func() { d.Fail(request, answer, "The rate limiter has failed.") })
	switch {
	case d.stopped.Load():
		d.Fail(request, answer, "The rate limiter has stopped.")
	case inFlight > int64(d.options.MaxInFlight):
		d.options.OnShed()
		d.Fail(request, answer, "The rate limiter is overloaded.")
	default:
		d.decide(ctx, request, answer)
	}
}

func (d *Door) decide(ctx context.Context, request *Request, answer *Answer) {
	request.complete()
	d.fillIn(ctx, request, d.gate.Decide(ctx, &request.Request), answer)
}

// Wait replaces an answer with the verdict Wait by the request's real one. The request
// leaves its line if ctx ends. Meanwhile it does not count against MaxInFlight.
func (d *Door) Wait(ctx context.Context, request *Request, answer *Answer) {
	defer d.waiting.Add(-1)
	defer d.survivePanic(func() { d.Fail(request, answer, "The rate limiter has failed.") })
	waiter := answer.Waiter
	answer.Reset()
	d.fillIn(ctx, request, waiter.Wait(ctx), answer)
}

func (d *Door) fillIn(ctx context.Context, request *Request, decision *gate.Decision, answer *Answer) {
	switch {
	case decision.Reason == gate.MustWait:
		d.waiting.Add(1)
		answer.Verdict = Wait
		answer.Waiter = decision.Waiter
	case decision.Reason == gate.NeedsBody:
		d.askForBody(ctx, request, decision.Caller, answer)
	case !decision.Allowed():
		answer.refuse(decision)
	default:
		if decision.Follower != nil {
			answer.Exchange = d.newExchange(decision.Follower)
		}
		answer.admit(decision, d.gate.Rewrite(&request.Request, decision.Caller))
		answer.prepareRequest()
		if answer.EditsBody() {
			answer.EditBody(request.Body)
		}
	}
}

func (d *Door) askForBody(ctx context.Context, request *Request, caller gate.Caller, answer *Answer) {
	if request.BufferLimit > 0 && request.StatedLength() > request.BufferLimit {
		const detail = "The proxy's config has no room for a body of this size. Generate it again with plangate envoy."
		answer.refuse(d.gate.Misconfigured(ctx, &request.Request, detail))
		return
	}
	policy := d.gate.Policy()
	room, found := d.buffers.reserve(ctx, roomFor(request, caller, policy))
	if !found {
		d.options.OnShed()
		d.Fail(request, answer, "Too many large requests are still being sent.")
		return
	}
	answer.Verdict = ReadBody
	answer.MaxBody = policy.MaxBody
	answer.Exchange = &Exchange{door: d, room: room}
}

// TakeUp fills in an empty answer for a request that another door has admitted with a
// ticket. The answer has only what following needs. The only error is gate.ErrBadTicket.
func (d *Door) TakeUp(ticket string, answer *Answer) error {
	follower, err := d.gate.Follow(ticket)
	if err != nil {
		return err
	}
	answer.Verdict = Admit
	answer.Exchange = d.newExchange(follower)
	answer.prepareRequest()
	return nil
}

// Fail replaces whatever an answer holds by a 503, in the policy's format.
func (d *Door) Fail(request *Request, answer *Answer, detail string) {
	if answer.Exchange != nil {
		answer.Exchange.End(gate.NotSent)
	}
	answer.Reset()
	answer.refuse(d.gate.TurnAway(&request.Request, detail))
}

// survivePanic must be deferred. A panic that left Go would end Envoy.
func (d *Door) survivePanic(repair func()) {
	cause := recover()
	if cause != nil {
		d.options.Log.Error("a request failed", zap.Error(panics.AsError(cause)))
		repair()
	}
}
