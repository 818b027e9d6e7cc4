package descriptors

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/counters"
)

// gather returns each series' value by "NAME LABEL…".
func (h *harness) gather() map[string]float64 {
	values := map[string]float64{}
	families, err := h.registry.Gather()
	if err != nil {
		h.t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), hitPrefix)
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			values[strings.TrimSpace(name)] = metric.GetCounter().GetValue()
		}
	}
	return values
}

func TestHitsAreCountedInABoundedNumberOfSeries(t *testing.T) {
	onBothStores(t, Options{}, `
- {key: a, `+hourly(10)+`}
- {key: s, value: "x*", shadow_mode: true, `+hourly(1)+`}
- {key: ip, descriptors: [{key: p, detailed_metric: true, `+hourly(9)+`}]}
- {key: v, value_to_metric: true, descriptors: [{key: p, `+hourly(9)+`}]}
- {key: f, value: "y*", share_threshold: true, detailed_metric: true, `+hourly(9)+`}`, func(h *harness) {
		h.expect("a=secret;+9 s=xy;+3 ip=192.0.2.1,p=a:b v=\xff,p=secret f=y1 o=secret;9/1h ip=,p= v=,p=", "pass 1 0 8 8 8 8 8 8")
		h.expect("a=secret;+3", "refuse over")
		got := h.gather()
		for name, want := range map[string]float64{
			"total_hits d a": 12, "within_limit d a": 9, "near_limit d a": 2, "over_limit d a": 2, "over_limit d s_x*": 2, "shadow_mode d s_x*": 2,
			"total_hits d ip_192_0_2_1 p_a_b": 1, "total_hits d v_\uFFFD p": 1, "total_hits d f_y*": 1, "total_hits d o": 1,
			"total_hits d ip_ p_": 1, "total_hits d v p": 1,
		} {
			if got[name] != want {
				h.t.Errorf("%s = %v, want %v", name, got[name], want)
			}
		}
		if h.redis != nil {
			return
		}
		for i := range counters.MaxRows + 100 {
			h.expect(fmt.Sprintf("v=%d,p=1", i), "pass 8")
		}
		got = h.gather()
		if len(got) > (counters.MaxRows+20)*len(hitMetrics) || got["total_hits d v p"] < 100 {
			h.t.Errorf("%d series, and %v hits past them", len(got), got["total_hits d v p"])
		}
	})
}

func TestValuesWithDotsHaveTheirOwnSeries(t *testing.T) {
	onBothStores(t, Options{}, "- {key: host, detailed_metric: true, "+hourly(9)+"}", func(h *harness) {
		h.expect("host=api.example.com;+2 host=api.example.org;+3", "pass 7 6")
		got := h.gather()
		if got["total_hits d host_api_example_com"] != 2 || got["total_hits d host_api_example_org"] != 3 {
			h.t.Error(got)
		}
	})
}

func TestStatsdGetsWholeNamesAndEachHitOnce(t *testing.T) {
	file := "- {key: a, descriptors: [{key: b, descriptors: [{key: c, detailed_metric: true, " + hourly(9) + "}]}]}"
	onBothStores(t, Options{}, file, func(h *harness) {
		r := parse("a=192.0.2.1,b=x.y,c;+2")
		r.Descriptors[0].Entries[2].Value = "z:1|c\nforged.__tag"
		h.expectOf(r, "pass 7")
		h.Metrics().SendToStatsd()
		h.expectOf(r, "pass 5")
		r.Domain = "other"
		r.Descriptors[0].Status = Status{}
		h.expectOf(r, "pass -")
		h.Metrics().SendToStatsd()

		const name = "ratelimit.service.rate_limit.d.a_192_0_2_1.b_x.y.c_z_1_c_forged___tag."
		want := statsdSums{name + "total_hits": 4, name + "within_limit": 4, "ratelimit.service.rate_limit.other.domain_not_found": 1}
		if !maps.Equal(h.statsd, want) {
			h.t.Error(h.statsd)
		}
	})
}
