package descriptors

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/plangate/plangate/door"
)

func TestEventsShowNoValueThatMayBeASecret(t *testing.T) {
	var got string
	observe := func(_ context.Context, e door.Event) {
		got = fmt.Sprintf("%s | %s | %s | %s | %s", e.Reason, e.Rule, e.Limit, e.Descriptor, e.Shadowed)
	}
	onBothStores(t, Options{Observe: observe}, `
- {key: path, value: /login, descriptors: [{key: user, `+hourly(1)+`}]}
- {key: remote_address, rate_limit: {name: by-address, unit: day, requests_per_unit: 0}}
- {key: api_key, value: secret, `+hourly(0)+`}
- {key: trial, shadow_mode: true, `+hourly(0)+`}`, func(h *harness) {
		const digest = "sha256:2bb80d537b1da3e3"
		for _, step := range []struct{ request, answer, event string }{
			{"path=/login,user=secret", "pass 0", "admitted |  |  | d: path=/login user=" + digest + " | []"},
			{"trial path=/login,user=secret", "refuse 0 over",
				"limited | path=/login user | 1 per hour | d: path=/login user=" + digest + " | [trial 0 per hour]"},
			{"remote_address=192.0.2.0/24", "refuse over", "limited | remote_address | by-address | d: remote_address=192.0.2.0/24 | []"},
			{"remote_address=::1%secret", "refuse over", "limited | remote_address | by-address | d: remote_address=" + digestValue("::1%secret") + " | []"},
			{"api_key=secret", "refuse over", "limited | api_key=" + digest + " | 0 per hour | d: api_key=" + digest + " | []"},
			{"other=secret;0/1h", "refuse over", "limited | (no rule) | override | d: other=" + digest + " | []"},
		} {
			h.expect(step.request, step.answer)
			if got != step.event {
				h.t.Errorf("%s:\n got %s\nwant %s", step.request, got, step.event)
			}
		}
	})
}

func TestOneCounterIsReadAndReset(t *testing.T) {
	file := "- {key: a, " + hourly(5) + "}\n- {key: b, " + hourly(5) + "}\n- {key: u, rate_limit: {unlimited: true}}"
	onBothStores(t, Options{Overdraft: true}, file, func(h *harness) {
		h.expect("a=x;+7 b=x;+2 a=y;+1", "refuse over 3 4")
		selector := Selector{Domain: "d", Entries: []Entry{{"a", "x"}}}
		view, err := h.Usage(h.t.Context(), selector)
		if err != nil {
			h.t.Fatal(err)
		}
		limit := view.Limits[0]
		if limit.Used != 7 || limit.Remaining != 0 || limit.ResetSeconds != 800 {
			h.t.Errorf("%+v", view)
		}
		err = h.Reset(h.t.Context(), selector)
		if err != nil {
			h.t.Fatal(err)
		}
		h.expect("a=x b=x a=y", "pass 4 2 3")

		for _, missing := range []Selector{
			{Domain: "other", Entries: selector.Entries},
			{Domain: "d", Entries: []Entry{{Key: "u"}}},
			{Domain: "d", Entries: []Entry{{Key: "c"}}},
		} {
			err := h.Reset(h.t.Context(), missing)
			if !errors.Is(err, ErrNoCounter) {
				h.t.Errorf("%v: %v", missing, err)
			}
		}
	})
}

func TestAResetEmptiesEveryKindOfWindow(t *testing.T) {
	const file = `
- key: a
  rate_limit:
    - {unit: hour, requests_per_unit: 4, window: sliding}
    - {unit: hour, requests_per_unit: 4, window: fixed}
    - {unit: day, requests_per_unit: 4, window: bucket}
    - {unit: month, requests_per_unit: 4, window: calendar}`
	onBothStores(t, Options{}, file, func(h *harness) {
		h.expect("a=x;+2 a=x;2/1s*7200;+2", "pass 2 0")
		h.wait(10 * time.Minute)
		h.expect("a=x;+2", "pass 0")
		reset := func(override Override) {
			err := h.Reset(h.t.Context(), Selector{Domain: "d", Entries: []Entry{{"a", "x"}}, Override: override})
			if err != nil {
				h.t.Fatal(err)
			}
		}
		reset(Override{})
		h.expect("a=x;+4", "pass 0")
		h.expect("a=x;2/1s*7200", "refuse over")
		reset(Override{Count: 2, Unit: time.Hour, Multiplier: 2})
		h.expect("a=x;2/1s*7200", "pass 1")
	})
}
