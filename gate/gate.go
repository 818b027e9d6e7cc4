// Package gate decides requests: it finds who is calling and which limits
// apply, and charges all of them, or none, in one call to a store.
package gate

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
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
	// Observe sees every decision before it is returned. It must be quick, and
	// must keep none of its arguments, nor any text in them uncopied.
	Observe func(context.Context, *Request, *Decision)
}

// Gate applies a policy. It is safe for concurrent use.
type Gate struct {
	store store.Store
	// local counts while store fails, if the policy says so.
	local   store.Store
	options Options
	current atomic.Pointer[loaded]
}

// loaded is a policy with its indexes.
type loaded struct {
	policy *plans.Policy
	static keys.Static
	paths  pathmatch.Index
	// pathless numbers the rules that match any path.
	pathless []int
}

// New returns a gate that counts in counters, which stays the caller's to close.
func New(policy *plans.Policy, counters store.Store, options Options) *Gate {
	g := &Gate{store: counters, local: memstore.New(memstore.Options{}), options: options}
	g.SetPolicy(policy)
	return g
}

// SetPolicy replaces the policy at once, and resets no counter.
func (g *Gate) SetPolicy(policy *plans.Policy) {
	l := &loaded{policy: policy, static: keys.NewStatic(policy.Keys)}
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

// Decide admits and charges a request, or refuses it and charges nothing. A
// failure is a refusal too, with status 503.
func (g *Gate) Decide(ctx context.Context, request *Request) *Decision {
	began := time.Now()
	e := g.evaluate(request)
	e.decision.Began = began
	if e.decision.Reason == "" {
		g.spend(ctx, e)
	}
	return g.finish(ctx, e)
}

// Misconfigured refuses, with 503, a request that a proxy sent in a form that
// cannot be counted.
func (g *Gate) Misconfigured(ctx context.Context, request *Request, detail string) *Decision {
	e := &evaluation{request: request, decision: Decision{Began: time.Now()}}
	e.misconfigured(detail)
	return g.finish(ctx, e)
}

func (g *Gate) finish(ctx context.Context, e *evaluation) *Decision {
	if g.options.Observe != nil {
		g.options.Observe(ctx, e.request, &e.decision)
	}
	return &e.decision
}

func (g *Gate) spend(ctx context.Context, e *evaluation) {
	d := &e.decision
	if len(d.charges) == 0 {
		d.Reason = Admitted
		return
	}
	txn := store.Txn{Charges: d.charges, Ticket: rand.Uint64(), Peek: e.request.Peek}
	outcome, err := g.store.Decide(ctx, txn)
	if d.Err = cmp.Or(err, d.Err); err != nil && ctx.Err() == nil && e.policy.OnStoreError != plans.Deny {
		if d.Degraded = true; e.policy.OnStoreError == plans.Allow {
			d.Reason = Admitted
			return
		}
		outcome, err = g.local.Decide(ctx, txn)
	}
	if err != nil {
		e.refuse(Unavailable, http.StatusServiceUnavailable, "The rate limiter cannot reach its store.")
		return
	}
	e.answer(outcome)
	if !d.Allowed() || txn.Peek {
		return
	}
	if d.Ticket = e.ticket(txn.Ticket); d.Ticket != "" && ctx.Err() != nil {
		// The sender has gone, so the API is not called and nobody will settle.
		_, _ = g.settle(ctx, d.Ticket, func(*heldCharge) int64 { return 0 }) // The lease is the fallback.
		d.Ticket, d.Err = "", ctx.Err()
		e.refuse(Unavailable, http.StatusServiceUnavailable, "The request was cancelled.")
	}
}
