package server

import (
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/stores"
	"github.com/plangate/plangate/plans"
)

// openStores opens the store. policy is nil where descriptor files stand alone.
func openStores(config Config, policy *plans.Policy, env process.Env) (stores.Stores, error) {
	opened, err := stores.Open(stores.Config{
		URL:        config.Store,
		RedisFlags: config.RedisFlags,
		// The other half of the calls in flight stays free for answers by on_store_error.
		MaxWaiting: (config.MaxInFlight + 1) / 2,
	}, env)
	if err != nil {
		return stores.Stores{}, err
	}
	if opened.Kind == "memory" && config.Books != "" {
		env.Log.Warn("on the memory store each replica counts alone, so several that share the books admit too much; --store names another")
	} else if opened.Kind == "memory" && (config.HasDescriptors() || policy.KeepUsage > 0) {
		env.Log.Warn("on the memory store each replica counts alone, and counts and daily usage are lost on exit; --store names another")
	}
	return opened, nil
}
