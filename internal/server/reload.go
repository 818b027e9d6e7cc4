package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/plangate/plangate/envoy"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
)

func (s *service) loadPolicy(context.Context) error {
	hadFile := false
	return s.watcher.Add(watch.Source{Name: "policy", Paths: []string{s.Policy}, Load: func() (func() error, error) {
		policy, err := plans.Load(s.Policy)
		if !errors.Is(err, fs.ErrNotExist) {
			return func() error { hadFile = true; return s.applyPolicy(policy) }, err
		}
		if policy = s.policyWithoutFile(); policy == nil || hadFile {
			return nil, fmt.Errorf("there is no policy at %s; name one with --policy, or write one with plangate init", s.Policy)
		}
		return func() error { return s.applyPolicy(policy) }, nil
	}})
}

func (s *service) applyPolicy(policy *plans.Policy) error {
	if s.gate == nil {
		s.policy = policy
		return nil
	}
	if err := s.policyChanged(policy); err != nil {
		return err
	}
	if envoy.Differs(s.gate.Policy(), policy) {
		s.log.Warn("the new policy needs a new Envoy config; generate it with plangate envoy")
	}
	s.gate.SetPolicy(policy)
	return nil
}
