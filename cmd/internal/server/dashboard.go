package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/internal/watch"
)

// overview is what the dashboard's first view asks for each second.
type overview struct {
	observe.Activity
	Warnings []string `json:"warnings,omitempty"`
}

type overviewHandler struct {
	engines   engines
	observers *observers
	watcher   *watch.Watcher
}

func (h overviewHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	activity, warning := h.activity(r.Context(), time.Now())
	answer := overview{Activity: activity}
	for _, source := range h.watcher.Rejected() {
		answer.Warnings = append(answer.Warnings,
			"The "+source+" on disk is rejected, and an older one is in force. The log has the cause, as does the Policy view for a policy.")
	}
	if warning != "" {
		answer.Warnings = append(answer.Warnings, warning)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(answer) // Only a client that has left makes it fail.
}

// activity returns that of all replicas, and a warning if some is missing.
func (h overviewHandler) activity(ctx context.Context, now time.Time) (activity observe.Activity, warning string) {
	recorder, board := h.observers.recorder, h.observers.board
	if recorder == nil {
		return observe.Activity{At: now.Unix()}, "This replica runs with --no-metrics, so it shows no traffic."
	}
	if board == nil {
		return recorder.Activity(now).Merge(), ""
	}
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	others, err := board.Others(ctx, h.engines.namespace, now)
	if err != nil {
		warning = "Only this replica is shown, as Redis does not answer."
	}
	return recorder.Activity(now).Merge(others...), warning
}
