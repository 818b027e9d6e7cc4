package observe

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/door"
)

const (
	// topSeconds is the span of the top list.
	topSeconds = 60
	// topCounted is the most callers counted in one second, and topKept the most remembered of it.
	topCounted, topKept = 1024, 128
)

// Refused is a caller's place in the top list.
type Refused struct {
	// Identity is "account:NAME", an address or IPv6 prefix, or "descriptor:" and a descriptor.
	Identity string `json:"identity"`
	// Refusals is those of the last minute. It may be too low, but never too high.
	Refusals int64  `json:"refusals"`
	Plan     string `json:"plan,omitempty"`
	// Cause is the limit that refused last, or else the outcome.
	Cause string `json:"cause"`
}

// MarshalLogObject implements zapcore.ObjectMarshaler.
func (r Refused) MarshalLogObject(entry zapcore.ObjectEncoder) error {
	entry.AddString("identity", r.Identity)
	entry.AddInt64("refusals", r.Refusals)
	entry.AddString("plan", r.Plan)
	entry.AddString("cause", r.Cause)
	return nil
}

// caller is one of an account, a descriptor and a network.
type caller struct {
	account    string
	descriptor string
	network    netip.Prefix
}

func (c caller) String() string {
	switch {
	case c.account != "":
		return "account:" + ownText(c.account)
	case c.descriptor != "":
		return "descriptor:" + ownText(c.descriptor)
	case !c.network.IsValid():
		return "unknown"
	case c.network.Addr().Is4():
		return c.network.Addr().String()
	}
	return c.network.String()
}

// refusal is one refusal, or the last of several.
type refusal struct {
	caller
	// The cause is never text of the request, so it needs no copy.
	plan, cause string
	count       int64
}

func refusalOf(e *door.Event) refusal {
	return refusal{caller: callerOf(e), plan: planOrDomain(e), cause: cmp.Or(e.Limit, string(e.Reason)), count: 1}
}

func callerOf(e *door.Event) caller {
	switch {
	case e.Descriptor != nil:
		return caller{descriptor: e.Descriptor.String()}
	case e.Account != "":
		return caller{account: e.Account}
	case e.Address.Is6():
		return caller{network: netip.PrefixFrom(e.Address, e.Policy.Identity.IPv6Prefix).Masked()}
	}
	return caller{network: netip.PrefixFrom(e.Address, 32)}
}

// topList finds the most refused callers in fixed memory. Each second is a
// Misra-Gries summary, which misses at most 1/topCounted of that second's
// refusals for any caller. The zero value is ready for use.
type topList struct {
	secondMu sync.Mutex
	// second has the callers of the second under way, and places gives their indexes in it.
	second []refusal
	places map[caller]int

	minuteMu sync.Mutex
	// minute has the closed seconds, oldest first.
	minute [][]Refused
}

func (t *topList) add(r refusal) {
	t.secondMu.Lock()
	defer t.secondMu.Unlock()
	i, counted := t.places[r.caller]
	if counted {
		known := &t.second[i]
		known.count++
		known.cause = r.cause
		if known.plan != r.plan {
			known.plan = strings.Clone(r.plan)
		}
		return
	}
	if len(t.second) == topCounted {
		t.decrementAllLocked()
		return
	}
	if t.places == nil {
		t.places = map[caller]int{}
	}
	r.account = strings.Clone(r.account)
	r.descriptor = strings.Clone(r.descriptor)
	r.plan = strings.Clone(r.plan)
	t.places[r.caller] = len(t.second)
	t.second = append(t.second, r)
}

// decrementAllLocked takes one refusal from every caller, and drops those with none
// left. Each step undoes one earlier add, so an add costs constant time on average.
func (t *topList) decrementAllLocked() {
	clear(t.places)
	kept := t.second[:0]
	for _, r := range t.second {
		r.count--
		if r.count > 0 {
			t.places[r.caller] = len(kept)
			kept = append(kept, r)
		}
	}
	t.second = kept
}

// closeSecond moves the second under way to the minute, and reports whether it had a refusal.
func (t *topList) closeSecond() bool {
	t.secondMu.Lock()
	second := t.second
	t.second = nil
	clear(t.places)
	t.secondMu.Unlock()

	slices.SortFunc(second, func(a, b refusal) int { return cmp.Compare(b.count, a.count) })
	var kept []Refused
	for _, r := range second[:min(len(second), topKept)] {
		kept = append(kept, Refused{Identity: r.String(), Refusals: r.count, Plan: r.plan, Cause: r.cause})
	}
	t.minuteMu.Lock()
	defer t.minuteMu.Unlock()
	t.minute = append(t.minute, kept)
	if len(t.minute) > topSeconds {
		t.minute = t.minute[1:]
	}
	return len(kept) > 0
}

// ranked returns the n most refused callers of the last minute.
func (t *topList) ranked(n int) []Refused {
	t.minuteMu.Lock()
	defer t.minuteMu.Unlock()
	return rank(n, t.minute)
}

// rank sums lists by identity and returns the first n. A later list's plan and cause win.
func rank(n int, lists [][]Refused) []Refused {
	sums := []Refused{}
	places := map[string]int{}
	for _, list := range lists {
		for _, r := range list {
			i, seen := places[r.Identity]
			if seen {
				r.Refusals += sums[i].Refusals
				sums[i] = r
			} else {
				places[r.Identity] = len(sums)
				sums = append(sums, r)
			}
		}
	}
	slices.SortFunc(sums, func(a, b Refused) int {
		return cmp.Or(cmp.Compare(b.Refusals, a.Refusals), cmp.Compare(a.Identity, b.Identity))
	})
	return sums[:min(len(sums), n)]
}
