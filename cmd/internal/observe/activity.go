package observe

import (
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/gate"
)

const (
	// historySpan is how far back an Activity goes.
	historySpan = 5 * time.Minute
	// freshFor is how long a replica's top list and warnings count, if it reports no more.
	freshFor = 10 * time.Second
	// reportedRanks is longer than any list shown, as a caller's rank differs between replicas.
	reportedRanks = 50
)

// Second counts the decisions of one second.
type Second struct {
	// At is in Unix seconds.
	At       int64  `json:"at"`
	Admitted uint64 `json:"admitted,omitempty"`
	Refused  uint64 `json:"refused,omitempty"`
	// Failed is the decisions that ended in 503.
	Failed uint64 `json:"failed,omitempty"`
}

// Activity is what one replica, or all of them, saw of late.
type Activity struct {
	// At is in Unix seconds.
	At       int64 `json:"at"`
	Replicas int   `json:"replicas"`
	// Seconds is in order, and leaves out those with no decision.
	Seconds       []Second       `json:"seconds,omitempty"`
	Top           []Refused      `json:"top,omitempty"`
	SharedBuckets []SharedBucket `json:"shared_buckets,omitempty"`
}

// Activity returns what this replica saw up to its last Tick.
func (o *Observer) Activity(now time.Time) Activity {
	o.mu.Lock()
	defer o.mu.Unlock()
	return Activity{At: now.Unix(), Replicas: 1, Seconds: slices.Clone(o.history), Top: o.top.ranked(reportedRanks), SharedBuckets: o.detector.current()}
}

func (o *Observer) recordSecond(now time.Time) {
	var totals Second
	for l, count := range *o.decisions.series.Load() {
		switch reason := gate.Reason(l.outcome()); {
		case isServed(reason):
			totals.Admitted += count.Load()
		case reason == gate.Unavailable:
			totals.Failed += count.Load()
		default:
			totals.Refused += count.Load()
		}
	}
	if totals != o.totals {
		o.history = append(o.history, Second{now.Unix(), totals.Admitted - o.totals.Admitted, totals.Refused - o.totals.Refused, totals.Failed - o.totals.Failed})
		o.totals = totals
	}
	o.history = slices.DeleteFunc(o.history, func(s Second) bool { return s.At <= now.Add(-historySpan).Unix() })
}

// Merge adds other replicas' activity to this one's.
func (a Activity) Merge(others ...Activity) Activity {
	merged := Activity{At: a.At}
	seconds := map[int64]Second{}
	var tops [][]Refused
	for _, replica := range append(others, a) {
		merged.Replicas += replica.Replicas
		for _, s := range replica.Seconds {
			if sum := seconds[s.At]; s.At > a.At-int64(historySpan.Seconds()) {
				seconds[s.At] = Second{s.At, sum.Admitted + s.Admitted, sum.Refused + s.Refused, sum.Failed + s.Failed}
			}
		}
		if replica.At > a.At-int64(freshFor.Seconds()) {
			tops, merged.SharedBuckets = append(tops, replica.Top), append(merged.SharedBuckets, replica.SharedBuckets...)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(seconds)) {
		merged.Seconds = append(merged.Seconds, seconds[at])
	}
	merged.Top = rank(ranks, tops)
	slices.SortStableFunc(merged.SharedBuckets, compareBuckets)
	merged.SharedBuckets = slices.CompactFunc(merged.SharedBuckets, func(a, b SharedBucket) bool { return a.Address == b.Address })
	return merged
}
