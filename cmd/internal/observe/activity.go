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

// Activity is what one replica, or all of them, saw in the last few minutes.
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
func (r *Recorder) Activity(now time.Time) Activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Activity{
		At:            now.Unix(),
		Replicas:      1,
		Seconds:       slices.Clone(r.history),
		Top:           r.top.ranked(reportedRanks),
		SharedBuckets: r.detector.current(),
	}
}

// recordSecondLocked adds the decisions since the last tick to the history.
func (r *Recorder) recordSecondLocked(now time.Time) {
	var totals Second
	for labels, row := range r.decisions.All {
		count := row[0].Load()
		switch reason := gate.Reason(labels[outcomeLabel]); {
		case isServed(reason):
			totals.Admitted += count
		case reason == gate.Unavailable:
			totals.Failed += count
		default:
			totals.Refused += count
		}
	}
	if totals != r.totals {
		r.history = append(r.history, Second{
			At:       now.Unix(),
			Admitted: totals.Admitted - r.totals.Admitted,
			Refused:  totals.Refused - r.totals.Refused,
			Failed:   totals.Failed - r.totals.Failed,
		})
		r.totals = totals
	}
	r.history = slices.DeleteFunc(r.history, func(s Second) bool { return !isWithin(historySpan, s.At, now.Unix()) })
}

// isWithin reports whether a time lies less than span before now. Both are in Unix seconds.
func isWithin(span time.Duration, at, now int64) bool { return at > now-int64(span.Seconds()) }

// Merge adds other replicas' activity to this one's.
func (a Activity) Merge(others ...Activity) Activity {
	merged := Activity{At: a.At}
	seconds := map[int64]Second{}
	var topLists [][]Refused
	for _, replica := range append(others, a) {
		merged.Replicas += replica.Replicas
		for _, s := range replica.Seconds {
			if isWithin(historySpan, s.At, a.At) {
				seconds[s.At] = s.plus(seconds[s.At])
			}
		}
		if isWithin(freshFor, replica.At, a.At) {
			topLists = append(topLists, replica.Top)
			merged.SharedBuckets = append(merged.SharedBuckets, replica.SharedBuckets...)
		}
	}
	for _, at := range slices.Sorted(maps.Keys(seconds)) {
		merged.Seconds = append(merged.Seconds, seconds[at])
	}
	merged.Top = rank(ranks, topLists)
	slices.SortStableFunc(merged.SharedBuckets, compareBuckets)
	merged.SharedBuckets = slices.CompactFunc(merged.SharedBuckets, func(a, b SharedBucket) bool { return a.Address == b.Address })
	return merged
}

func (s Second) plus(other Second) Second {
	s.Admitted += other.Admitted
	s.Refused += other.Refused
	s.Failed += other.Failed
	return s
}
