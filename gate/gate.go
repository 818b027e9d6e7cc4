// Package gate decides requests: it finds who is calling and which limits
// apply, and charges all of them, or none, in one call to a store.
package gate

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// Options are the optional parts of a Gate.
type Options struct {
	// Keys says where keys are found besides the policy. Keys.Source is a lookup
	// of the program's own.
	Keys keys.Options
	// Bucket names the counters that a request uses under a rule, or under its
	// plan where rule is "". Returning "" keeps the policy's choice.
	Bucket func(ctx context.Context, r *Request, caller Caller, rule string) string
	// Limits replaces a request's limits under a rule, or under its plan where
	// rule is "". Returning nil keeps the policy's.
	Limits func(ctx context.Context, r *Request, caller Caller, rule string) []store.Limit
	// Observe sees every decision before it is returned. It must be quick, and
	// must keep none of its arguments, nor any text in them uncopied.
	Observe func(context.Context, *Request, *Decision)
	// Failed hears of failures that belong to no decision. The default logs them with log/slog.
	Failed func(error)
	// Inspector serves bans, resets and history. The default is the store, if it is one.
	Inspector store.Inspector
}

// Gate applies a policy. It is safe for concurrent use.
type Gate struct {
	store store.Store
	// local counts while store fails, if the policy says so.
	local    store.Store
	resolver *keys.Resolver
	options  Options
	current  atomic.Pointer[loaded]
	// skew is the store's clock less ours, kept only for the history.
	skew atomic.Int64
}

// loaded is a policy with its indexes.
type loaded struct {
	policy *plans.Policy
	keys   *keys.Directory
	paths  pathmatch.Index
	// pathless numbers the rules that match any path.
	pathless []int
}

// New returns a gate that counts in counters, which stays the caller's to close.
func New(policy *plans.Policy, counters store.Store, options Options) *Gate {
	if options.Inspector == nil {
		options.Inspector, _ = counters.(store.Inspector)
	}
	if options.Failed == nil {
		options.Failed = func(err error) { slog.Error("plangate failed", "error", err) }
	}
	g := &Gate{store: counters, local: memstore.New(memstore.Options{}), resolver: keys.NewResolver(options.Keys), options: options}
	g.SetPolicy(policy)
	return g
}

// SetPolicy replaces the policy at once, and resets no counter.
func (g *Gate) SetPolicy(policy *plans.Policy) {
	l := &loaded{policy: policy, keys: g.resolver.For(policy)}
	for i, rule := range policy.Rules {
		if len(rule.Match.Paths) == 0 {
			l.pathless = append(l.pathless, i)
		}
		for _, pattern := range rule.Match.Paths {
			l.paths.Add(pattern, i)
		}
	}
	g.current.Store(l)
}

// Policy returns the policy in force.
func (g *Gate) Policy() *plans.Policy { return g.current.Load().policy }

// Keys returns the keys, under the policy in force.
func (g *Gate) Keys() *keys.Directory { return g.current.Load().keys }

// Watch applies the changes that other replicas make to keys, until ctx ends. A
// gate with Options.Keys.Vault needs it running.
func (g *Gate) Watch(ctx context.Context) { keys.Watch(ctx, g.Keys, g.options.Failed) }

// Decide admits and charges a request, or refuses it and charges nothing. A
// failure is a refusal too, with status 503.
func (g *Gate) Decide(ctx context.Context, request *Request) *Decision {
	e := g.begin(ctx, request)
	e.evaluate()
	return g.conclude(e)
}

// Misconfigured refuses, with 503, a request that a proxy sent in a form that
// cannot be counted.
func (g *Gate) Misconfigured(ctx context.Context, request *Request, detail string) *Decision {
	e := g.begin(ctx, request)
	e.misconfigured(detail)
	return g.conclude(e)
}

func (g *Gate) begin(ctx context.Context, request *Request) *evaluation {
	e := &evaluation{ctx: ctx, gate: g, loaded: g.current.Load(), request: request}
	e.decision.Began, e.decision.charges, e.origins = time.Now(), e.oneCharge[:0], e.oneOrigin[:0]
	return e
}

func (g *Gate) conclude(e *evaluation) *Decision {
	if e.decision.Reason == "" {
		e.spend()
	}
	if g.options.Observe != nil {
		g.options.Observe(e.ctx, e.request, &e.decision)
	}
	return &e.decision
}
