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
	return s.watcher.Add(watch.Source{Name: "policy", Paths: []string{s.Policy}, Load: func() (func() error, error) {
		policy, err := plans.Load(s.Policy)
		isFile := !errors.Is(err, fs.ErrNotExist)
		if !isFile && (s.hasPolicy.Load() || !s.StandInFor(s.Policy)) {
			return nil, fmt.Errorf("there is no policy at %s; name one with --policy, or write one with plangate init", s.Policy)
		} else if !isFile {
			policy, err = s.standInPolicy()
		}
		return func() error {
			err := s.applyPolicy(policy)
			if err == nil {
				s.hasPolicy.Store(isFile)
			}
			return err
		}, err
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
