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
	skipped  []*parsed.Rule
	gate     *gate.Gate
	requests *requestMaker
	// now is the log's clock, in microseconds since 1970. A key's lookup reads it on another goroutine.
	now atomic.Int64
	// running are the requests that hold something, in the order of their ends.
	running []running
	tally   tally
}

type running struct {
	end    time.Time
	ticket string
	status int
}

func newTrial(draft Draft, otherPlan string) *trial {
	t := &trial{name: draft.Name, policy: draft.Policy, tally: newTally(draft.Policy)}
	t.skipped = adaptToLogs(t.policy)
	t.requests = newRequestMaker(t.policy, otherPlan)
	counters := memstore.New(memstore.Options{
		// An eviction would give a caller a fresh allowance.
		MaxBytes: math.MaxInt,
		Clock:    func() time.Time { return time.UnixMicro(t.now.Load()) },
	})
	t.gate = gate.New(t.policy, counters, gate.Options{Keys: keys.Options{Source: t.requests.answer}})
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

// replay decides an entry at a time, after ending the requests that were over by then.
func (t *trial) replay(ctx context.Context, entry *accesslog.Entry, now time.Time) verdict {
	t.settleUntil(ctx, now)
	t.now.Store(now.UnixMicro())
	d := t.gate.Decide(ctx, t.requests.request(entry))
	if d.Ticket != "" {
		request := running{end: now.Add(entry.Duration), ticket: d.Ticket, status: entry.Status}
		place, _ := slices.BinarySearchFunc(t.running, request.end, func(r running, end time.Time) int { return r.end.Compare(end) })
		t.running = slices.Insert(t.running, place, request)
	}
	return t.tally.add(d, now)
}

func (t *trial) settleUntil(ctx context.Context, now time.Time) {
	for len(t.running) > 0 && !t.running[0].end.After(now) {
		request := t.running[0]
		t.running = t.running[1:]
		t.now.Store(request.end.UnixMicro())
		// The ticket is the gate's own, and a store in memory does not fail.
		_, _ = t.gate.Settle(ctx, request.ticket, gate.Response{Status: request.status, Aborted: request.status == 0})
	}
}

func (t *trial) result(seen *coverage, top int) Result {
	result := t.tally.result(top)
	result.Policy = t.name
	result.Unknowns = t.unknowns(seen)
	return result
}
