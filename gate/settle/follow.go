package settle

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// Ending is how a followed request came to its end.
type Ending uint8

// The endings.
const (
	// Completed is a response that passed to its end.
	Completed Ending = iota
	// Aborted is a request that the client, the API or the proxy cut short.
	Aborted
	// Abandoned is a request that goes on, but can no longer be read. It is
	// charged what had passed, and at least a reserve that the policy states.
	Abandoned
	// NotSent is a request that never reached the API. Its reserves are refunded.
	NotSent
)

// Follower sees an admitted request through to its end. It keeps the request's
// slots for as long as that runs, reads the response as it passes, and settles.
//
// Its methods are called in the order of the exchange, from one goroutine at a
// time. Only CountInput may be called from another. End must be called, once.
type Follower struct {
	settler *Settler
	ticket  *Ticket
	lease   *lease

	askedForUsage bool
	// mu guards the fields below, which the books' keeper reads while the request runs.
	mu       sync.Mutex
	response Response
	// body is nil unless the response's body is wanted, and of a kind that can be read.
	body *meter.Response
	// readsBody says that ReadBody must see the body. Of one that body cannot read, it takes the size.
	readsBody bool
	bodySize  int64
	input     meter.InputCounter
	// final is set by End, after which body cannot be read.
	final *outcome
}

// Follow starts to follow the request that has a ticket. Any replica can do so.
func (s *Settler) Follow(t *Ticket) *Follower {
	f := &Follower{settler: s, ticket: t}
	if t.Followed && !t.Uncounted {
		f.lease = startLease(s.storeOf(t), t)
	}
	if t.isCall() && s.Keeper != nil {
		s.Keeper.Follow(t.Entry.Call.ID, f.soFar)
	}
	return f
}

// Needs is what a follower must be shown, besides the end of the request.
type Needs struct {
	// EditRequest asks for a call to EditRequest, with the whole body.
	EditRequest bool
	// CountInput asks for a call to CountInput with each part of the request's body.
	CountInput bool
	// Headers asks for a call to ReadHeaders.
	Headers bool
	// PlainBody says that the API must be asked for a body that is whole and not
	// compressed: accept-encoding must be "identity", and range removed.
	PlainBody bool
}

// Needs says what the follower must be shown.
func (f *Follower) Needs() Needs {
	var needs Needs
	call := f.ticket.Quote
	for i := range f.ticket.Held {
		h := &f.ticket.Held[i]
		countsInput, _ := meter.CountedBy(h.sources(parsed.ResponseJSON))
		needs.EditRequest = needs.EditRequest || call != nil && call.OmitsUsage && h.chargesLLM() && h.Report.AskUsage
		needs.CountInput = needs.CountInput || call == nil && countsInput
		needs.Headers = needs.Headers || h.Report != nil
		needs.PlainBody = needs.PlainBody || ReadsResponseBody(h.Report)
	}
	return needs
}

// EditRequest returns the body that the API is to get. It asks for the stream's
// usage, whose event ReadBody then hides.
func (f *Follower) EditRequest(body []byte) []byte {
	edited, err := f.ticket.Quote.UsageEdit.Apply(body)
	if err != nil {
		// The gate could read this body, so something has changed it since.
		return body
	}
	f.askedForUsage = true
	return edited
}

// CountInput reads part of the request's body, in case the response has no usage.
func (f *Follower) CountInput(part []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.input.Add(part)
}

// ReadHeaders takes the response's status and headers. header returns the value
// for a name in lower case, or "".
func (f *Follower) ReadHeaders(status int, header func(name string) string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.response.Status = status
	var paths []string
	wantsBody := false
	for i := range f.ticket.Held {
		h := &f.ticket.Held[i]
		for _, name := range h.sources(parsed.ResponseHeader) {
			value := header(name)
			if value != "" {
				f.response.Amounts = append(f.response.Amounts, message.Attribute{Fact: parsed.ResponseHeader.Fact(name), Value: value})
			}
		}
		paths = append(paths, h.sources(parsed.ResponseJSON)...)
		wantsBody = wantsBody || ReadsResponseBody(h.Report)
	}
	if wantsBody && status != http.StatusSwitchingProtocols {
		f.body = meter.NewResponse(meter.ResponseOptions{
			ContentType:     header("content-type"),
			ContentEncoding: header("content-encoding"),
			Header:          header,
			Paths:           paths,
			HideUsage:       f.askedForUsage,
		})
		f.readsBody = f.body != nil || f.ticket.Quote != nil
	}
}

// SetStatus replaces the response's status, as the trailers of a gRPC call do.
func (f *Follower) SetStatus(status int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.response.Status = status
}

// ReadsBody reports, after ReadHeaders, whether ReadBody must see the response's body.
func (f *Follower) ReadsBody() bool { return f.readsBody }

// ChangesBody reports, after ReadHeaders, whether ReadBody may change the body's length.
func (f *Follower) ChangesBody() bool { return f.body != nil && f.body.ChangesBody() }

// ReadBody reads part of the response's body, and returns what the client is to
// get in its place. last says that no part follows.
func (f *Follower) ReadBody(part []byte, last bool) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bodySize += int64(len(part))
	if f.body == nil {
		return part
	}
	passed := f.body.Pass(part)
	if last && f.body.ChangesBody() {
		return append(slices.Clip(passed), f.body.Flush()...)
	}
	return passed
}

// End frees the request's slots and makes its final charges, as Settle does. If
// the store fails, End returns the error and the gate keeps trying.
func (f *Follower) End(ctx context.Context, ending Ending) error {
	f.lease.stop()
	_, err := f.settler.settle(ctx, f.ticket, f.finish(ending))
	return err
}

func (f *Follower) finish(ending Ending) *outcome {
	f.mu.Lock()
	defer f.mu.Unlock()
	var body meter.Reading
	if f.body != nil {
		body = f.body.End(ending == Completed)
	}
	f.final = f.outcome(ending, body)
	return f.final
}

// soFar is the call's entry if its follower died now.
func (f *Follower) soFar() books.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	o := f.final
	if o == nil {
		var body meter.Reading
		if f.body != nil {
			body = f.body.SoFar()
		}
		o = f.outcome(Abandoned, body)
	}
	costs, bases := o.costs(f.ticket)
	return o.entry(f.ticket, costs, bases)
}

// outcome needs mu to be held.
func (f *Follower) outcome(ending Ending, body meter.Reading) *outcome {
	o := &outcome{
		Response:      f.response,
		body:          body,
		followed:      true,
		bodySize:      f.bodySize,
		quote:         f.ticket.Quote,
		inputEstimate: f.input.Tokens(),
		abandoned:     ending == Abandoned,
		notSent:       ending == NotSent,
	}
	if o.quote != nil {
		o.inputEstimate = o.quote.InputEstimate
	}
	o.Aborted = ending != Completed
	if f.body != nil {
		o.Aborted = !body.Whole
	}
	o.Amounts = slices.Clip(o.Amounts)
	for path, value := range body.Values {
		o.Amounts = append(o.Amounts, message.Attribute{Fact: parsed.ResponseJSON.Fact(path), Value: value})
	}
	return o
}
