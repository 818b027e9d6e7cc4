package keys

import (
	"context"
	"sync"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// Options are the optional parts of a Resolver.
type Options struct {
	// Books have the managed keys and accounts. Without them there are none.
	Books *books.Books
	// Board shares the lookup's answers between replicas. Without it, each replica has its own.
	Board store.Board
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
// source, and what is known of the books. It is safe for concurrent use.
type Resolver struct {
	options Options
	clock   func() time.Time
	cache   *cache
	managed *managed
	// closed ends when Close is called.
	closed context.Context
	close  context.CancelFunc

	mu sync.Mutex
	// latest is the last Directory made. The next one takes over its parts.
	latest *Directory
}

// NewResolver returns a resolver that knows nothing yet. With Books or a Board, run Watch too.
func NewResolver(options Options) *Resolver {
	if options.Board == nil {
		// With a clock of its own, the store runs nothing in the background.
		options.Board = memstore.New(memstore.Options{Clock: time.Now})
	}
	r := &Resolver{options: options, clock: time.Now, cache: newCache()}
	r.managed = newManaged(options.Books, r.cache)
	r.closed, r.close = context.WithCancel(context.Background())
	return r
}

// For returns the keys under a policy, which replaces the one before it. The
// cache stays, but a source's answers count only for that source and namespace.
func (r *Resolver) For(policy *plans.Policy) *Directory {
	d := newDirectory(policy, r)
	r.mu.Lock()
	defer r.mu.Unlock()
	previous := r.latest
	r.latest = d

	if previous != nil && previous.policy.Namespace == policy.Namespace {
		d.forgotten = previous.forgotten
	} else {
		d.forgotten = newForgotten(r.options.Board, policy.Namespace, &r.cache.epoch)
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

// Watch applies the changes that other replicas make, until ctx ends or the
// resolver is closed. Call For first.
func (r *Resolver) Watch(ctx context.Context, failed func(error)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closed, cancel)()

	pollForgotten := func(ctx context.Context) error {
		d := r.directory()
		if d.source == nil {
			return nil
		}
		return d.forgotten.polls.pollForWatch(ctx)
	}
	// Either of the books and the store may be down without holding up the other.
	var tasks sync.WaitGroup
	tasks.Go(func() { repeat(ctx, failed, r.managed.polls.pollForWatch) })
	tasks.Go(func() { repeat(ctx, failed, pollForgotten) })
	tasks.Wait()
}

// Close ends Watch, and closes the connections to the policy's source. The
// Books and the Board stay the caller's to close.
func (r *Resolver) Close() error {
	r.close()
	d := r.directory()
	if d == nil || d.source == nil {
		return nil
	}
	d.cache.writes.Wait()
	return d.source.close()
}
