package observe

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxSeries bounds one metric, since a key lookup can name limits that the policy does not.
	maxSeries = 10_000
	// overflow stands for the plan, limit and rule of any series past maxSeries.
	overflow = "(other)"
)

// labels are a plan, a limit, a rule and an outcome, or the first few of those.
type labels [4]string

func (l labels) outcome() string { return l[3] }

// counters is a counter with labels. Unlike a prometheus.CounterVec, it finds a
// series without a lock or a check of the text.
type counters struct {
	desc   *prometheus.Desc
	labels int
	// series is replaced, never changed; adding is for the one who does that.
	series atomic.Pointer[map[labels]*atomic.Uint64]
	adding sync.Mutex
}

func newCounters(name, help string, labelNames ...string) *counters {
	c := &counters{desc: prometheus.NewDesc(name, help, labelNames, nil), labels: len(labelNames)}
	c.series.Store(&map[labels]*atomic.Uint64{})
	return c
}

func (c *counters) add(l labels) {
	series := *c.series.Load()
	count := series[l]
	if count == nil && len(series) >= maxSeries {
		l = labels{overflow, overflow, overflow, l.outcome()}
		count = series[l]
	}
	if count == nil {
		count = c.create(l)
	}
	count.Add(1)
}

func (c *counters) create(l labels) *atomic.Uint64 {
	var own labels
	for i := range l {
		own[i] = ownText(l[i])
	}
	c.adding.Lock()
	defer c.adding.Unlock()
	series := *c.series.Load()
	if series[own] == nil {
		grown := maps.Clone(series)
		grown[own] = new(atomic.Uint64)
		c.series.Store(&grown)
		return grown[own]
	}
	return series[own]
}

func (c *counters) collect(metrics chan<- prometheus.Metric) {
	for l, count := range *c.series.Load() {
		metrics <- prometheus.MustNewConstMetric(c.desc, prometheus.CounterValue, float64(count.Load()), l[:c.labels]...)
	}
}

// ownText is a copy that outlives its request, in the UTF-8 that labels and spans need.
func ownText(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }
