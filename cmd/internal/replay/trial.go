package replay

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// trial is one policy's replay: the real gate, on a store whose clock is the log's.
type trial struct {
	name   string
	policy *plans.Policy
	// skipped are the rules that need a request's body.
	skipped []*parsed.Rule
	// skippedAllows says that some allow was left out, in whole or in part.
	skippedAllows bool
	gate          *gate.Gate
	requests      *requestMaker
	// now is the log's clock, in microseconds since 1970. A key's lookup reads it on another goroutine.
	now atomic.Int64
	// running are the requests that hold something, in the order of their ends.
	running []running
	// waiting are those that wait for room. nextTurn is when one may next have a turn, or zero.
	waiting  map[gate.Waiter]undecided
	nextTurn time.Time
	tally    tally
}

type running struct {
	end    time.Time
	ticket string
	status int
}

// undecided is what is kept of a logged request until it is decided.
type undecided struct {
	duration time.Duration
	status   int
	// tell hears the verdict. It may be nil.
	tell func(verdict)
}

func newTrial(draft Draft, otherPlan string) *trial {
	t := &trial{name: draft.Name, policy: draft.Policy, tally: newTally(draft.Policy), waiting: map[gate.Waiter]undecided{}}
	t.skipped = adaptToLogs(t.policy)
	t.skippedAllows = trimAllows(t.policy)
	t.requests = newRequestMaker(t.policy, otherPlan)
	counters := memstore.New(memstore.Options{
		// An eviction would give a caller a fresh allowance.
		MaxBytes: math.MaxInt,
		Clock:    t.clock,
	})
	t.gate = gate.New(t.policy, counters, gate.Options{Keys: keys.Options{Source: t.requests.answer}, Clock: t.clock})
	return t
}

// adaptToLogs removes from a policy what a log cannot feed, or what would run on
// the real clock. It returns the rules that it removed.
func adaptToLogs(policy *plans.Policy) (removed []*parsed.Rule) {
	var kept []*parsed.Rule
	for _, rule := range policy.Rules {
		if rule.ReadsBody() {
			removed = append(removed, rule)
		} else {
			kept = append(kept, rule)
		}
	}
	policy.Rules = kept
	policy.JWT = nil
	policy.Notify = nil
	policy.KeepUsage = 0
	policy.Lookup = parsed.Lookup{Cache: store.Day, UnknownCache: store.Day, Budget: new(store.Terms)}

	// A followed request keeps its slot for as long as it runs.
	holdForever := func(plan *parsed.Plan) {
		plan.Terms.Lease = store.MaxPeriod
		for _, terms := range plan.RuleTerms {
			terms.Lease = store.MaxPeriod
		}
	}
	for _, plan := range policy.Plans {
		holdForever(plan)
	}
	for _, rule := range policy.Rules {
		rule.Terms.Lease = store.MaxPeriod
	}
	for i := range policy.Keys {
		holdForever(policy.Keys[i].Plan)
		policy.Keys[i].Expires = time.Time{}
	}
	return removed
}

// trimAllows removes the allows of keys, and the models and origins of plans. A log seldom
// tells those, and every request would be refused. It reports whether it removed any.
func trimAllows(policy *plans.Policy) (removed bool) {
	for _, plan := range policy.Plans {
		if plan.Allow != nil && len(plan.Allow.Models)+len(plan.Allow.Origins) > 0 {
			plan.Allow = parsed.NewAccess(parsed.OfPlan,
				parsed.AllowLists{Paths: plan.Allow.Paths, Methods: plan.Allow.Methods, Addresses: plan.Allow.Addresses})
			removed = true
		}
	}
	for _, key := range policy.Keys {
		if key.Own != nil && key.Own.Allow != "" {
			key.Own.Allow = ""
			removed = true
		}
	}
	return removed
}

func (t *trial) clock() time.Time { return time.UnixMicro(t.now.Load()) }

// replay asks about an entry at a time, after all that was due by then. tell may be nil.
func (t *trial) replay(ctx context.Context, entry *accesslog.Entry, now time.Time, tell func(verdict)) {
	for t.step(ctx, now) {
	}
	t.now.Store(now.UnixMicro())
	d := t.gate.Decide(ctx, t.requests.request(entry))
	t.tally.addRequest(d, now)
	request := undecided{duration: entry.Duration, status: entry.Status, tell: tell}
	if d.Reason == gate.MustWait {
		t.waiting[d.Waiter] = request
	} else {
		t.record(request, d, now)
	}
	t.serveWaiters(ctx)
}

// finish runs the clock on until nobody waits.
func (t *trial) finish(ctx context.Context) {
	for len(t.waiting) > 0 && t.step(ctx, t.nextTurn) {
	}
}

// step goes to the next end of a request, or the next turn of a waiter. It reports false if there is none by a time.
func (t *trial) step(ctx context.Context, until time.Time) bool {
	hasTurn := !t.nextTurn.IsZero() && !t.nextTurn.After(until)
	if hasTurn {
		until = t.nextTurn
	}
	switch {
	case len(t.running) > 0 && !t.running[0].end.After(until):
		request := t.running[0]
		t.running = t.running[1:]
		t.now.Store(request.end.UnixMicro())
		// The ticket is the gate's own, and a store in memory does not fail.
		_, _ = t.gate.Settle(ctx, request.ticket, gate.Response{Status: request.status, Aborted: request.status == 0})
	case hasTurn:
		t.now.Store(t.nextTurn.UnixMicro())
	default:
		return false
	}
	t.serveWaiters(ctx)
	return true
}

func (t *trial) serveWaiters(ctx context.Context) {
	if !t.policy.Waits {
		return
	}
	t.nextTurn = t.gate.ServeWaiters(ctx, func(waiter gate.Waiter, d *gate.Decision) {
		t.record(t.waiting[waiter], d, t.clock().UTC())
		delete(t.waiting, waiter)
	})
}

// record counts a decision, and starts an admitted request.
func (t *trial) record(request undecided, d *gate.Decision, now time.Time) {
	if d.Ticket != "" {
		started := running{end: now.Add(request.duration), ticket: d.Ticket, status: request.status}
		place, _ := slices.BinarySearchFunc(t.running, started.end, func(r running, end time.Time) int { return r.end.Compare(end) })
		t.running = slices.Insert(t.running, place, started)
	}
	decided := t.tally.addDecision(d, now)
	if request.tell != nil {
		request.tell(decided)
	}
}

func (t *trial) result(seen *coverage, top int) Result {
	result := t.tally.result(top)
	result.Policy = t.name
	result.Unknowns = t.unknowns(seen)
	return result
}
