package keys

import (
	"context"
	"crypto/sha256"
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
	cache     *cache
	managed   *managed
	forgotten *forgotten
	// source is nil if there is no lookup.
	source *source
}

var directoriesMade atomic.Uint64

func newDirectory(policy *plans.Policy, r *Resolver) *Directory {
	return &Directory{
		policy:   policy,
		options:  &r.options,
		clock:    r.clock,
		cache:    r.cache,
		managed:  r.managed,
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
	if found == nil && d.mayBeManaged(key) {
		return nil, d.checkNoneIsMissed(ctx)
	}
	if found == nil {
		return nil, nil
	}
	return d.grantOf(ctx, found)
}

// checkNoneIsMissed fails while the books do not answer. A key that this replica has
// not heard of may then be a new customer's, who must not be taken for a stranger.
func (d *Directory) checkNoneIsMissed(ctx context.Context) error {
	err := d.managed.checkCurrent(ctx)
	if err != nil {
		return fmt.Errorf("managed keys: %w", err)
	}
	return nil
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
	sum, _ := d.cache.digests.GetIfPresent(id)
	known, isCached := d.cache.known.GetIfPresent(sum)
	if isCached && known.source == nil {
		return d.grantOf(ctx, known)
	}
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	d.managed.polls.pollIfUnwatched(ctx)
	if d.source != nil && !d.managed.hasKey(id) {
		shared := d.sharedAnswer(ctx, d.newQuestion(ctx, id))
		if shared != nil && d.mayStandIn(shared) {
			return d.grantOf(ctx, shared)
		}
	}
	key, err := d.managed.readKey(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("managed keys: %w", err)
	}
	if key.entry == nil {
		return nil, d.checkNoneIsMissed(ctx)
	}
	d.cache.digests.Set(key.key.id, key.sum)
	return d.grantOf(ctx, key.entry)
}

// SignIn returns the grant of a verified token's account and plan.
func (d *Directory) SignIn(ctx context.Context, account, plan string) (*Grant, error) {
	known, ok := d.cache.tokens.GetIfPresent(account)
	if ok && known.key.unpack().plan == plan && d.clock().Sub(known.asked) < d.policy.Lookup.Cache {
		return d.grantOf(ctx, known)
	}
	err := keytext.CheckAccount(account)
	if err != nil {
		return nil, err
	}
	// The caller may reuse the memory of its strings.
	known = &entry{key: pack(keyFacts{account: strings.Clone(account), plan: strings.Clone(plan)}), asked: d.clock()}
	grant, err := d.grantOf(ctx, known)
	if err != nil {
		return nil, err
	}
	d.cache.tokens.Set(known.key.account, known)
	ctx, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	d.noteAccount(ctx, known.key.account, accountNote{Answer: Answer{Plan: Text(plan)}, From: fromToken})
	return grant, nil
}

// mayBeManaged is false for a key that needs no look at the books. Only an
// import adds keys that lack the prefix.
func (d *Directory) mayBeManaged(key string) bool {
	return d.managed.books != nil && (strings.HasPrefix(key, Prefix) || !d.managed.isEmpty())
}

// question is a key that is not freshly cached.
type question struct {
	key string
	sum digest
	id  string
	// epoch and cursor are from before anything was read. A later forgetting voids the answer.
	epoch  uint64
	cursor string
}

func (d *Directory) newQuestion(ctx context.Context, id string) question {
	if d.source != nil {
		d.forgotten.polls.pollIfUnwatched(ctx)
	}
	return question{id: id, cursor: d.forgotten.position(), epoch: d.cache.epoch.Load()}
}

// fetchOnce lets parallel requests with one key share a fetch, which none of them can cancel.
func (d *Directory) fetchOnce(ctx context.Context, key string, sum digest, budget Budget) (*entry, error) {
	// A request under a new policy must not get the answer of the old one's source.
	flight := fmt.Sprint(d.number, " ", string(sum[:]))
	found, err, _ := d.cache.fetches.Do(flight, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), findTimeout)
		defer cancel()
		d.managed.polls.pollIfUnwatched(ctx)
		q := d.newQuestion(ctx, ID(sum))
		q.key = key
		q.sum = sum
		last, fresh := d.cached(sum)
		if fresh {
			return last, nil
		}
		return d.fetch(ctx, q, last, budget)
	})
	return found.(*entry), err
}

// fetch tries the managed keys and then the lookup, and caches the result. It
// returns nil for an unknown key. last is the key's earlier entry, or nil.
func (d *Directory) fetch(ctx context.Context, q question, last *entry, budget Budget) (*entry, error) {
	inBooks, booksErr := d.findManaged(ctx, q)
	if inBooks != nil {
		return inBooks, nil
	}
	// The source's keys do not depend on the books.
	if d.source != nil && !d.managed.hasKey(q.id) {
		found, err := d.lookUp(ctx, q, last, budget)
		if err != nil {
			return nil, err
		}
		if found != nil {
			d.cache.known.Set(q.sum, found)
			return found, nil
		}
	}
	if booksErr != nil {
		return nil, fmt.Errorf("managed keys: %w", booksErr)
	}
	d.cache.setUnknown(q.sum, absence{confirmed: d.clock(), epoch: q.epoch, source: d.source})
	return nil, nil
}

// findManaged returns nil if the books have no such key.
func (d *Directory) findManaged(ctx context.Context, q question) (*entry, error) {
	if !d.mayBeManaged(q.key) {
		return nil, nil
	}
	if d.source != nil && !d.managed.hasKey(q.id) {
		if !strings.HasPrefix(q.key, Prefix) && d.managed.lacksKey(q.id) {
			return nil, nil
		}
		// This leaves time for the source.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, noteTimeout)
		defer cancel()
	}
	key, err := d.managed.readKey(ctx, q.id)
	if key.sum != q.sum {
		return nil, err
	}
	return key.entry, err
}
