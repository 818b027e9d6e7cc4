package descriptors

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/plangate/plangate/internal/counters"
)

// maxLabel is the most bytes of one entry in a label or a statsd name.
const maxLabel = 128

// The counters of a series, as indexes into its rows.
const (
	totalHits = iota
	withinLimit
	nearLimit
	overLimit
	shadowMode
	negativeHits
)

// hitPrefix starts the Prometheus names of a series' counters. The rest is their name in statsd.
const hitPrefix = "ratelimit_service_rate_limit_"

var hitMetrics = []counters.Metric{
	totalHits:    {Name: hitPrefix + "total_hits", Help: "Hits asked of a descriptor's limit."},
	withinLimit:  {Name: hitPrefix + "within_limit", Help: "Hits for which the limit had room."},
	nearLimit:    {Name: hitPrefix + "near_limit", Help: "Hits past the near ratio of the limit, but not past the limit."},
	overLimit:    {Name: hitPrefix + "over_limit", Help: "Hits past the limit."},
	shadowMode:   {Name: hitPrefix + "shadow_mode", Help: "Hits past a limit in shadow_mode."},
	negativeHits: {Name: hitPrefix + "total_negative_hits", Help: "Hits given back."},
}

// Metrics are those of envoyproxy/ratelimit, under its names. They outlive a
// change of config, and are safe for concurrent use.
type Metrics struct {
	// ConfigsLoaded and ConfigsRejected are for whoever loads the config to count.
	ConfigsLoaded, ConfigsRejected atomic.Uint64
	// StoreErrors and CallErrors are for the door to count: calls that failed
	// because of the store, and for any other reason.
	StoreErrors, CallErrors atomic.Uint64

	calls, shadowedCalls, unknownDomains atomic.Uint64
	callSeconds                          prometheus.Histogram
	hits                                 *counters.Table
	nearRatio                            float32
	// statsd is nil if there is none.
	statsd *Statsd
}

// NewMetrics registers the metrics. Hits count as near a limit past nearRatio of
// it. With a statsd, which may be nil, they are also counted for that.
func NewMetrics(registry prometheus.Registerer, nearRatio float32, statsd *Statsd) *Metrics {
	m := &Metrics{
		hits:      counters.New([]string{"domain", "key1", "key2"}, hitMetrics...),
		nearRatio: nearRatio,
		statsd:    statsd,
	}
	registry.MustRegister(m.hits)
	register := func(count *atomic.Uint64, name string, labels prometheus.Labels, help string) {
		options := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(count.Load()) }))
	}
	const (
		errorsName = "ratelimit_service_should_rate_limit_error"
		errorsHelp = "Calls that failed, for the store (redis_error) or for another reason (service_error)."
	)
	method := prometheus.Labels{"grpc_method": "ShouldRateLimit"}
	register(&m.StoreErrors, errorsName, prometheus.Labels{"err_type": "redis_error"}, errorsHelp)
	register(&m.CallErrors, errorsName, prometheus.Labels{"err_type": "service_error"}, errorsHelp)
	register(&m.calls, "ratelimit_service_total_requests", method, "Calls answered by the descriptor config.")
	register(&m.ConfigsLoaded, "ratelimit_service_config_load_success", nil, "Descriptor configs that were loaded.")
	register(&m.ConfigsRejected, "ratelimit_service_config_load_error", nil, "Descriptor configs that were rejected.")
	register(&m.shadowedCalls, "ratelimit_service_global_shadow_mode", nil, "Calls that only the global shadow mode let pass.")
	register(&m.unknownDomains, "plangate_unknown_domain_requests_total", nil,
		"Requests that passed because the descriptor config lacks their domain.")
	m.callSeconds = promauto.With(registry).NewHistogram(prometheus.HistogramOpts{
		Name:        "ratelimit_service_response_time_seconds",
		Help:        "Time to answer a call by the descriptor config.",
		ConstLabels: method,
		Buckets:     append([]float64{.0005, .001, .0025}, prometheus.DefBuckets...),
	})
	return m
}

// CountCall counts a call that a door has answered, or has failed to.
func (m *Metrics) CountCall(took time.Duration) {
	m.calls.Add(1)
	m.callSeconds.Observe(took.Seconds())
	if m.statsd != nil {
		m.statsd.timeCall(took)
	}
}

func (m *Metrics) countUnknownDomain(domain string) {
	m.unknownDomains.Add(1)
	if m.statsd != nil {
		m.statsd.countUnknownDomain(domain)
	}
}

// series is where a descriptor's hits are counted.
type series struct {
	prometheus counters.Row
	// statsd is nil if there is none.
	statsd counters.Row
}

func (s series) add(counter int, hits int64) {
	s.prometheus[counter].Add(uint64(hits))
	if s.statsd != nil {
		s.statsd[counter].Add(uint64(hits))
	}
}

// countHits splits a descriptor's hits by where they fall: under the near ratio,
// over it, or past the limit.
func (m *Metrics) countHits(domain string, d *Descriptor, hits int64, state limitState) {
	s := m.seriesOf(domain, d)
	if d.Refund {
		s.add(negativeHits, hits)
		return
	}
	capacity := state.limit.Capacity()
	usedAfter := state.usedBefore + hits
	s.add(totalHits, hits)
	nearFrom := int64(float32(capacity) * m.nearRatio)
	near := min(usedAfter, capacity) - max(state.usedBefore, nearFrom)
	if near > 0 {
		s.add(nearLimit, near)
	}
	if !state.lacksRoom {
		s.add(withinLimit, hits)
		return
	}
	over := usedAfter - max(state.usedBefore, capacity)
	s.add(overLimit, over)
	if state.limit.Shadow {
		s.add(shadowMode, over)
	}
}

// seriesOf names a series by a request's values only where the config asks for that,
// as they may be secrets. Once a table is full, new values count under their rule.
func (m *Metrics) seriesOf(domain string, d *Descriptor) series {
	s := m.ruleSeries(domain, d.rule)
	if d.rule != nil && !d.rule.valuesInMetric {
		return s
	}
	var buffer [4]Entry
	entries := appendMetricEntries(buffer[:0], d)
	row := m.hits.Find(labelsOf(domain, entries))
	if row != nil {
		s.prometheus = row
	}
	if m.statsd == nil {
		return s
	}
	row = m.statsd.hits.Find(m.statsd.nameOf(domain, entries))
	if row != nil {
		s.statsd = row
	}
	return s
}

// ruleSeries is named by a rule as the config has it or, for nil, by the domain alone.
func (m *Metrics) ruleSeries(domain string, r *rule) series {
	if r == nil {
		return m.keepSeries(domain, nil)
	}
	if r.series.Load() == nil {
		r.series.Store(new(m.keepSeries(domain, r.entries())))
	}
	return *r.series.Load()
}

func (m *Metrics) keepSeries(domain string, entries []Entry) series {
	s := series{prometheus: m.hits.Keep(labelsOf(domain, entries))}
	if m.statsd != nil {
		s.statsd = m.statsd.hits.Keep(m.statsd.nameOf(domain, entries))
	}
	return s
}

// appendMetricEntries adds a descriptor's entries, with the values that its series shows.
func appendMetricEntries(entries []Entry, d *Descriptor) []Entry {
	r := d.rule
	for i, entry := range d.Entries[:min(len(d.Entries), maxDepth)] {
		switch {
		case r == nil:
			entry.Value = ""
		case r.path[i].shareThreshold, !r.path[i].valueToMetric && !r.detailedMetric:
			entry = r.path[i].Entry
		case entry.Value == "" && r.detailedMetric && !r.sharesThreshold():
			// Only here does the format keep the separator before an empty value.
			entry.Key += "_"
		}
		entries = append(entries, entry)
	}
	return entries
}

// labelText replaces what the format's labels cannot hold, since it makes them from statsd names.
var labelText = strings.NewReplacer(".", "_", ":", "_", "|", "_")

// labelsOf gives the domain and the first two entries.
func labelsOf(domain string, entries []Entry) counters.Labels {
	labels := counters.Labels{labelText.Replace(domain)}
	for i, entry := range entries[:min(len(entries), 2)] {
		labels[i+1] = labelText.Replace(shorten(entry.joined()))
	}
	return labels
}

func shorten(text string) string { return text[:min(len(text), maxLabel)] }
