package keys

import (
	"sync"
	"sync/atomic"
	"time"
	"unique"

	"golang.org/x/sync/singleflight"

	"github.com/plangate/plangate/internal/bounded"
	"github.com/plangate/plangate/internal/panics"
)

// Known and unknown keys are cached apart, so that a flood of guesses evicts no customer.
const (
	maxKnown   = 250_000
	maxUnknown = 50_000
)

// cache holds what a replica has found out about keys. A poll replaces a managed
// key that has changed. Whoever reads any other item checks that it still holds.
type cache struct {
	// epoch rises with each change to a key or an account, and with each forgetting.
	epoch atomic.Uint64

	known   bounded.Cache[digest, *entry]
	unknown bounded.Cache[digest, absence]
	// tokens has the latest verified token of each account.
	tokens bounded.Cache[string, *entry]
	// digests has those of the managed keys that were found by their IDs.
	digests bounded.Cache[string, digest]
	// parents has the plans of parent accounts that take theirs from their keys.
	parents bounded.Cache[string, parentsKey]
	fetches singleflight.Group
	// writes are those that follow a lookup, to the board and the budget.
	writes backgroundWrites
}

func newCache() *cache {
	return &cache{
		known:   bounded.NewCache[digest, *entry](maxKnown),
		unknown: bounded.NewCache[digest, absence](maxUnknown),
		tokens:  bounded.NewCache[string, *entry](maxKnown),
		digests: bounded.NewCache[string, digest](maxKnown),
		parents: bounded.NewCache[string, parentsKey](maxKnown),
	}
}

func (c *cache) setUnknown(sum digest, confirmed absence) {
	c.known.Invalidate(sum)
	c.unknown.Set(sum, confirmed)
}

// backgroundWrites runs writes that no request waits for. Unlike with a
// sync.WaitGroup, one may start while Wait is called.
type backgroundWrites struct{ running sync.RWMutex }

// Go starts a write.
func (w *backgroundWrites) Go(write func()) {
	w.running.RLock()
	go func() {
		defer w.running.RUnlock()
		panics.Log(write)
	}()
}

// Wait returns when the writes that were started before it have ended.
func (w *backgroundWrites) Wait() {
	w.running.Lock()
	defer w.running.Unlock()
}

// packedKey is a keyFacts in a third of the memory, as most keys share their plan and overrides with others.
type packedKey struct {
	id, lineage, account string
	expires              time.Time
	rest                 unique.Handle[keyFacts]
}

func pack(key keyFacts) packedKey {
	rest := keyFacts{plan: key.plan, own: key.own, revoked: key.revoked}
	return packedKey{id: key.id, lineage: key.lineage, account: key.account, expires: key.expires, rest: unique.Make(rest)}
}

func (p *packedKey) unpack() keyFacts {
	key := p.rest.Value()
	key.id = p.id
	key.lineage = p.lineage
	key.account = p.account
	key.expires = p.expires
	return key
}

// entry is a known key.
type entry struct {
	key packedKey
	// source is the one that answered. It is nil for a managed key.
	source *source
	// asked is when the source answered.
	asked time.Time
	// retry is when the source may next be asked, after a failure.
	retry time.Time
	// epoch is from before the source was asked.
	epoch uint64
	// validThrough is the latest epoch that is known not to void a source's answer.
	validThrough atomic.Uint64
	memo         grantMemo
}

func newEntry(key keyFacts, epoch uint64) *entry {
	e := &entry{key: pack(key), epoch: epoch}
	e.validThrough.Store(epoch)
	return e
}

// absence says that a key was unknown.
type absence struct {
	confirmed time.Time
	// epoch is that of the time. In any later one the key may exist.
	epoch  uint64
	source *source
}

// cached returns a key's entry, or nil, and whether that is the answer for now.
func (d *Directory) cached(sum digest) (e *entry, fresh bool) {
	if e, ok := d.cache.known.GetIfPresent(sum); ok {
		if e.source == nil {
			return e, true
		}
		return e, d.isFresh(e) || d.clock().Before(e.retry) && d.mayStandIn(e)
	}
	absent, ok := d.cache.unknown.GetIfPresent(sum)
	return nil, ok && absent.source == d.source && absent.epoch == d.cache.epoch.Load() &&
		d.clock().Sub(absent.confirmed) < d.policy.Lookup.UnknownCache
}

// isVoid reports whether a source's answer is forgotten, its key has been imported, or its source is no longer the policy's.
func (d *Directory) isVoid(e *entry) bool {
	if e.source != d.source {
		return true
	}
	checked := e.validThrough.Load()
	latest := d.cache.epoch.Load()
	if checked == latest {
		return false
	}
	if d.forgotten.afterEpoch(checked, &e.key) || d.managed.hasKey(e.key.id) {
		return true
	}
	e.validThrough.Store(latest)
	return false
}

// isFresh reports whether a source's answer is used without asking again. That
// ends sooner for a key that no longer works, as its owner may have paid.
func (d *Directory) isFresh(e *entry) bool {
	life := d.policy.Lookup.Cache
	key := e.key.unpack()
	if key.ended() != nil {
		life = min(life, d.policy.Lookup.UnknownCache)
	}
	if d.clock().Sub(e.asked) >= life || e.epoch < d.forgotten.gap.Load() || d.isVoid(e) {
		return false
	}
	return d.remembered(&e.memo) != nil || d.checkAgainstPolicy(key) == nil
}

// mayStandIn reports whether a source's answer may be used while the source fails.
func (d *Directory) mayStandIn(e *entry) bool {
	return d.clock().Sub(e.asked) < d.answerLife() && !d.isVoid(e)
}

// answerLife is the longest that a source's answer is used, fresh or stale.
func (d *Directory) answerLife() time.Duration { return d.policy.Lookup.Cache + d.policy.Lookup.Stale }
