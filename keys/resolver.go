package keys

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/plangate/plangate/internal/sha"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

const (
	// Known and unknown keys are cached apart, so that a flood of guesses evicts no customer.
	maxKnown   = 250_000
	maxUnknown = 50_000
	// Timeout bounds the finding of one key, within Envoy's timeout.
	Timeout = 1200 * time.Millisecond
)

// Options are the optional parts of a Resolver.
type Options struct {
	// Vault has the managed keys, and shares the lookup's answers between replicas.
	Vault store.Vault
	// Source replaces the policy's lookup.
	Source Source
	// OpenSQL opens the policy's SQL lookup. It is sqlsource.Open, in a program
	// that is willing to link the drivers.
	OpenSQL func(dsn, query string) (source Source, closer func() error, err error)
	// Observe hears of each question to the source. An unknown key has neither
	// an answer nor an error.
	Observe func(answer *Answer, err error, took time.Duration)
}

// Resolver finds keys. It is safe for concurrent use.
type Resolver struct {
	options Options
	clock   func() time.Time

	known *otter.Cache[Digest, *entry]
	// unknown has when each key's absence was last confirmed.
	unknown *otter.Cache[Digest, time.Time]
	// accounts has the latest answer for each account that was looked up or signed in.
	accounts *otter.Cache[string, Answer]
	flights  singleflight.Group
	// asking bounds the questions in flight to the source.
	asking chan struct{}

	// mu orders the caching of an answer against the forgetting of it. An answer
	// that was asked for in an earlier generation is used once, and not kept.
	mu         sync.Mutex
	generation uint64
	source     openSource
	// syncing guards position, the last event that was applied.
	syncing  sync.Mutex
	position string
	// vaultUnused says that no managed key was ever written.
	vaultUnused atomic.Bool
}

// NewResolver returns a resolver with empty caches. With a Vault, run Watch too.
func NewResolver(options Options) *Resolver {
	return &Resolver{
		options: options, clock: time.Now, asking: make(chan struct{}, maxAsking),
		known:    otter.Must(&otter.Options[Digest, *entry]{MaximumSize: maxKnown}),
		unknown:  otter.Must(&otter.Options[Digest, time.Time]{MaximumSize: maxUnknown}),
		accounts: otter.Must(&otter.Options[string, Answer]{MaximumSize: maxKnown}),
	}
}

// entry is a cached answer. Only its grant changes.
type entry struct {
	id string
	Answer
	managed, revoked bool
	// asked is when a lookup's answer was given, and retry when the source may
	// next be asked after a failure.
	asked, retry time.Time
	// forgotten says that only the source itself may answer again.
	forgotten bool
	grant     *atomic.Pointer[boundGrant]
}

// boundGrant is an answer as one Directory's policy reads it.
type boundGrant struct {
	Grant
	directory uint64
}

func newEntry(id string, answer Answer) *entry {
	return &entry{id: id, Answer: answer, grant: new(atomic.Pointer[boundGrant])}
}

// Directory is a Resolver under one policy.
type Directory struct {
	*Resolver
	policy *plans.Policy
	// number tells directories apart without keeping an old policy alive.
	number uint64
	static map[Digest]*Grant
	// staticAccounts is built on first use.
	staticAccounts func() map[string][]*Grant
}

var directories atomic.Uint64

// For indexes a policy's keys. The caches outlive any one policy.
func (r *Resolver) For(policy *plans.Policy) *Directory {
	d := &Directory{Resolver: r, policy: policy, number: directories.Add(1), static: make(map[Digest]*Grant, len(policy.Keys))}
	d.staticAccounts = sync.OnceValue(d.indexStaticAccounts)
	grants := make([]Grant, len(policy.Keys))
	for i, key := range policy.Keys {
		own := "key:" + ID(key.Digest)
		grants[i] = Grant{ID: own[len("key:"):], Account: cmp.Or(key.Account, own), Plan: key.Plan, Expires: key.Expires}
		d.static[key.Digest] = &grants[i]
	}
	return d
}

// Budget pays for the questions that reach the source.
type Budget interface {
	// Reserve fails if the caller has asked about too many unknown keys.
	// Otherwise settle must be told whether this one was unknown too.
	Reserve(ctx context.Context) (settle func(unknown bool), err error)
}

// Find returns a key's grant, or nil and no error for an unknown key. Its error
// is ErrRevoked, ErrExpired, the budget's, or says why there is no answer. It
// looks up digests, so its timing says nothing of how close a guess was.
func (d *Directory) Find(ctx context.Context, key string, budget Budget) (*Grant, error) {
	digest := sha.OfText(key)
	if grant := d.static[digest]; grant != nil {
		return grant, grant.check()
	}
	if !d.hasSource() && !d.mayBeManaged(key) || !plans.IsWellFormedKey(key) {
		return nil, nil
	}
	e, fresh := d.cached(digest)
	if !fresh {
		var err error
		if e, err = d.fetchOnce(ctx, key, digest, budget); err != nil {
			return nil, err
		}
	}
	if e == nil {
		return nil, nil
	}
	grant, err := d.grantOf(e)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", e.id, err)
	}
	return grant, grant.check()
}

func (d *Directory) mayBeManaged(key string) bool {
	return d.options.Vault != nil && (!d.vaultUnused.Load() || strings.HasPrefix(key, Prefix))
}

// cached returns what is known of a key, and whether that is fresh. A key that
// is freshly known to be unknown has no entry.
func (d *Directory) cached(digest Digest) (e *entry, fresh bool) {
	if e, ok := d.known.GetIfPresent(digest); ok {
		return e, e.managed || d.isFresh(e) || d.clock().Before(e.retry) && d.isUsable(e)
	}
	confirmed, ok := d.unknown.GetIfPresent(digest)
	return nil, ok && d.clock().Sub(confirmed) < d.policy.Lookup.UnknownCache
}

func (d *Directory) grantOf(e *entry) (*Grant, error) {
	if bound := e.grant.Load(); bound != nil && bound.directory == d.number {
		return &bound.Grant, nil
	}
	grant, err := e.Grant(d.policy, e.id)
	switch {
	case e.revoked:
		// Its plan may be long gone from the policy.
		grant = &Grant{ID: e.id, Revoked: true}
	case err != nil:
		return nil, err
	}
	e.grant.Store(&boundGrant{*grant, d.number})
	return grant, nil
}

// fetchOnce lets parallel requests with one key share a fetch, which none of them can cancel.
func (d *Directory) fetchOnce(ctx context.Context, key string, digest Digest, budget Budget) (*entry, error) {
	found, err, _ := d.flights.Do(string(digest[:]), func() (any, error) {
		d.mu.Lock()
		f := fetch{Directory: d, key: key, digest: digest, id: ID(digest), generation: d.generation}
		d.mu.Unlock()
		last, fresh := d.cached(digest)
		if fresh {
			return last, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
		defer cancel()
		return f.run(ctx, last, budget)
	})
	return found.(*entry), err
}

// fetch is the finding of one key that is not freshly cached.
type fetch struct {
	*Directory
	key, id    string
	digest     Digest
	generation uint64
}

func (f *fetch) run(ctx context.Context, last *entry, budget Budget) (*entry, error) {
	if f.mayBeManaged(f.key) {
		record, _, err := f.read(ctx, f.id)
		if err != nil && last == nil {
			return nil, fmt.Errorf("managed keys: %w", err)
		}
		if record != nil && record.SHA256 == fmt.Sprintf("%x", f.digest) {
			e := newEntry(f.id, record.Answer)
			e.managed, e.revoked = true, record.Revoked != ""
			f.remember(e)
			return e, nil
		}
	}
	if f.hasSource() {
		return f.lookUp(ctx, last, budget)
	}
	f.remember(nil)
	return nil, nil
}

// remember caches an entry, or nil for an unknown key. It reports whether the
// answer is still current.
func (f *fetch) remember(e *entry) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.generation != f.Resolver.generation:
		return false
	case e == nil:
		f.known.Invalidate(f.digest)
		f.unknown.Set(f.digest, f.clock())
	default:
		f.known.Set(f.digest, e)
	}
	return true
}
