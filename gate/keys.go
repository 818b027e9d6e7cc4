package gate

import (
	"context"
	"errors"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

// keyring finds keys. Its caches outlive any one policy.
type keyring struct{ resolver *keys.Resolver }

func newKeyring(options keys.Options) keyring { return keyring{keys.NewResolver(options)} }

func (k keyring) under(policy *plans.Policy) policyKeys { return policyKeys{k.resolver.For(policy)} }

func (k keyring) close() error { return nil }

// policyKeys finds keys under one policy.
type policyKeys struct{ *keys.Directory }

// grantOfID returns the grant of the key with an id, or nil if none is known.
func (p *snapshot) grantOfID(ctx context.Context, id string) (*keys.Grant, error) {
	if !keys.IsID(id) {
		return nil, nil
	}
	for _, key := range p.Policy.Keys {
		if keys.ID(key.Digest) != id {
			continue
		}
		grant := &keys.Grant{ID: id, Account: key.Account, Plan: key.Plan}
		if key.Account == "" {
			grant.Account = "key:" + id
		}
		return grant, nil
	}
	record, err := p.keys.Get(ctx, id)
	if errors.Is(err, keys.ErrNotFound) || errors.Is(err, keys.ErrNoVault) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return record.Grant(p.Policy, id)
}

// Keys returns the keys, under the policy in force.
func (g *Gate) Keys() *keys.Directory { return g.current.Load().keys.Directory }

// Watch applies the changes that other replicas make to keys, until ctx ends. A
// gate with Options.Keys.Vault needs it running.
func (g *Gate) Watch(ctx context.Context) { keys.Watch(ctx, g.Keys, g.options.Failed) }
