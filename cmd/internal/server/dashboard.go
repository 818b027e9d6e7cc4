package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/plangate/plangate/cmd/internal/admin"
	"github.com/plangate/plangate/cmd/internal/dashboard"
	"github.com/plangate/plangate/cmd/internal/observe"
)

// overview is what the dashboard's first view asks for each second.
type overview struct {
	observe.Activity
	Warnings []string `json:"warnings,omitempty"`
}

func (s *service) mountDashboard(context.Context) error {
	if s.AdminToken == "" {
		return nil
	}
	dashboard.Mount(s.mux)
	s.mux.Handle("GET /dashboard/activity", admin.RequireToken(s.AdminToken, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(s.overview(r.Context())) // Only a client that has left makes it fail.
	})))
	return nil
}

func (s *service) overview(ctx context.Context) overview {
	now := time.Now()
	o := overview{Activity: observe.Activity{At: now.Unix()}, Warnings: s.rejectedFiles()}
	if s.Descriptors != "" {
		o.Warnings = append(o.Warnings, "Calls that descriptor files answer are not shown here. /metrics counts them, under ratelimit_service_.")
	}
	if s.observer == nil {
		o.Warnings = append(o.Warnings, "This replica runs with --no-metrics, so it shows no traffic.")
		return o
	}
	var others []observe.Activity
	if s.board != nil {
		ctx, cancel := context.WithTimeout(ctx, boardTimeout)
		defer cancel()
		var err error
		if others, err = s.board.Others(ctx, s.gate.Policy().Namespace, now); err != nil {
			o.Warnings = append(o.Warnings, "Only this replica is shown, as Redis did not give the others: "+err.Error())
		}
	}
	o.Activity = s.observer.Activity(now).Merge(others...)
	return o
}

// rejectedFiles reads the metric on which the alert fires, so that the two agree.
func (s *service) rejectedFiles() (warnings []string) {
	families, _ := s.metrics.Gather() // It returns all that it could gather.
	for _, family := range families {
		for _, source := range family.GetMetric() {
			if family.GetName() == "plangate_reload_failing" && source.GetGauge().GetValue() > 0 {
				warnings = append(warnings, "The "+source.GetLabel()[0].GetValue()+" on disk is rejected, and an older one is in force. The log has the cause.")
			}
		}
	}
	return warnings
}
