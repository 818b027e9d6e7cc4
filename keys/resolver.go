package keys

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// Options are the optional parts of a Resolver.
type Options struct {
	// Vault keeps managed keys and accounts, and shares the lookup's answers
	// between replicas.
	Vault store.Vault
	// AssumeDurable vouches for a Vault that cannot show that it keeps its data
	// through a crash. Without it, no key or account is added to such a vault.
	AssumeDurable bool
	// Restored hears that the Vault had lost keys or accounts, or changes to
	// them. The default reports that to Watch's failed.
	Restored func(Restoration)
	// Source replaces the policy's lookup.
	Source Source
	// OpenSQL opens the policy's SQL lookup. Set it to sqlsource.Open, which
	// links the drivers.
	OpenSQL func(dsn, query string) (source Source, closer func() error, err error)
	// Observe hears of each question to the source. An unknown key has neither
	// an answer nor an error.
	Observe func(answer *Answer, err error, took time.Duration)
}

// Resolver holds what outlives a policy: the cache, the connection to the
// source, and the mirror of the vault. It is safe for concurrent use.
type Resolver struct {
	options Options
	clock   func() time.Time
	// closed ends when Close is called.
	closed context.Context
	close  context.CancelFunc

	mu sync.Mutex
	// latest is the last Directory made. The next one takes over its parts.
	latest *Directory
}

// NewResolver returns a resolver that knows nothing yet. With a Vault, run Watch too.
func NewResolver(options Options) *Resolver {
	r := &Resolver{options: options, clock: time.Now}
	r.closed, r.close = context.WithCancel(context.Background())
	return r
}

// For returns the keys under a policy, which replaces the one before it. The
// cache stays unless the namespace has changed, but a source's answers count
// only for that source.
func (r *Resolver) For(policy *plans.Policy) *Directory {
	d := newDirectory(policy, &r.options, r.clock)
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.latest
	r.latest = d

	if previous != nil && previous.policy.Namespace == policy.Namespace {
		d.cache = previous.cache
		d.mirror = previous.mirror
	} else {
		d.cache = newCache()
		d.mirror = newMirror(r.options.Vault, policy.Namespace)
	}

	settings := policy.Lookup.Source
	if previous != nil && (r.options.Source != nil || previous.policy.Lookup.Source == settings) {
		d.source = previous.source
		return d
	}
	d.source = openSource(settings, &r.options)
	if previous != nil && previous.source != nil {
		// The questions in flight end first. Nobody is left to hear of a failure.
		replaced := previous.source
		closeSource := func() { _ = replaced.close() }
		time.AfterFunc(findTimeout, func() { panics.Log(closeSource) })
	}
	return d
}

func (r *Resolver) directory() *Directory {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// pollEvery lets a change reach every replica within a second. Polling a log,
// unlike a subscription, misses nothing while a connection is down.
const pollEvery = 250 * time.Millisecond

// Watch applies the changes that other replicas make, and restores what the
// vault loses, until ctx ends or the resolver is closed. Call For first.
func (r *Resolver) Watch(ctx context.Context, failed func(error)) {
	if r.options.Vault == nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closed, cancel)()

	restored := r.options.Restored
	if restored == nil {
		restored = func(restoration Restoration) { failed(restoration.asError()) }
	}
	// Reading a large vault takes seconds, in which revocations must still arrive.
	var tasks sync.WaitGroup
	tasks.Go(func() { repeat(ctx, failed, func() error { return r.directory().mirror.poll(ctx) }) })
	tasks.Go(func() { repeat(ctx, failed, func() error { return r.directory().mirror.compareIfDue(ctx, restored) }) })
	tasks.Wait()
}

// repeat runs a task, with a pause of pollEvery between runs, until ctx ends.
func repeat(ctx context.Context, failed func(error), task func() error) {
	for ctx.Err() == nil {
		err := panics.Catch(task)
		if err != nil && ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// Close ends Watch, and closes the connections to the policy's source. The
// Vault stays the caller's to close.
func (r *Resolver) Close() error {
	r.close()
	d := r.directory()
	if d == nil || d.source == nil {
		return nil
	}
	d.cache.writes.Wait()
	return d.source.close()
}
