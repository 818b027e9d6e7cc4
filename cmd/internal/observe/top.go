package observe

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
)

const (
	// topSeconds is the span of the top list.
	topSeconds = 60
	// topCounted is the most callers counted in one second, and topKept the most remembered of it.
	topCounted, topKept = 1024, 128
)

// Refused is a caller's place in the top list.
type Refused struct {
	// Identity is "account:NAME", or an address or IPv6 prefix.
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

// caller is an account, or else a network.
type caller struct {
	account string
	network netip.Prefix
}

func (c caller) String() string {
	switch {
	case c.account != "":
		return "account:" + ownText(c.account)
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

func identify(d *gate.Decision, id *plans.Identity) refusal {
	r := refusal{caller: caller{account: d.Account}, plan: d.Plan, cause: cmp.Or(d.Limit, string(d.Reason)), count: 1}
	if d.Account == "" {
		r.network = netip.PrefixFrom(d.Address, 32)
		if d.Address.Is6() {
			r.network = netip.PrefixFrom(d.Address, id.IPv6Prefix).Masked()
		}
	}
	return r
}

// topList finds the most refused callers in fixed memory. Each second is a
// Misra-Gries summary, which misses at most 1/topCounted of that second's
// refusals for any caller. The zero value is ready for use.
type topList struct {
	counting sync.Mutex
	places   map[caller]int
	second   []refusal

	mu sync.Mutex
	// minute has the closed seconds, oldest first.
	minute [][]Refused
}

func (t *topList) add(r refusal) {
	t.counting.Lock()
	defer t.counting.Unlock()
	if i, counted := t.places[r.caller]; counted {
		known := &t.second[i]
		if known.count++; known.plan != r.plan || known.cause != r.cause {
			known.plan, known.cause = strings.Clone(r.plan), r.cause
		}
		return
	}
	if len(t.second) == topCounted {
		t.thinLocked()
		return
	}
	if t.places == nil {
		t.places = map[caller]int{}
	}
	r.account, r.plan = strings.Clone(r.account), strings.Clone(r.plan)
	t.places[r.caller], t.second = len(t.second), append(t.second, r)
}

// thinLocked takes one refusal from every caller, so its cost is spread over the adds that made them.
func (t *topList) thinLocked() {
	clear(t.places)
	kept := t.second[:0]
	for _, r := range t.second {
		if r.count--; r.count > 0 {
			t.places[r.caller], kept = len(kept), append(kept, r)
		}
	}
	t.second = kept
}

// advance closes a second, and reports whether it had a refusal.
func (t *topList) advance() bool {
	t.counting.Lock()
	second := t.second
	t.second = nil
	clear(t.places)
	t.counting.Unlock()

	slices.SortFunc(second, func(a, b refusal) int { return cmp.Compare(b.count, a.count) })
	var kept []Refused
	for _, r := range second[:min(len(second), topKept)] {
		kept = append(kept, Refused{Identity: r.String(), Refusals: r.count, Plan: r.plan, Cause: r.cause})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.minute = append(t.minute[max(len(t.minute)+1-topSeconds, 0):], kept)
	return len(kept) > 0
}

func (t *topList) ranked(n int) []Refused {
	t.mu.Lock()
	defer t.mu.Unlock()
	return rank(n, t.minute)
}

// rank sums lists by identity and returns the first n. A later list's plan and cause win.
func rank(n int, lists [][]Refused) []Refused {
	places, sums := map[string]int{}, []Refused{}
	for _, list := range lists {
		for _, r := range list {
			if i, seen := places[r.Identity]; seen {
				r.Refusals += sums[i].Refusals
				sums[i] = r
			} else {
				places[r.Identity], sums = len(sums), append(sums, r)
			}
		}
	}
	slices.SortFunc(sums, func(a, b Refused) int {
		return cmp.Or(cmp.Compare(b.Refusals, a.Refusals), cmp.Compare(a.Identity, b.Identity))
	})
	return sums[:min(len(sums), n)]
}
