package replay

import (
	"iter"
	"maps"
	"slices"
	"time"
)

var periods = [...]struct {
	name    string
	seconds int64
}{{"second", 1}, {"minute", 60}, {"hour", 60 * 60}, {"day", 24 * 60 * 60}}

// peaks has one caller's busiest period of each length.
type peaks [len(periods)]struct {
	// number is that of the current period, counted from 1970, and count its requests so far.
	number, count int64
	highest       int64
}

func (p *peaks) add(now time.Time) {
	for i, period := range periods {
		peak := &p[i]
		number := now.Unix() / period.seconds
		if number != peak.number {
			peak.number = number
			peak.count = 0
		}
		peak.count++
		peak.highest = max(peak.highest, peak.count)
	}
}

// peakRates has a row for each plan and period.
func peakRates(callers iter.Seq[*caller]) []PeakRates {
	byPlan := map[string][]*caller{}
	for c := range callers {
		byPlan[c.plan] = append(byPlan[c.plan], c)
	}
	rows := []PeakRates{}
	for _, plan := range slices.Sorted(maps.Keys(byPlan)) {
		for i, period := range periods {
			var highest []int64
			for _, c := range byPlan[plan] {
				highest = append(highest, c.peaks[i].highest)
			}
			slices.Sort(highest)
			rows = append(rows, PeakRates{
				Plan:    plan,
				Per:     period.name,
				Callers: len(highest),
				P50:     percentile(highest, 50),
				P90:     percentile(highest, 90),
				P99:     percentile(highest, 99),
				Max:     percentile(highest, 100),
			})
		}
	}
	return rows
}

// percentile is the least of some sorted values that so many percent of them do not exceed.
func percentile(sorted []int64, percent int) int64 {
	rank := (len(sorted)*percent + 99) / 100
	return sorted[rank-1]
}
