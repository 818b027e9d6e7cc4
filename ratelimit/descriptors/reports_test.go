package descriptors

import (
	"context"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

func TestUsageThatIsReportedAfterACheckIsKept(t *testing.T) {
	files := "- {key: a, " + hourly(100) + "}\n- {key: b, " + hourly(1000) + "}\n- {key: s, shadow_mode: true, " + hourly(100) + "}\n" +
		"- {key: q, quota_mode: true, " + hourly(100) + "}"
	onBothStores(t, Options{}, files, func(h *harness) {
		h.expect("a=1;+0 b=1;+0", "pass 100 1000")
		h.expect("a=1;+60 b=1;+60", "pass 40 940")
		// Another replica gets the report.
		h.switchReplica()
		h.expect("a=1;+60 b=1;+60", "refuse over 880")
		h.expect("a=1;+0 b=1;+0", "refuse over 880")

		// Without a check, a refusal is free.
		h.expect("a=2;+101 b=2;+101", "refuse over 1000")
		h.expect("a=2;+100 b=2;+100", "pass 0 900")

		h.expect("q=1;+0 q=2;+0 s;+0", "pass 100 100 100")
		h.expect("q=2;+150 q=1;+10 s;+150", "pass over 90 0")
		h.expect("q=2;+0 q=1;+0 s;+0", "pass over 90 0")

		h.wait(store.SettleWithin + time.Minute)
		h.expect("a=1;+101", "refuse over")
		h.expect("a=1;+100", "pass 0")
	})
}

func TestUsageThatIsReportedAfterAChargeOfOneIsKept(t *testing.T) {
	files := "- {key: a, " + hourly(100) + "}\n- {key: b, " + hourly(1000) + "}\n- {key: weighed, " + hourly(100) + "}"
	for name, firstCall := range map[string]string{"no own hits": "a=1 b=1", "own hits of 1": "a=1;+1 b=1;+1"} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, Options{}, files, func(h *harness) {
				h.expect(firstCall, "pass 99 999")
				h.expect("a=1;+500 b=1;+500", "refuse over 499")
				// The first calls that are then refused are free.
				h.expect(firstCall, "refuse over 499")
				h.expect(firstCall, "refuse over 499")

				// The response ends in the next window, and another replica gets the report.
				h.expect("a=2", "pass 99")
				h.wait(20 * time.Minute)
				h.switchReplica()
				h.expect("a=2;+500", "refuse over")
				h.expect("a=2", "refuse over")

				// A rule whose requests each have a weight gets no reports.
				h.expect("weighed;+60", "pass 40")
				h.expect("weighed;+60", "refuse over")
				h.expect("weighed;+40", "pass 0")

				h.wait(store.SettleWithin)
				h.expect("a=3;+101", "refuse over")
				h.expect("a=3;+100", "pass 0")
			})
		})
	}
}

func TestUsageIsKeptUnderAnOverride(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(1)+"}", func(h *harness) {
		h.expect("other=1;100/1m", "pass 99")
		h.expect("other=1;100/1m;+500", "refuse over")
		h.expect("other=1;100/1m", "refuse over")
	})
}

func TestUsageIsKeptAfterEnvoyHasStoppedWaiting(t *testing.T) {
	onBothStores(t, Options{}, "- {key: a, "+hourly(100)+"}", func(h *harness) {
		h.expect("a", "pass 99")
		ended, cancel := context.WithCancel(h.t.Context())
		cancel()
		_, err := h.Decide(ended, parse("a;+500"))
		if err != nil {
			h.t.Fatal(err)
		}
		h.expect("a", "refuse over")
	})
}

func TestOverdraftKeepsEveryReport(t *testing.T) {
	onBothStores(t, Options{Overdraft: true}, "- {key: a, "+hourly(100)+"}\n- {key: b, "+hourly(1000)+"}", func(h *harness) {
		h.expect("a;+100", "pass 0")
		h.expect("a b", "refuse over 1000")
		h.expect("a;+0", "pass 0")
		h.expect("a;+60 b;+60", "refuse over 940")
		h.expect("a;+0", "refuse over")
		h.expect("a;+60 b;+60", "refuse over 880")
		h.expect("a;-130", "pass 10")
	})
}

func TestOverdraftCanSpareTheDescriptorsThatHadRoom(t *testing.T) {
	options := Options{Overdraft: true, SpareOthers: true}
	onBothStores(t, options, "- {key: a, "+hourly(100)+"}\n- {key: b, "+hourly(1000)+"}", func(h *harness) {
		h.expect("a;+60 b;+60", "pass 40 940")
		h.expect("a;+60 b;+60", "refuse over 940")
		h.expect("a;+0 b;+0", "refuse over 940")
	})
}
