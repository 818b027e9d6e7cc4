package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plangate/plangate/gate/wait"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/store"
)

// waiter is a request that may have to wait for room. It stands in one line at a
// time, so that it never keeps others from room which it cannot use itself.
type waiter struct {
	assessment
	gate  *Gate
	since time.Time
	// place is nil until the request waits. charge is then the one in whose line it is.
	place  *wait.Place[*waiter]
	charge int
	calls  chan wait.Call
	// passed has the charges in whose lines it has had its turn, and found room.
	passed []int
	// refused is why it is not admitted so far.
	refused receipt
}

// spendInTurn is the spend stage of a request that may meet lines.
func (g *Gate) spendInTurn(ctx context.Context, a *assessment) *Decision {
	w := &waiter{assessment: *a, gate: g, since: g.waiting.clock()}
	d := w.ask(ctx, 0)
	if d == nil && w.Longest() > slotGrace {
		return &Decision{Reason: MustWait, Caller: a.caller.Caller, Waiter: w}
	}
	if d == nil {
		d = w.await(ctx)
	}
	a.ticket = w.ticket
	return d
}

// Longest implements answer.Waiter.
func (w *waiter) Longest() (longest time.Duration) {
	for i := range w.bill.Charges {
		_, forSlot := w.patience(i)
		longest = max(longest, forSlot)
	}
	return longest
}

// Wait implements answer.Waiter.
func (w *waiter) Wait(ctx context.Context) *Decision { return w.finish(ctx, w.await(ctx)) }

func (w *waiter) await(ctx context.Context) *Decision {
	// After a panic too, a place must not block its line.
	defer w.gate.waiting.hall.Leave(w.place)
	for {
		select {
		case <-ctx.Done():
			return answerOutcome(&w.assessment, &w.refused)
		case call := <-w.calls:
			d := w.ask(ctx, call)
			if d != nil {
				return d
			}
		}
	}
}

// finish completes the decision on a request that was told to wait.
func (w *waiter) finish(ctx context.Context, d *Decision) *Decision {
	d.Waited = w.gate.waiting.clock().Sub(w.since)
	d.WaitedFor = w.bill.Items[w.charge].Name
	return w.gate.deliver(ctx, &w.assessment, time.Now().Add(-d.Waited), d)
}

// ask asks the store: on arrival, where call is 0, and at each call. It returns nil
// if the request waits on.
func (w *waiter) ask(ctx context.Context, call wait.Call) *Decision {
	if call == wait.Closing {
		return w.turnAway()
	}
	if call == wait.YourTurn || call == wait.LastTurn {
		refused := w.checkAgain(ctx)
		if refused != nil {
			return answerRefusal(&w.assessment, refused)
		}
	}
	// Behind others, a request only looks whether waiting is all that it lacks.
	behind, isBehind := w.lineAhead(call)
	spent, refused := w.gate.spend(ctx, &w.assessment, isBehind)
	if refused != nil {
		return answerRefusal(&w.assessment, refused)
	}
	if isBehind && len(spent.Standings) == 0 {
		// The store fails, and on_store_error lets all pass. A look is not billed, so this must be no look.
		return w.gate.spendNow(ctx, &w.assessment)
	}
	if spent.Verdict == store.Admitted && !isBehind {
		w.countInLines(&spent)
		return w.gate.concludeSpent(ctx, &w.assessment, &spent)
	}
	w.refused = spent
	if spent.Verdict == store.Admitted {
		w.giveWay(behind, 0)
	}
	if call == wait.YourTurn {
		w.notePassed(spent.Standings)
	}

	now := w.gate.waiting.clock()
	lacking, canWait := w.lackIn(w.refused.Outcome, now.Sub(w.since))
	if !canWait || call == wait.LastTurn || call == wait.RanOut {
		return w.refuse(ctx, isBehind)
	}
	if spent.Verdict == store.Admitted {
		lacking = lack{charge: behind, patience: lacking.patience, mayBeSooner: true}
	}
	err := w.lineUp(lacking, now)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wait.ErrClosed) && lacking.patience > slotGrace:
		return w.turnAway()
	}
	return w.refuse(ctx, isBehind)
}

// lineAhead finds a charge whose room others have waited for before this request.
func (w *waiter) lineAhead(call wait.Call) (charge int, found bool) {
	if call == wait.RanOut {
		return w.charge, true
	}
	for i := range w.bill.Charges {
		hasTurn := call != 0 && i == w.charge || slices.Contains(w.passed, i)
		if !hasTurn && w.bill.Items[i].Wait > 0 && w.gate.waiting.hall.HasLine(w.bill.Charges[i].Record.Name) {
			return i, true
		}
	}
	return 0, false
}

// giveWay makes the request's refusal say that a charge's room is that of others, who need so much.
func (w *waiter) giveWay(charge int, needs int64) {
	promiseAway(&w.refused.Outcome, &w.bill.Charges[charge], &w.refused.Standings[charge], needs)
}

// notePassed lets the request keep its turn in each line where that has found room.
func (w *waiter) notePassed(standings []store.Standing) {
	if !slices.Contains(w.passed, w.charge) {
		w.passed = append(w.passed, w.charge)
	}
	w.passed = slices.DeleteFunc(w.passed, func(charge int) bool {
		_, lacks := w.lackOf(charge, &standings[charge])
		return lacks
	})
}

// lineUp gives the request a place in the line of what it lacks. Its errors are those of package wait.
func (w *waiter) lineUp(lacking lack, now time.Time) error {
	hall := w.gate.waiting.hall
	if w.place != nil && lacking.charge == w.charge {
		return hall.Stay(w.place, now, lacking.roomIn, lacking.mayBeSooner)
	}
	w.charge = lacking.charge
	charge := &w.bill.Charges[w.charge]
	ask := wait.Ask{Claim: w.claim(w.charge), Need: charge.Need, Until: w.since.Add(lacking.patience)}
	if w.place != nil {
		return hall.Move(w.place, ask)
	}

	w.gate.waiting.start()
	w.calls = make(chan wait.Call, 1)
	ask.MostAhead = roomWithin(charge, &w.refused.Standings[w.charge], lacking.patience) - charge.Need
	place, ahead, err := hall.Enter(w, ask, w.request.HeldBytes(), w.since)
	w.place = place
	if errors.Is(err, wait.ErrTooLate) {
		w.giveWay(w.charge, ahead)
	}
	return err
}

// checkAgain refuses a caller whose key has ended, or who was blocked or suspended, while the request waited.
func (w *waiter) checkAgain(ctx context.Context) *refusal {
	// A direct call states its caller, and has no key to look at.
	if w.caller.Account == "" || !w.request.HasAllHeaders {
		return nil
	}
	now := assessment{policy: w.gate.current.Load(), request: w.request}
	var refused *refusal
	now.caller, refused = identify(ctx, now.policy, w.request, w.caller.Address, noBudget)
	switch {
	case refused != nil:
		return refused
	case now.caller.Account == "":
		return unauthenticated(now.policy, now.caller.keyProblem)
	}
	return checkAccount(now.policy, &now.caller)
}

func (w *waiter) claim(charge int) wait.Claim {
	caller := w.caller.Account
	if caller == "" && w.caller.Address.IsValid() {
		caller = clientaddr.Network(w.caller.Address, w.policy.Identity.IPv6Prefix)
	}
	name := w.bill.Items[charge].Name
	return wait.Claim{Line: w.bill.Charges[charge].Record.Name, Name: name, Caller: caller, Weight: w.caller.plan.Share()}
}

// countInLines tells each line that an admitted request has taken of its room.
func (w *waiter) countInLines(spent *receipt) {
	for i := range spent.Standings {
		charge := &w.bill.Charges[i]
		if w.bill.Items[i].Wait == 0 && (w.place == nil || i != w.charge) {
			continue
		}
		turn := &wait.Turn{Claim: w.claim(i)}
		cost := float64(cmp.Or(charge.Cost, charge.Need))
		if charge.Terms.Concurrent > 0 {
			// What a request costs a pool of slots is the time for which it holds one.
			turn.Began = w.gate.waiting.clock().UnixMilli()
			cost = 1
		}
		turn.Expected = w.gate.waiting.hall.Serve(turn.Claim, cost, !charge.Holds(), roomAfter(charge, &spent.Standings[i]))
		if charge.Holds() {
			spent.ticket.SetTurn(turn)
		}
	}
}

// refuse ends a request that will not get its room. A lack of room that can be
// waited for is no offence; any other refusal counts as it would have without lines.
func (w *waiter) refuse(ctx context.Context, hasOnlyLooked bool) *Decision {
	lacksOtherRoom := false
	for i := range w.refused.Standings {
		_, lacks := w.lackOf(i, &w.refused.Standings[i])
		lacksOtherRoom = lacksOtherRoom || lacks && w.bill.Items[i].Wait == 0
	}
	switch {
	case !lacksOtherRoom:
		return answerOutcome(&w.assessment, &w.refused)
	case hasOnlyLooked && w.place == nil:
		return w.gate.spendNow(ctx, &w.assessment)
	}
	return w.gate.concludeSpent(ctx, &w.assessment, &w.refused)
}

// turnAway gives a 503, which the vendors' SDKs send again, to another replica.
func (w *waiter) turnAway() *Decision {
	refused := unavailable("The rate limiter is stopping. Send the request again.", nil)
	refused.RetryAfter = time.Second
	return answerRefusal(&w.assessment, refused)
}
