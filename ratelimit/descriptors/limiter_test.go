package descriptors

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

func TestADescriptorMatchesItsExactValueThenAPatternThenItsKey(t *testing.T) {
	onBothStores(t, Options{}, `
- {key: k, `+hourly(10)+`}
- {key: k, value: "a*z", `+hourly(20)+`}
- {key: k, value: "a*", `+hourly(30)+`}
- {key: k, value: "*x*x", `+hourly(40)+`}
- {key: k, value: abz, `+hourly(50)+`}
- {key: k, value: free}
- {key: k, value: " ${HOME} ", `+hourly(60)+`}
- {key: n, descriptors: [{key: m, `+hourly(70)+`}]}
- {key: n, value: v, descriptors: [{key: other, `+hourly(80)+`}]}
- {key: s, value: "f/*", share_threshold: true, `+hourly(90)+`, descriptors: [{key: m, `+hourly(5)+`}]}
- {key: u, rate_limit: {unlimited: true}}`, func(h *harness) {
		h.expect("k=1 k=2 k= k=abz k=az k=a/b/z k=a k=ABZ k=xx k=x k=free", "pass 9 9 9 49 19 19 29 9 39 9 -")
		h.expect("n=1 n=1,m=1 n=2,m=1 n=v,m=1 n=1,m=1,m=1 k=1,m=1 K=1 u=1", "pass - 69 69 - - - - unlimited")
		h.expect("s=f/1 s=f/2 s=f/* s=f/1,m=1 s=f/2,m=1 s=f/2,m=2", "pass 89 88 87 4 3 4")
		r := h.Config().domains["d"].match([]Entry{{"k", " ${HOME} "}})
		if r.limits.capacity() != 60 {
			h.t.Error("a value was trimmed or expanded")
		}
	})
}

func TestDistinctDescriptorsNeverShareACounter(t *testing.T) {
	onBothStores(t, Options{}, `
- {key: a, `+hourly(9)+`, descriptors: [{key: b, `+hourly(9)+`}]}
- {key: b, `+hourly(9)+`}
- {key: w, value: "*", `+hourly(9)+`}`, func(h *harness) {
		// The format's lookup lets the key w_x match the pattern of w.
		h.expect("a=1_b_2 a=1,b=2 a=12,b= a=1 b=1 w=x_y w_x=y w=y a=1;9/1m", "pass 8 8 8 8 8 8 8 8 8")
	})
}

func TestEqualValuesShareARecordButNoCounter(t *testing.T) {
	file := "- {key: shadow, shadow_mode: true, " + hourly(1) + "}\n- {key: exact, value: x, " + hourly(9) + "}\n"
	var all string
	for i := range 2 * store.MaxLimits {
		file += fmt.Sprintf("- {key: k%d, %s}\n", i, hourly(9))
		all += fmt.Sprintf("k%d=x ", i)
	}
	onBothStores(t, Options{}, file, func(h *harness) {
		h.expect("k0=x k1=x;+2 exact=x;+3", "pass 8 7 6")
		h.expect("exact=x shadow=x k1=x k0=x", "pass 5 0 6 7")
		h.expect("shadow=x k1=x k2=x;+0 k0=x;-2", "pass 0 5 9 9")
		six := parse("k0=x k1=x")
		six.Hits = 6
		h.expectOf(six, "refuse 9 over")
		h.expect(all, "pass 8 4"+strings.Repeat(" 8", 2*store.MaxLimits-2))
		h.expect("k1=x", "pass 3")
		if h.redis != nil && len(h.records("ns:{d:*")) != 2 {
			h.t.Error("want one record for the value, and the flag of its check")
		}
	})
}

func TestKeysWithOneSaltCountApart(t *testing.T) {
	var a, b string
	for i, seen := 0, map[uint32]string{}; a == ""; i++ {
		b = fmt.Sprint("k", i)
		id := (&store.Limit{Salt: saltOf(digestKeys("d", []Entry{{Key: b}}))}).ID()
		a = seen[id]
		seen[id] = b
	}
	onBothStores(t, Options{}, fmt.Sprintf("- {key: %s, %s}\n- {key: %s, %[2]s}", a, hourly(9), b), func(h *harness) {
		h.expect(a+"=x;+5", "pass 4")
		h.expect(a+"=x "+b+"=x", "pass 3 8")
	})
}

func TestARequestIsChargedWholeOrNotAtAll(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(10)+"}\n- {key: b, "+hourly(3)+"}\n- {key: none, "+hourly(0)+"}", func(h *harness) {
		h.expect("a=1 b=1;+2", "pass 9 1")
		h.expect("a=1 b=1;+2", "refuse 9 over")
		h.expect("a=1 none=1", "refuse 9 over")
		h.expect("a=9;+18446744073709551615 a=9;+18446744073709551615", "refuse over over")
		h.expect("b=1 b=1", "refuse 1 over")
		h.expect("a=1 b=1 a=1;+3", "pass 8 0 5")
		h.expect("b=1;+0 none=1;+0", "pass 0 0")
		r := parse("a=1 a=2;+1")
		r.Hits = 4
		h.expectOf(r, "pass 1 9")
	})
}

func TestConcurrentRequestsAreCountedExactly(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(1000)+"}\n- {key: b, "+hourly(100)+"}", func(h *harness) {
		var all sync.WaitGroup
		var admitted atomic.Int64
		for i := range 300 {
			all.Go(func() {
				allowed, _ := h.Decide(h.t.Context(), parse([]string{"a=1 b=1", "b=1 a=1"}[i%2]))
				if allowed {
					admitted.Add(1)
				}
			})
		}
		all.Wait()
		if admitted.Load() != 100 {
			h.t.Errorf("%d admitted", admitted.Load())
		}
		h.expect("a=1;+0 b=1;+0", "pass 900 0")
	})
}

func TestWindowsAreAlignedToTheEpoch(t *testing.T) {
	resets := map[string]int{"SECOND": 1, "Minute": 20, "hour": 800, "day": 80000, "week": 339200, "month": 512000, "year": 9152000, "15min": 800, "2month": 512000}
	var file strings.Builder
	for unit := range resets {
		fmt.Fprintf(&file, "- {key: %s, rate_limit: {unit: %[1]s, requests_per_unit: 1}}\n", unit)
	}
	onBothStores(t, Options{}, file.String(), func(h *harness) {
		for unit, seconds := range resets {
			h.elapsed.Store(0)
			reset := h.expect(unit+";+0", "pass 1").Descriptors[0].Status.Reset
			if reset != time.Duration(seconds)*time.Second {
				h.t.Errorf("%s resets in %v", unit, reset.Seconds())
			}
			h.expect(unit, "pass 0")
			h.wait(reset - time.Millisecond)
			h.expect(unit, "refuse over")
			h.wait(time.Millisecond)
			h.expect(unit, "pass 0")
		}
	})
}

func TestSeveralLimitsAndOtherWindows(t *testing.T) {
	onBothStores(t, Options{}, `
- key: a
  rate_limit:
    - {name: short, unit: 30s, requests_per_unit: 2, window: fixed}
    - {name: long, unit: hour, requests_per_unit: 3, window: sliding}
- {key: lifts, rate_limit: {unlimited: true, replaces: {name: short}}}
- {key: b, rate_limit: {unit: second, requests_per_unit: 1, window: bucket, burst: 3}}
- {key: c, rate_limit: {unit: day, requests_per_unit: 1, window: calendar, zone: Asia/Tokyo}}`, func(h *harness) {
		check := func(r *Request, name string, reset time.Duration) {
			h.t.Helper()
			s := r.Descriptors[0].Status
			if s.Limit.Name != name || s.Reset.Truncate(time.Second) != reset {
				h.t.Errorf("%s in %v, want %s in %v", s.Limit.Name, s.Reset, name, reset)
			}
		}
		check(h.expect("c", "pass 0"), "", 13*time.Hour+800*time.Second)
		h.expect("a=1;+2 a=2;+2 b;+3", "pass 0 0 0")
		h.wait(time.Second)
		check(h.expect("a=1", "refuse over"), "short", 29*time.Second)
		h.expect("a=2 lifts b", "pass 0 unlimited 0")
		h.expect("b;+0", "pass 0")
		h.expect("b", "refuse over")
		h.wait(29 * time.Second)
		check(h.expect("a=1", "pass 0"), "long", time.Hour-30*time.Second)
		h.expect("a=1", "refuse over")
	})
}

func TestALimitThatIsReplacedIsNotCharged(t *testing.T) {
	onBothStores(t, Options{}, `
- {key: a, rate_limit: {name: base, unit: hour, requests_per_unit: 1}}
- {key: b, rate_limit: {name: better, unit: hour, requests_per_unit: 5, replaces: [{name: base}]}}
- {key: c, rate_limit: {unit: hour, requests_per_unit: 9, replaces: [{name: better}]}}`, func(h *harness) {
		h.expect("a b", "pass - 4")
		h.expect("c a b", "pass 8 - -")
		h.expect("a b;7/1m", "pass 0 6")
	})
}

func TestAShadowLimitCountsButNeverRefuses(t *testing.T) {
	file := "- {key: s, shadow_mode: true, " + hourly(1) + ", descriptors: [{key: a, " + hourly(0) + "}]}\n- {key: a, " + hourly(2) + "}"
	onBothStores(t, Options{}, file, func(h *harness) {
		h.expect("s a", "pass 0 1")
		h.expect("s a", "pass 0 0")
		h.expect("s,a", "refuse over")
		h.expect("s;0/1h", "refuse over")
	})
	onBothStores(t, Options{Shadow: true}, file, func(h *harness) { h.expect("a;+3", "pass over") })
}

func TestQuotasRefuseOnlyWhenAllAreOver(t *testing.T) {
	file := "- {key: q, quota_mode: true, " + hourly(2) + "}\n- {key: a, " + hourly(9) + "}\n- {key: u, rate_limit: {unlimited: true}}"
	onBothStores(t, Options{}, file, func(h *harness) {
		h.expect("q=1;+2 q=2", "pass 0 1")
		h.expect("q=1 q=2 a;+10", "refuse over 1 over")
		h.expect("q=1 q=2 a", "pass over 0 8")
		h.expect("q=1 q=2 a other", "refuse over over 8 -")
		// Equal descriptors are one group.
		h.expect("q=3;+2 q=3", "refuse 2 over")
	})
	onBothStores(t, Options{Quota: true}, file, func(h *harness) {
		h.expect("a=1;+10 a=2;+2", "pass over 7")
		h.expect("a=1;+10 u", "refuse over unlimited")
		h.expect("a=1;+10 a=2;+2 other", "pass over 5 -")
		// A descriptor with no limit is no way to serve the request.
		h.expect("a=1;+10 other", "refuse over -")
	})
}

func TestWeeksMonthsAndYearsCanFollowTheCalendar(t *testing.T) {
	const file = `
- {key: week, rate_limit: {unit: week, requests_per_unit: 1}}
- {key: month, rate_limit: {unit: MONTH, requests_per_unit: 1}}
- {key: year, rate_limit: {unit: year, requests_per_unit: 1}}
- {key: 30d, rate_limit: {unit: 30d, requests_per_unit: 1}}`
	onBothStores(t, Options{}, file, func(h *harness) {
		expectEnd := func(descriptor, date string) {
			h.t.Helper()
			h.elapsed.Store(0)
			reset := h.expect(descriptor, "pass 0").Descriptors[0].Status.Reset
			end := start.Add(reset).UTC().Format(time.DateTime)
			if end != date+" 00:00:00" {
				h.t.Errorf("%s ends at %s, want %s", descriptor, end, date)
			}
			h.wait(reset - time.Millisecond)
			h.expect(descriptor, "refuse over")
			h.wait(time.Millisecond)
			h.expect(descriptor, "pass 0")
		}
		// The clock starts on Sunday, 2001-09-09.
		for day, date := range []string{"16", "10", "11", "12", "13", "14", "15"} {
			h.SetConfig(loadWith(h.t, Calendar{WeekStart: new(time.Weekday(day))}, file))
			expectEnd("week", "2001-09-"+date)
		}
		h.SetConfig(loadWith(h.t, Calendar{RealMonths: true, YearStart: time.April}, file))
		expectEnd("month", "2001-10-01")
		expectEnd("year", "2002-04-01")
		expectEnd("30d", "2001-09-15")
		expectEnd("override;1/720h", "2001-10-01")
		expectEnd("days;1/24h*30", "2001-09-15")
	})
}

func TestAnOverrideSharesItsRulesCounterInTheSameUnit(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(3)+"}", func(h *harness) {
		h.expect("a;+2 other;2/1h", "pass 1 1")
		h.expect("a;10/1h a;10/1m", "pass 7 9")
		h.expect("a;+0 a;10/1h", "pass 0 6")
		h.expect("a;+0 other;2/1h", "refuse over 1")
		h.expect("a;10/1h a;5/1h", "refuse 6 over")
		h.expect("a;5/1h a;10/1h", "pass 0 4")
	})
}

func TestAnOverrideHasItsMultiplier(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(3)+"}", func(h *harness) {
		// The clock starts 10 seconds into such a window.
		h.expect("a;1/1s*30", "pass 0")
		h.wait(19 * time.Second)
		h.expect("a;1/1s*30", "refuse over")
		h.wait(time.Second)
		h.expect("a;1/1s*30", "pass 0")
	})
}

func TestARefundGivesHitsBackDownToZero(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(5)+"}", func(h *harness) {
		h.expect("a=1;+5", "pass 0")
		h.expect("a=1;-2 a=2", "pass 2 4")
		h.expect("a=1;-1 a=2;+5", "refuse 3 over")
		h.expect("a=1;-100 a=3;-1", "pass 5 5")
		h.expect("a=1;+6", "refuse over")
	})
}

func TestAReloadResetsNoCounter(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(5)+"}", func(h *harness) {
		h.expect("a=1;+4 a=2;+4", "pass 1 1")
		h.SetConfig(load(h.t, "- {key: b, "+hourly(5)+"}\n- {key: a, "+hourly(2)+"}\n"+
			"- {key: a, value: 1, rate_limit: [{unit: day, requests_per_unit: 99}, {unit: hour, requests_per_unit: 10}]}"))
		h.expect("a=1 b=1", "pass 5 4")
		h.expect("a=2;+0 b=2", "refuse over 5")
	})
}

func TestRecordsAreBoundedAndHideValues(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(5)+"}\n- {key: q, quota_mode: true, "+hourly(5)+"}", func(h *harness) {
		if h.redis == nil {
			return
		}
		h.expect("a=secret}{\xff"+strings.Repeat("x", 5000)+" q=secret1 q=secret2 secret=secret;5/1h", "pass 4 4 4 4")
		for _, name := range h.records("*") {
			if !strings.HasPrefix(name, "ns:") || len(name) > 80 || strings.Contains(name, "secret") {
				h.t.Errorf("a record is named %q", name)
			}
		}
		names := h.records("ns:{[dq]:*")
		tags := map[string]bool{}
		for _, name := range names {
			tag, _, _ := strings.Cut(name, "}")
			tags[tag] = true
		}
		if len(names) != 4 || len(tags) != 3 {
			h.t.Errorf("want four records, with one tag for both quotas: %q", names)
		}
	})
}

func TestAnInvalidRequestIsAnError(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(5)+"}", func(h *harness) {
		var most strings.Builder
		for i := range MaxDescriptors {
			fmt.Fprintf(&most, "a=%d ", i)
		}
		h.expect(most.String(), "pass"+strings.Repeat(" 4", MaxDescriptors))
		for _, r := range []*Request{parse(""), parse(most.String() + "a"), {Descriptors: parse("a").Descriptors},
			parse("a;1/1s*0"), parse("a;1/8760h*6"), parse("a;1/8760h*4294967295")} {
			_, err := h.Decide(h.t.Context(), r)
			if !errors.Is(err, ErrInvalid) {
				h.t.Errorf("%d descriptors in %q: %v", len(r.Descriptors), r.Domain, err)
			}
		}
	})
}
