package keys

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/plangate/plangate/plans/parsed"
)

// staticKey is a key that the policy lists.
type staticKey struct {
	*parsed.StaticKey
	memo grantMemo
}

func (k *staticKey) facts() keyFacts {
	id := ID(k.Digest)
	key := keyFacts{id: id, account: cmp.Or(k.Account, "key:"+id), plan: k.Plan.Name, expires: k.Expires}
	if k.Own != nil {
		key.own = *k.Own
	}
	return key
}

// staticKeys indexes a policy's keys. Requests need only byDigest, so the other
// indexes are built on first use.
type staticKeys struct {
	byDigest  map[digest]*staticKey
	byAccount func() map[string][]*staticKey
	byID      func() map[string]*staticKey
	// accounts are sorted by compareAccounts.
	accounts func() []string
}

func indexStaticKeys(listed []parsed.StaticKey) *staticKeys {
	all := make([]staticKey, len(listed))
	index := &staticKeys{byDigest: make(map[digest]*staticKey, len(listed))}
	for i := range listed {
		all[i].StaticKey = &listed[i]
		index.byDigest[listed[i].Digest] = &all[i]
	}
	index.byAccount = sync.OnceValue(func() map[string][]*staticKey {
		byAccount := map[string][]*staticKey{}
		for i := range all {
			account := all[i].facts().account
			byAccount[account] = append(byAccount[account], &all[i])
		}
		return byAccount
	})
	index.byID = sync.OnceValue(func() map[string]*staticKey {
		byID := make(map[string]*staticKey, len(all))
		for i := range all {
			byID[ID(all[i].Digest)] = &all[i]
		}
		return byID
	})
	index.accounts = sync.OnceValue(func() []string { return slices.SortedFunc(maps.Keys(index.byAccount()), compareAccounts) })
	return index
}

func (d *Directory) staticGrant(ctx context.Context, key *staticKey) (*Grant, error) {
	// A remembered grant ends when its key does.
	grant := d.remembered(&key.memo)
	if grant != nil {
		return grant, nil
	}
	if hasPassed(key.Expires) {
		return nil, ErrExpired
	}
	return d.resolveAndRemember(ctx, key.facts(), &key.memo)
}
