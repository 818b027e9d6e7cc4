package server

import (
	"context"

	"github.com/plangate/plangate/plans"
)

// DescriptorsConfig is the flags for envoyproxy/ratelimit files.
type DescriptorsConfig struct{}

func (s *service) openDescriptors(context.Context) error { return nil }

// policyWithoutFile is the policy of a service that needs none, or else nil.
func (s *service) policyWithoutFile() *plans.Policy { return nil }
