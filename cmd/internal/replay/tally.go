package replay

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans"
)

// tally adds up one policy's decisions.
type tally struct {
	ipv6Bits          int
	admitted, refused int64
	waits             Waits
	callers           map[callerID]*caller
	causes            map[string]*CauseResult
}

// callerID has an account, or else the first address of a client's network.
type callerID struct {
	account string
	address netip.Addr
}

type caller struct {
	name, plan string
	requests   int64
	peaks      peaks
	refusals   Refusals
	waits      Waits
	// causes counts refusals by cause, and is nil before the first. Shadow limits are among them.
	causes map[string]int64
}

// verdict is how one request was decided.
type verdict struct {
	caller  string
	refused bool
}

func newTally(policy *plans.Policy) tally {
	return tally{ipv6Bits: policy.Identity.IPv6Prefix, callers: map[callerID]*caller{}, causes: map[string]*CauseResult{}}
}

// addRequest counts a request when it comes, by its first answer.
func (t *tally) addRequest(d *gate.Decision, now time.Time) {
	c := t.callerOf(d)
	c.requests++
	c.plan = cmp.Or(d.Plan, c.plan)
	c.peaks.add(now)
}

func (t *tally) addDecision(d *gate.Decision, now time.Time) verdict {
	c := t.callerOf(d)
	if d.WaitedFor != "" {
		c.waits.add(d.Waited)
		t.waits.add(d.Waited)
	}
	for _, limit := range d.Shadowed {
		t.addCause(c, limit, now).Shadow = true
	}
	if d.Allowed() || d.Reason == gate.Answered {
		t.admitted++
		return verdict{caller: c.name}
	}
	t.refused++
	c.refusals.add(now)
	t.addCause(c, cmp.Or(d.Limit, string(d.Reason)), now)
	return verdict{caller: c.name, refused: true}
}

func (t *tally) callerOf(d *gate.Decision) *caller {
	id := callerID{account: d.Account}
	if d.Account == "" {
		network, _ := d.Address.Prefix(t.ipv6Bits)
		id.address = d.Address
		if d.Address.Is6() {
			id.address = network.Addr()
		}
	}
	c := t.callers[id]
	if c == nil {
		c = &caller{name: cmp.Or(d.Account, clientaddr.Network(d.Address, t.ipv6Bits))}
		t.callers[id] = c
	}
	return c
}

func (t *tally) addCause(c *caller, name string, now time.Time) *CauseResult {
	cause := t.causes[name]
	if cause == nil {
		cause = &CauseResult{Cause: name}
		t.causes[name] = cause
	}
	cause.add(now)
	if c.causes == nil {
		c.causes = map[string]int64{}
	}
	if c.causes[name] == 0 {
		cause.Callers++
	}
	c.causes[name]++
	return cause
}

func (r *Refusals) add(now time.Time) {
	if r.Refused == 0 {
		r.First = now
	}
	r.Refused++
	r.Last = now
}

func (w *Waits) add(waited time.Duration) {
	w.Requests++
	w.Mean += (waited.Seconds() - w.Mean) / float64(w.Requests)
	w.Longest = max(w.Longest, waited.Seconds())
}

// longestWaits lists the callers who waited for the longest time in all.
func (t *tally) longestWaits(top int) []CallerWaits {
	var all []CallerWaits
	for _, c := range t.callers {
		if c.waits.Requests > 0 {
			all = append(all, CallerWaits{c.name, c.waits})
		}
	}
	total := func(c CallerWaits) float64 { return c.Mean * float64(c.Requests) }
	slices.SortFunc(all, func(a, b CallerWaits) int {
		return cmp.Or(cmp.Compare(total(b), total(a)), strings.Compare(a.Caller, b.Caller))
	})
	return all[:min(top, len(all))]
}

func (t *tally) result(top int) Result {
	result := Result{
		Admitted:     t.admitted,
		Refused:      t.refused,
		Callers:      len(t.callers),
		Waits:        t.waits,
		LongestWaits: t.longestWaits(top),
		Causes:       []CauseResult{},
		MostRefused:  []CallerResult{},
		Peaks:        peakRates(maps.Values(t.callers)),
	}
	for _, cause := range t.causes {
		result.Causes = append(result.Causes, *cause)
	}
	slices.SortFunc(result.Causes, func(a, b CauseResult) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), strings.Compare(a.Cause, b.Cause))
	})

	for _, c := range t.callers {
		if c.refusals.Refused == 0 {
			continue
		}
		maps.DeleteFunc(c.causes, func(name string, _ int64) bool { return t.causes[name].Shadow })
		refused := CallerResult{Caller: c.name, Plan: c.plan, Requests: c.requests, Refusals: c.refusals, Causes: c.causes}
		result.MostRefused = append(result.MostRefused, refused)
	}
	slices.SortFunc(result.MostRefused, func(a, b CallerResult) int {
		return cmp.Or(cmp.Compare(b.Refused, a.Refused), strings.Compare(a.Caller, b.Caller))
	})
	result.RefusedCallers = len(result.MostRefused)
	result.MostRefused = result.MostRefused[:min(top, result.RefusedCallers)]
	return result
}

// differences adds up the requests on which two policies disagree. The zero value has none.
type differences struct {
	byCaller map[string]Change
}

// verdictPair gathers the two policies' verdicts on one request. Either may come late, after a wait.
type verdictPair struct {
	changes      *differences
	first, other *verdict
}

func (p *verdictPair) setFirst(v verdict) {
	p.first = &v
	p.compare()
}

func (p *verdictPair) setOther(v verdict) {
	p.other = &v
	p.compare()
}

func (p *verdictPair) compare() {
	if p.first != nil && p.other != nil {
		p.changes.add(*p.first, *p.other)
	}
}

func (d *differences) add(first, other verdict) {
	if first.refused == other.refused {
		return
	}
	if d.byCaller == nil {
		d.byCaller = map[string]Change{}
	}
	change := d.byCaller[other.caller]
	if other.refused {
		change.NewlyRefused++
	} else {
		change.NewlyAdmitted++
	}
	d.byCaller[other.caller] = change
}

func (d *differences) summary(top int) Difference {
	summary := Difference{Callers: []CallerChange{}}
	for name, change := range d.byCaller {
		summary.NewlyRefused += change.NewlyRefused
		summary.NewlyAdmitted += change.NewlyAdmitted
		summary.Callers = append(summary.Callers, CallerChange{name, change})
	}
	slices.SortFunc(summary.Callers, func(a, b CallerChange) int {
		byCount := cmp.Compare(b.NewlyRefused+b.NewlyAdmitted, a.NewlyRefused+a.NewlyAdmitted)
		return cmp.Or(byCount, strings.Compare(a.Caller, b.Caller))
	})
	summary.Callers = summary.Callers[:min(top, len(summary.Callers))]
	return summary
}
