package gate

import (
	"context"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// keyring finds keys. Its caches outlive any one policy.
type keyring struct {
	resolver *keys.Resolver
	// hasOwnSource says that the program looks keys up, whatever the policy says.
	hasOwnSource bool
}

func newKeyring(options keys.Options) keyring {
	return keyring{resolver: keys.NewResolver(options), hasOwnSource: options.Source != nil}
}

func (k keyring) under(policy *plans.Policy) policyKeys {
	return policyKeys{
		Directory:    k.resolver.For(policy),
		hasLookup:    k.hasOwnSource || policy.Lookup.Source != parsed.LookupSource{},
		sharedBudget: sharedBudgetOf(policy.Lookup.Budget),
	}
}

func (k keyring) close() error { return k.resolver.Close() }

// policyKeys finds keys under one policy.
type policyKeys struct {
	*keys.Directory
	hasLookup bool
	// sharedBudget is the lookup budget of an address that many clients share.
	sharedBudget *store.Terms
}

// Keys returns the keys, under the policy in force.
func (g *Gate) Keys() *keys.Directory { return g.current.Load().keys.Directory }

// Watch applies the changes that other replicas make to keys and accounts, until
// ctx ends or the gate is closed. A gate with managed keys or a lookup needs it running.
func (g *Gate) Watch(ctx context.Context) { g.keys.resolver.Watch(ctx, g.options.Failed) }
