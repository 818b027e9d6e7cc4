// Package observe watches decisions: it counts them, ranks the most refused
// callers, and notices a bucket that many clients share. Its memory and its
// series are bounded whatever callers send, and it changes no decision.
package observe

import (
	"cmp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/counters"
	"github.com/plangate/plangate/plans"
)

const (
	// ranks is how many of the most refused callers the metrics and the log show.
	ranks = 10
	// logTopEvery is in ticks.
	logTopEvery = 10
	// overflow stands for the plan, limit and rule once a metric has too many series.
	overflow = "(other)"
	// outcomeLabel is the place of the outcome among the labels of decisions.
	outcomeLabel = 3
)

// latencyBuckets are in seconds, from the memory store's time to Envoy's timeout.
var latencyBuckets = []float64{.000025, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2}

// waitBuckets are in seconds, up to the longest wait.
var waitBuckets = []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 240}

// Recorder keeps the metrics of decisions, their recent history, the top list and
// the shared-bucket detector. It is a prometheus.Collector, and is safe for concurrent use.
type Recorder struct {
	log *zap.Logger
	// identities puts the callers' names in the labels of the top list.
	identities bool

	decisions, shadows *counters.Table
	latency            prometheus.Histogram
	waits              *prometheus.HistogramVec
	topDesc            *prometheus.Desc
	sharedDesc         *prometheus.Desc
	top                topList
	detector           detector

	mu      sync.Mutex
	history []Second
	// totals counts all decisions up to the last tick.
	totals Second
	ticks  int
	// hasNewRefusals says that there were some since the top list was last logged.
	hasNewRefusals bool
}

// NewRecorder returns a recorder, whose Tick must be called each second. With
// identities, the metric of the top list names the callers.
func NewRecorder(log *zap.Logger, identities bool) *Recorder {
	topLabels := []string{"rank"}
	if identities {
		topLabels = append(topLabels, "identity")
	}
	return &Recorder{
		log:        log,
		identities: identities,
		decisions: counters.New([]string{"plan", "limit", "rule", "outcome"}, counters.Metric{
			Name: "plangate_decisions_total", Help: "Decisions. The rule and limit are those that refused.",
		}),
		shadows: counters.New([]string{"plan", "limit"}, counters.Metric{
			Name: "plangate_shadow_refusals_total", Help: "Requests that a shadow limit would have refused.",
		}),
		latency: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "plangate_decision_seconds", Help: "Time to decide, with the key lookup and the store.", Buckets: latencyBuckets,
		}),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "plangate_wait_seconds", Help: "Time that requests waited for room, by the plan or rule that lacked it.", Buckets: waitBuckets,
		}, []string{"plan", "for", "outcome"}),
		topDesc:    prometheus.NewDesc("plangate_top_refusals", "Refusals in the last minute of each of the ten most refused callers, by rank.", topLabels, nil),
		sharedDesc: prometheus.NewDesc("plangate_shared_buckets", "Addresses that seem to stand for many clients.", nil, nil),
	}
}

// Observe records a decision. For a policy's caller that it has seen, it allocates nothing.
func (r *Recorder) Observe(e *door.Event) {
	plan := planOrDomain(e)
	if e.WaitedFor == "" {
		r.latency.Observe(time.Since(e.Began).Seconds())
	} else {
		r.waits.WithLabelValues(plan, e.WaitedFor, string(e.Reason)).Observe(e.Waited.Seconds())
	}
	count(r.decisions, counters.Labels{plan, e.Limit, e.Rule, string(e.Reason)})
	for _, limit := range e.Shadowed {
		count(r.shadows, counters.Labels{plan, limit})
	}
	// A failure is not the caller's doing.
	if !isServed(e.Reason) && e.Reason != gate.Unavailable {
		r.top.add(refusalOf(e))
	}
	if usesAnonymousBucket(e) && isInternal(e.Address) {
		r.detector.sample(e.Request, e.Address, e.Policy)
	}
}

// planOrDomain is the label "plan". Descriptor files have no plans, so their domain takes its place.
func planOrDomain(e *door.Event) string { return cmp.Or(e.Plan, e.Domain) }

func count(table *counters.Table, labels counters.Labels) {
	row := table.Find(labels)
	if row == nil {
		row = table.Keep(counters.Labels{overflow, overflow, overflow, labels[outcomeLabel]})
	}
	row[0].Add(1)
}

func isServed(reason gate.Reason) bool {
	return reason == gate.Admitted || reason == gate.Exempt || reason == gate.Answered
}

func usesAnonymousBucket(e *door.Event) bool {
	counted := e.Reason == gate.Admitted || e.Reason == gate.Limited || e.Reason == gate.Banned
	return counted && e.Request != nil && e.Account == ""
}

// Tick closes the second that ends at now, and logs what is new. policy is the one in force, or nil.
func (r *Recorder) Tick(now time.Time, policy *plans.Policy) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recordSecondLocked(now)
	hadRefusals := r.top.closeSecond()
	r.hasNewRefusals = r.hasNewRefusals || hadRefusals
	r.ticks++
	if r.hasNewRefusals && r.ticks%logTopEvery == 0 {
		r.hasNewRefusals = false
		r.log.Info("the most refused callers of the last minute", zap.Objects("callers", r.top.ranked(ranks)))
	}
	if policy == nil {
		return
	}
	for _, bucket := range r.detector.review(now, &policy.Identity) {
		r.log.Warn("many clients share one anonymous bucket", zap.Inline(bucket))
	}
}

// Describe implements prometheus.Collector.
func (r *Recorder) Describe(descs chan<- *prometheus.Desc) {
	r.decisions.Describe(descs)
	r.shadows.Describe(descs)
	r.latency.Describe(descs)
	r.waits.Describe(descs)
	descs <- r.topDesc
	descs <- r.sharedDesc
}

// Collect implements prometheus.Collector.
func (r *Recorder) Collect(metrics chan<- prometheus.Metric) {
	r.decisions.Collect(metrics)
	r.shadows.Collect(metrics)
	r.latency.Collect(metrics)
	r.waits.Collect(metrics)
	metrics <- prometheus.MustNewConstMetric(r.sharedDesc, prometheus.GaugeValue, float64(len(r.detector.current())))
	// Every rank is there from the start, so that callers add no series.
	var top [ranks]Refused
	copy(top[:], r.top.ranked(ranks))
	for i, caller := range top {
		labels := []string{strconv.Itoa(i + 1)}
		if r.identities {
			labels = append(labels, caller.Identity)
		}
		metrics <- prometheus.MustNewConstMetric(r.topDesc, prometheus.GaugeValue, float64(caller.Refusals), labels...)
	}
}

// ownText is a copy that outlives its request, in the UTF-8 that labels and spans need.
func ownText(text string) string { return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) }
