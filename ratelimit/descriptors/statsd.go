package descriptors

import (
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/counters"
)

// StatsdSink sends to a statsd server. It must be safe for concurrent use, and must not block.
type StatsdSink interface {
	FlushCounter(name string, increase uint64)
	FlushTimer(name string, milliseconds float64)
}

// Statsd keeps counts under envoyproxy/ratelimit's statsd names, which hold all of
// a descriptor's entries where Prometheus's labels hold two.
type Statsd struct {
	sink StatsdSink
	// suffix ends every name, and callTimer is one such name.
	suffix, callTimer string
	dotsAsUnderscores bool
	// The one label of these tables is the middle of a name: the domain and the entries.
	hits, unknownDomains *counters.Table
	// sent has what the sink has been told of each counter.
	sent map[*atomic.Uint64]uint64
}

// NewStatsd takes a suffix that ends every name, such as the sink's form of tags.
// With dotsAsUnderscores, a dot in a key or value does not start a new level of the name.
func NewStatsd(sink StatsdSink, suffix string, dotsAsUnderscores bool) *Statsd {
	return &Statsd{
		sink:              sink,
		suffix:            suffix,
		callTimer:         "ratelimit_server.ShouldRateLimit.response_time" + suffix,
		dotsAsUnderscores: dotsAsUnderscores,
		hits:              counters.New([]string{"name"}, hitMetrics...),
		unknownDomains:    counters.New([]string{"name"}, counters.Metric{Name: "domain_not_found"}),
		sent:              map[*atomic.Uint64]uint64{},
	}
}

var (
	// statsdText keeps a request's text from ending a name, or adding a line or a tag.
	statsdText = strings.NewReplacer(":", "_", "|", "_", "\n", "_", "\r", "_", ".__", "___")
	ipv4       = regexp.MustCompile(`\d{1,3}(\.\d{1,3}){3}`)
)

func underscoreDots(text string) string { return strings.ReplaceAll(text, ".", "_") }

func (s *Statsd) nameOf(domain string, entries []Entry) counters.Labels {
	name := shorten(domain)
	for _, entry := range entries {
		part := shorten(entry.joined())
		if s.dotsAsUnderscores {
			part = underscoreDots(part)
		}
		name += "." + part
	}
	return counters.Labels{ipv4.ReplaceAllStringFunc(statsdText.Replace(name), underscoreDots)}
}

func (s *Statsd) countUnknownDomain(domain string) {
	row := s.unknownDomains.Find(s.nameOf(domain, nil))
	if row != nil {
		row[0].Add(1)
	}
}

func (s *Statsd) timeCall(took time.Duration) {
	s.sink.FlushTimer(s.callTimer, float64(took.Microseconds())/1000)
}

// SendToStatsd tells the sink what each counter has gained since the last time.
// The metrics must have a Statsd, and calls must not overlap.
func (m *Metrics) SendToStatsd() {
	const service = "ratelimit.service."
	s := m.statsd
	s.send(&m.calls, "ratelimit_server.ShouldRateLimit.total_requests")
	s.send(&m.ConfigsLoaded, service, "config_load_success")
	s.send(&m.ConfigsRejected, service, "config_load_error")
	s.send(&m.shadowedCalls, service, "global_shadow_mode")
	s.send(&m.StoreErrors, service, "call.should_rate_limit.redis_error")
	s.send(&m.CallErrors, service, "call.should_rate_limit.service_error")
	for labels, row := range s.hits.All {
		for i, metric := range hitMetrics {
			s.send(&row[i], service, "rate_limit.", labels[0], ".", strings.TrimPrefix(metric.Name, hitPrefix))
		}
	}
	for labels, row := range s.unknownDomains.All {
		s.send(&row[0], service, "rate_limit.", labels[0], ".domain_not_found")
	}
}

func (s *Statsd) send(counter *atomic.Uint64, nameParts ...string) {
	count := counter.Load()
	increase := count - s.sent[counter]
	if increase > 0 {
		s.sink.FlushCounter(strings.Join(nameParts, "")+s.suffix, increase)
		s.sent[counter] = count
	}
}
