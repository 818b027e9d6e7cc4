package descriptors

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// maxSeries bounds the label sets that requests can add by their values. Past
	// it, a request counts under its rule as the file has it.
	maxSeries = 10_000
	// maxLabel is the most bytes of an entry in a label.
	maxLabel = 128
)

// The counters of a series.
const (
	totalHits = iota
	withinLimit
	nearLimit
	overLimit
	shadowMode
	counterCount
)

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("ratelimit_service_rate_limit_"+name, help, []string{"domain", "key1", "key2"}, nil)
}

var (
	counterDescs = [counterCount]*prometheus.Desc{
		totalHits:   describe("total_hits", "Hits asked of a descriptor's limit."),
		withinLimit: describe("within_limit", "Hits for which the limit had room."),
		nearLimit:   describe("near_limit", "Hits past the near ratio of the limit, but not past the limit."),
		overLimit:   describe("over_limit", "Hits past the limit."),
		shadowMode:  describe("shadow_mode", "Hits past a limit in shadow_mode."),
	}
	unknownDomainDesc = prometheus.NewDesc("plangate_unknown_domain_requests_total", "Requests that passed because no descriptor file has their domain.", nil, nil)
)

// labels are domain, key1 and key2.
type labels [3]string

type series [counterCount]atomic.Uint64

// hitMetrics has the series of envoyproxy/ratelimit that count hits. They outlive a reload.
type hitMetrics struct {
	mu             sync.RWMutex
	series         map[labels]*series
	fromRequests   int
	unknownDomains atomic.Uint64
}

var (
	ipv4         = regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}`)
	statsdSyntax = strings.NewReplacer(":", "_", "|", "_")
)

// labelsOf gives the first three parts of the dotted statsd name, as dashboards
// know them: a dot in a value starts the next label, except in an IPv4 address.
func labelsOf(domain string, entries []Entry) (l labels) {
	name := domain
	for _, e := range entries[:min(len(entries), 2)] {
		joined := e.joined()
		name += "." + joined[:min(len(joined), maxLabel)]
	}
	name = ipv4.ReplaceAllStringFunc(statsdSyntax.Replace(name), func(address string) string { return strings.ReplaceAll(address, ".", "_") })
	copy(l[:], strings.SplitN(strings.Clone(strings.ToValidUTF8(name, "\uFFFD")), ".", len(l)+1))
	return l
}

// find returns nil if a request would add a series too many.
func (m *hitMetrics) find(l labels, fromRequest bool) *series {
	m.mu.RLock()
	s, full := m.series[l], m.fromRequests >= maxSeries
	m.mu.RUnlock()
	if s != nil || full && fromRequest {
		return s
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series[l] == nil {
		if m.series[l] = new(series); fromRequest {
			m.fromRequests++
		}
	}
	return m.series[l]
}

// seriesOf shows a request's values only where a file asks for that, as they may be secrets.
func (m *hitMetrics) seriesOf(domain string, d *Descriptor) *series {
	r := d.rule
	if r != nil && !r.valuesInMetric {
		return r.series
	}
	var shown [2]Entry
	entries := shown[:copy(shown[:], d.Entries)]
	for i := range entries {
		if r == nil {
			entries[i].Value = ""
		} else if n := r.path[i]; n.shared || !n.valueToMetric && !r.detailedMetric {
			entries[i] = n.Entry
		} else if entries[i].Value == "" && r.detailedMetric && !r.sharesThreshold() {
			// Only here does the format keep the separator before an empty value.
			entries[i].Key += "_"
		}
	}
	if s := m.find(labelsOf(domain, entries), true); s != nil {
		return s
	}
	if r != nil {
		return r.series
	}
	return m.find(labelsOf(domain, nil), false)
}

// count splits hits by where they fall: under the near ratio, over it, or past the limit.
func (s *series) count(g gauge, hits int64, nearRatio float32) {
	capacity, after := g.limit.Capacity(), g.before+hits
	s[totalHits].Add(uint64(hits))
	if near := min(after, capacity) - max(g.before, int64(float32(capacity)*nearRatio)); near > 0 {
		s[nearLimit].Add(uint64(near))
	}
	if !g.lacksRoom {
		s[withinLimit].Add(uint64(hits))
		return
	}
	over := uint64(after - max(g.before, capacity))
	if s[overLimit].Add(over); g.limit.Shadow {
		s[shadowMode].Add(over)
	}
}

// Describe implements prometheus.Collector.
func (m *hitMetrics) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range counterDescs {
		descs <- desc
	}
	descs <- unknownDomainDesc
}

// Collect implements prometheus.Collector. It leaves out what was never hit.
func (m *hitMetrics) Collect(metrics chan<- prometheus.Metric) {
	hit := map[labels]*series{}
	m.mu.RLock()
	for l, s := range m.series {
		if s[totalHits].Load() > 0 {
			hit[l] = s
		}
	}
	m.mu.RUnlock()
	for l, s := range hit {
		for i, desc := range counterDescs {
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(s[i].Load()), l[:]...)
		}
	}
	metrics <- prometheus.MustNewConstMetric(unknownDomainDesc, prometheus.CounterValue, float64(m.unknownDomains.Load()))
}
