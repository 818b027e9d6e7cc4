package server

import (
	"context"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/internal/watch"
)

// shownBacklogs is the most waiting callers that the dashboard lists.
const shownBacklogs = 20

// overviewReader reads what the dashboard's first view shows.
type overviewReader struct {
	engines   engines
	observers *observers
	watcher   *watch.Watcher
}

func (o overviewReader) read(ctx context.Context) admin.Overview {
	activity, warning := o.activity(ctx, time.Now())
	answer := admin.Overview{Activity: activity}
	if o.engines.gate != nil {
		answer.Waiting = o.engines.gate.Backlogs(shownBacklogs)
	}
	for _, source := range o.watcher.Rejected() {
		answer.Warnings = append(answer.Warnings,
			"The "+source+" on disk is rejected, and an older one is in force. The log has the cause, as does the Policy view for a policy.")
	}
	if warning != "" {
		answer.Warnings = append(answer.Warnings, warning)
	}
	return answer
}

// activity returns that of all replicas, and a warning if some is missing.
func (o overviewReader) activity(ctx context.Context, now time.Time) (activity observe.Activity, warning string) {
	recorder, board := o.observers.recorder, o.observers.board
	if recorder == nil {
		return observe.Activity{At: now.Unix()}, "This replica runs with --no-metrics, so it shows no traffic."
	}
	if board == nil {
		return recorder.Activity(now).Merge(), ""
	}
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	others, err := board.Others(ctx, o.engines.namespace, now)
	if err != nil {
		warning = "Only this replica is shown, as Redis does not answer."
	}
	return recorder.Activity(now).Merge(others...), warning
}
