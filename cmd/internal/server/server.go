// Package server runs plangate as a service. Run builds the parts in order, each
// from those before it, and closes them in the reverse order.
package server

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/descriptorservice"
	"github.com/plangate/plangate/cmd/internal/gctune"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
)

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, config Config, log *zap.Logger) (err error) {
	gctune.Start()
	env := process.NewEnv(log)
	// Inside Envoy the signals are Envoy's.
	if config.module == nil {
		env.Watcher.ReloadOnHangup()
	}

	policyFile, err := loadPolicy(config)
	if err != nil {
		return err
	}
	opened, err := openStores(config, policyFile.policy, env)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Backend.Close()) }()

	observers, err := newObservers(config.ObserveConfig, opened, env)
	if err != nil {
		return err
	}
	defer observers.close()
	storage, err := openBooks(ctx, config, policyFile.policy, opened, env)
	if err != nil && ctx.Err() != nil {
		log.Info("stopped before it could serve")
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storage.close()) }()
	defer env.Background.Stop()
	counters := observers.measure(opened.Guarded)
	ready := process.NewReadiness()

	engines := engines{namespace: config.namespace(policyFile.policy)}
	refusals := newRefusalLog(config.KeysConfig, opened.Backend, engines.namespace)
	if policyFile.policy != nil {
		engines.gate = newGate(policyFile.policy, counters, storage, observers.observe, refusals, env)
		defer func() { err = errors.Join(err, engines.gate.Close()) }()
	}
	engines.descriptors, err = descriptorservice.New(config.Flags, descriptorservice.Parts{
		Policy:   policyFile.policy,
		Counters: counters,
		Observe:  observers.observe,
		Ready:    ready,
	}, env)
	if err != nil {
		return err
	}

	adminAPI, err := newAdminAPI(config, engines, storage, refusals, env)
	if err != nil {
		return err
	}
	policyFile.watch(engines.gate, adminAPI, env)
	adminRoutes := newAdminRoutes(adminAPI, engines, observers, ready, env)
	adminPort, err := newAdminPort(config, adminRoutes, env)
	if err != nil {
		return err
	}
	ports, err := openDoors(config, adminPort, engines, observers, ready, env)
	if err != nil {
		return err
	}

	env.Background.Start(env.Watcher.Run)
	opened.WatchEvictions(env)
	env.Background.Start(func(ctx context.Context) { observers.tickEachSecond(ctx, engines) })
	return serve(ctx, replica{
		ports:   ports,
		store:   opened,
		storage: storage,
		engines: engines,
		ready:   ready,
		drain:   config.Drain,
		module:  config.module,
		env:     env,
	})
}

// openDoors builds the ways in for Envoy's requests, and returns all of the server's ports.
func openDoors(config Config, adminPort port, e engines, o *observers, ready *process.Readiness, env process.Env) ([]port, error) {
	if config.module != nil {
		return config.module.open(config, adminPort, e, env), nil
	}
	grpcPort, err := newGRPCPort(config, e, o, ready, env)
	return slices.Concat([]port{grpcPort, adminPort}, e.descriptorPorts(env)), err
}

// engines are what decides requests. At least one of the two is set.
type engines struct {
	// gate is nil without a policy.
	gate *gate.Gate
	// descriptors is nil without descriptor files.
	descriptors *descriptorservice.Service
	// namespace is the policy's, or else that of the descriptor files. A reload cannot change it.
	namespace string
}

// policy returns the policy in force, or nil.
func (e engines) policy() *plans.Policy {
	if e.gate == nil {
		return nil
	}
	return e.gate.Policy()
}

func (e engines) descriptorPorts(env process.Env) (ports []port) {
	if e.descriptors == nil {
		return nil
	}
	for _, p := range e.descriptors.Ports {
		ports = append(ports, newHTTPPort(p.Flag, p.Address, p.Routes, nil, env.Log))
	}
	return ports
}

// namespace is the one of a policy, which may be nil.
func (c *Config) namespace(policy *plans.Policy) string {
	if policy != nil {
		return policy.Namespace
	}
	return c.NamespaceBeside(nil)
}
