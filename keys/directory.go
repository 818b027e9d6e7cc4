package keys

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/bounded"
	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/plans"
)

// findTimeout bounds the finding of one key, within Envoy's timeout.
const findTimeout = 1200 * time.Millisecond

// Directory finds keys under one policy. It is safe for concurrent use.
type Directory struct {
	policy  *plans.Policy
	options *Options
	clock   func() time.Time
	// number tells directories apart without keeping an old policy alive.
	number uint64
	static *staticKeys
	// ownPlans lets all keys with equal overrides share one plan.
	ownPlans bounded.Cache[planRecipe, ownPlan]

	// These pass from one Directory to the next.
	cache  *cache
	mirror *mirror
	// source is nil if there is no lookup.
	source *source
}

var directoriesMade atomic.Uint64

func newDirectory(policy *plans.Policy, options *Options, clock func() time.Time) *Directory {
	return &Directory{
		policy:   policy,
		options:  options,
		clock:    clock,
		number:   directoriesMade.Add(1),
		static:   indexStaticKeys(policy.Keys),
		ownPlans: bounded.NewCache[planRecipe, ownPlan](maxOwnPlans),
	}
}

// Budget pays for the questions that reach the source.
type Budget interface {
	// Reserve fails if the caller has asked about too many unknown keys.
	// Otherwise settle must be told whether this one was unknown too.
	Reserve(ctx context.Context) (settle func(unknown bool), err error)
}

// Find returns a key's grant, or nil and no error for an unknown key. Its error
// is ErrRevoked, ErrExpired, the budget's, or says why there is no answer. The
// budget may be nil. Find compares digests, so its timing says nothing of how
// close a guess was.
func (d *Directory) Find(ctx context.Context, key string, budget Budget) (*Grant, error) {
	sum := sha256.Sum256([]byte(key))
	if static := d.static.byDigest[sum]; static != nil {
		return d.staticGrant(ctx, static)
	}
	if d.source == nil && !d.mayBeManaged(key) || !keytext.IsWellFormed(key) {
		return nil, nil
	}
	found, fresh := d.cached(sum)
	if !fresh {
		var err error
		found, err = d.fetchOnce(ctx, key, sum, budget)
		if err != nil {
			return nil, err
		}
	}
	if found == nil {
		return nil, nil
	}
	return d.grantOf(ctx, found)
}

// FindByID is Find for the key with an ID. A source cannot be asked by ID, so it
// knows a looked-up key only for as long as that key's last answer is kept.
func (d *Directory) FindByID(ctx context.Context, id string) (*Grant, error) {
	if !IsID(id) {
		return nil, nil
	}
	if static := d.static.byID()[id]; static != nil {
		return d.staticGrant(ctx, static)
	}
	if d.options.Vault != nil {
		record, err := d.Manager().Get(ctx, id)
		if err == nil {
			key, err := record.facts()
			if err != nil {
				return nil, err
			}
			return d.grantOf(ctx, &entry{key: key})
		}
		if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	if d.source == nil {
		return nil, nil
	}
	shared := d.sharedAnswer(ctx, question{id: id})
	if shared == nil || !d.mayStandIn(shared) {
		return nil, nil
	}
	return d.grantOf(ctx, shared)
}

// SignIn returns the grant of a verified token's account and plan.
func (d *Directory) SignIn(ctx context.Context, account, plan string) (*Grant, error) {
	known, ok := d.cache.tokens.GetIfPresent(account)
	if ok && known.key.plan == plan && d.clock().Sub(known.asked) < d.policy.Lookup.Cache {
		return d.grantOf(ctx, known)
	}
	err := keytext.CheckAccount(account)
	if err != nil {
		return nil, err
	}
	// The caller may reuse the memory of its strings.
	known = &entry{key: keyFacts{account: strings.Clone(account), plan: strings.Clone(plan)}, asked: d.clock()}
	grant, err := d.grantOf(ctx, known)
	if err != nil {
		return nil, err
	}
	d.cache.tokens.Set(known.key.account, known)
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	d.noteAccount(ctx, known.key.account, accountNote{Answer: Answer{Plan: Text(known.key.plan)}, From: fromToken})
	return grant, nil
}

// mayBeManaged is false for a key that needs no look at the vault. Only an
// import adds keys that lack the prefix.
func (d *Directory) mayBeManaged(key string) bool {
	return d.options.Vault != nil && (strings.HasPrefix(key, Prefix) || !d.mirror.hasNoKeys())
}

// question is a key that is not freshly cached.
type question struct {
	key string
	sum digest
	id  string
	// began is the history's state before anything was read. A later change voids the answer.
	began moment
}

// fetchOnce lets parallel requests with one key share a fetch, which none of them can cancel.
func (d *Directory) fetchOnce(ctx context.Context, key string, sum digest, budget Budget) (*entry, error) {
	// A request under a new policy must not get the answer of the old one's source.
	flight := fmt.Sprint(d.number, " ", string(sum[:]))
	found, err, _ := d.cache.fetches.Do(flight, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), findTimeout)
		defer cancel()
		d.mirror.pollIfUnwatched(ctx)
		last, fresh := d.cached(sum)
		if fresh {
			return last, nil
		}
		return d.fetch(ctx, question{key: key, sum: sum, id: ID(sum), began: d.mirror.history.now()}, last, budget)
	})
	return found.(*entry), err
}

// fetch tries the managed keys and then the lookup, and caches the result. It
// returns nil for an unknown key. last is the key's earlier entry, or nil.
func (d *Directory) fetch(ctx context.Context, q question, last *entry, budget Budget) (*entry, error) {
	found, err := d.findManaged(ctx, q)
	// A key that the source has answered for does not depend on the vault.
	belongsToSource := last != nil && last.source != nil && !d.mirror.hasKey(q.id)
	if err != nil && !belongsToSource {
		return nil, fmt.Errorf("managed keys: %w", err)
	}
	if found == nil && d.source != nil {
		found, err = d.lookUp(ctx, q, last, budget)
		if err != nil {
			return nil, err
		}
	}
	if found == nil {
		d.cache.setUnknown(q.sum, absence{confirmed: d.clock(), change: q.began.change, source: d.source})
		return nil, nil
	}
	d.cache.known.Set(q.sum, found)
	return found, nil
}

// findManaged returns nil if the vault has no such key.
//
// The mirror knows which keys exist, so a guess needs no read. Only a key that
// was made since the last poll is missing from it. For the sake of those, a few
// keys a second are read all the same.
func (d *Directory) findManaged(ctx context.Context, q question) (*entry, error) {
	if !d.mayBeManaged(q.key) {
		return nil, nil
	}
	if d.mirror.isCurrent() && !d.mirror.hasKey(q.id) {
		isForSource := d.source != nil && !strings.HasPrefix(q.key, Prefix)
		if isForSource || !d.mirror.takeSpareRead() {
			return nil, nil
		}
	}
	text, _, err := d.mirror.read(ctx, q.id)
	if err != nil || text == "" {
		return nil, err
	}
	d.mirror.learn(q.id, text, byUse)
	record, err := parseRecord(q.id, text)
	if err != nil || record.SHA256 != hex.EncodeToString(q.sum[:]) {
		return nil, err
	}
	key, err := record.facts()
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", q.id, err)
	}
	return newEntry(key, q.began.change), nil
}
