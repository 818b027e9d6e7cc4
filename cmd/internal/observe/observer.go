// Package observe watches decisions: it counts them, ranks the most refused
// callers, and notices a bucket that many clients share. Its memory and its
// series are bounded whatever callers send, and it changes no decision.
package observe

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
)

const (
	// ranks is how many of the most refused callers the metrics and the log show.
	ranks = 10
	// logTopEvery is in ticks.
	logTopEvery = 10
)

// latencyBuckets are in seconds, from the memory store's time to Envoy's timeout.
var latencyBuckets = []float64{.000025, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2}

// Options configure an Observer.
type Options struct {
	// Policy returns the policy in force.
	Policy func() *plans.Policy
	Log    *zap.Logger
	// Identities puts the callers' names in the labels of the top list.
	Identities bool
}

// Observer is a prometheus.Collector of what it has seen. It is safe for concurrent use.
type Observer struct {
	Options
	decisions, shadows *counters
	latency            prometheus.Histogram
	topDesc            *prometheus.Desc
	sharedDesc         *prometheus.Desc
	top                topList
	detector           detector

	mu      sync.Mutex
	history []Second
	// totals is all that the history has held.
	totals Second
	ticks  int
	// unlogged says that there were refusals since the top list was last logged.
	unlogged bool
}

// New returns an observer, whose Tick must be called each second.
func New(options Options) *Observer {
	topLabels := []string{"rank"}
	if options.Identities {
		topLabels = append(topLabels, "identity")
	}
	return &Observer{
		Options:   options,
		decisions: newCounters("plangate_decisions_total", "Decisions. The rule and limit are those that refused.", "plan", "limit", "rule", "outcome"),
		shadows:   newCounters("plangate_shadow_refusals_total", "Requests that a shadow limit would have refused.", "plan", "limit"),
		latency: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "plangate_decision_seconds", Help: "Time to decide, with the key lookup and the store.", Buckets: latencyBuckets,
		}),
		topDesc:    prometheus.NewDesc("plangate_top_refusals", "Refusals in the last minute of the most refused callers.", topLabels, nil),
		sharedDesc: prometheus.NewDesc("plangate_shared_buckets", "Anonymous buckets that seem to hold many clients.", nil, nil),
	}
}

// Observe suits gate.Options. For a caller that it has seen, it allocates nothing.
func (o *Observer) Observe(_ context.Context, r *gate.Request, d *gate.Decision) {
	o.latency.Observe(time.Since(d.Began).Seconds())
	o.decisions.add(labels{d.Plan, d.Limit, d.Rule, string(d.Reason)})
	for _, limit := range d.Shadowed {
		o.shadows.add(labels{d.Plan, limit})
	}
	// A failure is not the caller's doing.
	if !isServed(d.Reason) && d.Reason != gate.Unavailable {
		o.top.add(identify(d, &o.Policy().Identity))
	}
	if d.Account == "" && isInternal(d.Address) && (d.Reason == gate.Admitted || d.Reason == gate.Limited || d.Reason == gate.Banned) {
		o.detector.sample(r, d.Address, o.Policy())
	}
}

func isServed(reason gate.Reason) bool {
	return reason == gate.Admitted || reason == gate.Exempt || reason == gate.Answered
}

// Tick closes the second that ends at now, and logs what is news.
func (o *Observer) Tick(now time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recordSecond(now)
	o.unlogged = o.top.advance() || o.unlogged
	if o.ticks++; o.unlogged && o.ticks%logTopEvery == 0 {
		o.unlogged = false
		o.Log.Info("the most refused callers of the last minute", zap.Objects("callers", o.top.ranked(ranks)))
	}
	for _, bucket := range o.detector.review(now, &o.Policy().Identity) {
		o.Log.Warn("many clients share one anonymous bucket", zap.Inline(bucket))
	}
}

// Describe implements prometheus.Collector.
func (o *Observer) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{o.decisions.desc, o.shadows.desc, o.latency.Desc(), o.topDesc, o.sharedDesc} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (o *Observer) Collect(metrics chan<- prometheus.Metric) {
	o.decisions.collect(metrics)
	o.shadows.collect(metrics)
	o.latency.Collect(metrics)
	metrics <- prometheus.MustNewConstMetric(o.sharedDesc, prometheus.GaugeValue, float64(len(o.detector.current())))
	// Every rank is there from the start, so that callers add no series.
	var top [ranks]Refused
	copy(top[:], o.top.ranked(ranks))
	for i, caller := range top {
		values := []string{strconv.Itoa(i + 1)}
		if o.Identities {
			values = append(values, caller.Identity)
		}
		metrics <- prometheus.MustNewConstMetric(o.topDesc, prometheus.GaugeValue, float64(caller.Refusals), values...)
	}
}
