package server

import (
	"context"
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

type lastRegistered struct{ *grpc.ServiceDesc }

func (r *lastRegistered) RegisterService(service *grpc.ServiceDesc, _ any) { r.ServiceDesc = service }

func TestCallsPastTheLimitAreShedUntilOthersEnd(t *testing.T) {
	s, registered := &service{Config: Config{MaxInFlight: 3}, metrics: prometheus.NewRegistry(), sampled: zap.NewNop()}, new(lastRegistered)
	entered := 0
	// Each call makes another while it is in flight.
	nest := func(any, context.Context, func(any) error, grpc.UnaryServerInterceptor) (any, error) {
		entered++
		return registered.Methods[0].Handler(nil, t.Context(), nil, nil)
	}
	s.newShedder(registered).RegisterService(&grpc.ServiceDesc{Methods: []grpc.MethodDesc{{Handler: nest}}}, nil)
	for _, want := range []int{3, 6} {
		if _, err := registered.Methods[0].Handler(nil, t.Context(), nil, nil); !errors.Is(err, errOverloaded) || entered != want {
			t.Errorf("%d calls entered, want %d; error %v", entered, want, err)
		}
	}
}
