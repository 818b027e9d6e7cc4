package server

import (
	"context"

	"go.uber.org/zap"

	"github.com/plangate/plangate/gate"
)

// ObserveConfig is the flags for metrics, traces and the decision log.
type ObserveConfig struct{}

func (s *service) observe(context.Context) error {
	s.gateOptions.Observe = func(_ context.Context, _ *gate.Request, d *gate.Decision) {
		if d.Err != nil {
			s.sampled.Error("cannot count a request", zap.Error(d.Err))
		}
		if len(d.Shadowed) > 0 {
			s.sampled.Info("a shadow limit would have refused", zap.Strings("limits", d.Shadowed))
		}
	}
	return nil
}

func (s *service) mountDashboard(context.Context) error { return nil }
