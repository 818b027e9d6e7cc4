// Package replay runs access logs through draft policies, on the logs' own clock.
package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/plans"
)

// Draft is a policy to try. Run changes the policy, so it must serve nothing else.
type Draft struct {
	// Name is what the report calls it.
	Name   string
	Policy *plans.Policy
}

// Options say what to replay.
type Options struct {
	Draft Draft
	// Other, if set, is compared with Draft.
	Other *Draft
	Logs  []accesslog.Log
	// Plan is that of logged keys and accounts which a policy does not list. If
	// it is "", they count as callers without a key.
	Plan string
	// Top is the most callers in each list of the report.
	Top int
}

// shownUnreadable is the most unreadable lines that a report names.
const shownUnreadable = 20

// Run replays the logs. It asks no store and no key source, and its memory grows
// with the callers and not with the lines.
func Run(ctx context.Context, options Options) (*Report, error) {
	trials, err := newTrials(options)
	if err != nil {
		return nil, err
	}
	report := &Report{Unreadable: []accesslog.Unreadable{}}
	reading := accesslog.Options{Unreadable: report.addUnreadable}
	for _, t := range trials {
		defer t.gate.Close() // It has no connections and no failed settlements.
		reading.Headers = slices.Concat(reading.Headers, t.policy.ProtectedHeaders())
	}

	var seen coverage
	var changes differences
	for entry, err := range accesslog.Read(options.Logs, reading) {
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		now := report.advance(entry, &seen)
		seen.add(entry)
		if options.Other == nil {
			trials[0].replay(ctx, entry, now, nil)
			continue
		}
		pair := &verdictPair{changes: &changes}
		trials[0].replay(ctx, entry, now, pair.setFirst)
		trials[1].replay(ctx, entry, now, pair.setOther)
	}
	for _, t := range trials {
		t.finish(ctx)
	}

	report.Result = trials[0].result(&seen, options.Top)
	if options.Other != nil {
		report.Other = new(trials[1].result(&seen, options.Top))
		report.Difference = new(changes.summary(options.Top))
	}
	return report, nil
}

func newTrials(options Options) ([]*trial, error) {
	drafts := []Draft{options.Draft}
	if options.Other != nil {
		drafts = append(drafts, *options.Other)
	}
	var trials []*trial
	for _, draft := range drafts {
		if options.Plan != "" {
			_, err := draft.Policy.Plan(options.Plan)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", draft.Name, err)
			}
		}
		trials = append(trials, newTrial(draft, options.Plan))
	}
	return trials, nil
}

// advance counts an entry, and returns the time at which to decide it. That time
// never goes back, as no store's clock does.
func (r *Report) advance(entry *accesslog.Entry, seen *coverage) time.Time {
	if r.Requests == 0 {
		r.From = entry.Start.UTC()
	}
	r.Requests++
	if entry.Start.Before(r.To) {
		seen.late++
	} else {
		r.To = entry.Start.UTC()
	}
	return r.To
}

func (r *Report) addUnreadable(line accesslog.Unreadable) {
	r.UnreadableLines++
	if len(r.Unreadable) < shownUnreadable {
		r.Unreadable = append(r.Unreadable, line)
	}
}
