// Package server runs plangate as a service. Run builds the parts in order, each
// from those before it, and closes them in the reverse order.
package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/watch"
	"github.com/plangate/plangate/plans"
)

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, config Config, log *zap.Logger) (err error) {
	tuneGC()
	common := newCommon(log)

	policyFile, err := loadPolicy(config)
	if err != nil {
		return err
	}
	stores, err := openStores(config, policyFile.policy, common)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stores.backend.Close()) }()

	observers, err := newObservers(config.ObserveConfig, stores, common)
	if err != nil {
		return err
	}
	defer observers.close()
	defer common.background.stop()
	counters := observers.measure(stores.guarded)
	ready := newReadiness()

	engines := engines{namespace: config.namespace(policyFile.policy)}
	refusals := newRefusalLog(config.KeysConfig, stores.backend, engines.namespace)
	if policyFile.policy != nil {
		keyOptions := newKeyOptions(config.KeysConfig, stores.backend, common)
		engines.gate = newGate(policyFile.policy, counters, stores.backend, keyOptions, observers.observe, refusals, common)
		defer func() { err = errors.Join(err, engines.gate.Close()) }()
	}
	engines.descriptors, err = newDescriptorService(config.DescriptorsConfig, descriptorParts{
		policy:   policyFile.policy,
		counters: counters,
		observe:  observers.observe,
		ready:    ready,
	}, common)
	if err != nil {
		return err
	}

	adminAPI, err := newAdminAPI(config, engines, stores.backend, refusals, common)
	if err != nil {
		return err
	}
	policyFile.watch(engines.gate, adminAPI, common)
	adminRoutes := newAdminRoutes(adminAPI, engines, observers, ready, common)
	adminPort, err := newAdminPort(config, adminRoutes, common)
	if err != nil {
		return err
	}
	ports, err := openDoors(config, adminPort, engines, observers, ready, common)
	if err != nil {
		return err
	}

	common.background.start(common.watcher.Run)
	common.background.start(newEvictionWatch(stores, common).run)
	common.background.start(func(ctx context.Context) { observers.tickEachSecond(ctx, engines) })
	return serve(ctx, replica{
		ports:   ports,
		stores:  stores,
		engines: engines,
		ready:   ready,
		drain:   config.Drain,
		module:  config.module,
		common:  common,
	})
}

// openDoors builds the ways in for Envoy's requests, and returns all of the server's ports.
func openDoors(config Config, adminPort port, e engines, o *observers, ready *readiness, c common) ([]port, error) {
	if config.module != nil {
		return config.module.open(config, adminPort, e, c), nil
	}
	grpcPort, err := newGRPCPort(config, e, o, ready, c)
	return slices.Concat([]port{grpcPort, adminPort}, e.descriptorPorts()), err
}

// common is what every part may use.
type common struct {
	log *zap.Logger
	// sampled writes each message at most once a second, for what can happen to every request.
	sampled *zap.Logger
	metrics *prometheus.Registry
	// watcher loads files again when they change.
	watcher    *watch.Watcher
	background *background
}

func newCommon(log *zap.Logger) common {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	sampled := log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 1, 0)
	}))
	return common{log: log, sampled: sampled, metrics: metrics, watcher: watch.New(log, metrics), background: newBackground()}
}

// logStoreFailure is for the failures that no caller is told of.
func (c common) logStoreFailure(err error) {
	c.sampled.Error("the store failed outside a decision", zap.Error(err))
}

// engines are what decides requests. At least one of the two is set.
type engines struct {
	// gate is nil without a policy.
	gate *gate.Gate
	// descriptors is nil without descriptor files.
	descriptors *descriptorService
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

// maxBody is the most bytes of a request's body that Envoy may send. It does not
// depend on the rules: an Envoy may still send bodies for one that was just removed.
func (e engines) maxBody() int {
	if e.gate == nil {
		return 0
	}
	return e.gate.Policy().MaxBody
}

func (e engines) descriptorPorts() []port {
	if e.descriptors == nil {
		return nil
	}
	return e.descriptors.ports
}

// namespace is the one of a policy, which may be nil.
func (c *Config) namespace(policy *plans.Policy) string {
	if policy != nil {
		return policy.Namespace
	}
	return c.descriptorsNamespace(nil)
}
