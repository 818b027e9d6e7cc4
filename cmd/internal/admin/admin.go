// Package admin is the admin API. routes.go declares its calls.
package admin

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// Config is what the admin API is made of.
type Config struct {
	// Gate is nil on a server that has only descriptor files.
	Gate *gate.Gate
	// Descriptors is nil on a server that has only a policy.
	Descriptors *descriptors.Limiter
	// Store is the gate's, without its guards and metrics.
	Store operator.Store
	// Books is nil on a server that has none.
	Books     *books.Books
	Namespace string
	// DescriptorsNamespace is that of the descriptor files' records, if it is another.
	DescriptorsNamespace string
	// RootToken has the role admin, whatever the books hold.
	RootToken string
	// Refusals is told of the gate's decisions by the caller.
	Refusals *operator.RefusalLog
	// KeepAudit is how long the audit trail keeps a change.
	KeepAudit time.Duration
	// Log gets a line for each change.
	Log *zap.Logger
}

// API serves everything under /v1/, and the dashboard's overview. It needs Run.
type API struct {
	gate        *gate.Gate
	descriptors *descriptors.Limiter
	operator    *operator.Operator
	refusals    *operator.RefusalLog
	tokens      *access.Tokens
	trail       *audit.Trail
	restorer    *backups
	overview    func(context.Context) Overview
	log         *zap.Logger
	mux         *http.ServeMux
	// rejection is why the policy on disk is not in force, or nil.
	rejection atomic.Pointer[rejection]
}

// New returns the admin API of a gate.
func New(config Config) *API {
	a := &API{
		gate:        config.Gate,
		descriptors: config.Descriptors,
		operator:    operator.New(config.Gate, config.Store),
		refusals:    config.Refusals,
		tokens:      access.NewTokens(config.RootToken, config.Books),
		trail:       audit.NewTrail(config.Books, config.KeepAudit),
		restorer:    newRestorer(config),
		log:         config.Log,
		mux:         http.NewServeMux(),
	}
	for _, route := range routes {
		a.mux.Handle(route.pattern, requireRole(a.handlerOf(route), route.role, route.otherRole))
	}
	return a
}

// Run does the API's background work until ctx ends.
func (a *API) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, loop := range []func(context.Context){a.tokens.Watch, a.trail.Run, a.refusals.Run} {
		tasks.Go(func() { panics.Restart(ctx, loop) })
	}
	tasks.Wait()
}

// ServeHTTP implements http.Handler.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, isKnown := a.authenticate(w, r)
	if isKnown {
		a.mux.ServeHTTP(w, r)
	}
}

// handlerOf serves a route, unless the server lacks what that needs.
func (a *API) handlerOf(route *route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case route.needs == needsPolicy && a.gate == nil:
			WriteProblem(w, http.StatusConflict, "this server has no policy, and keys, accounts and bans do not apply to descriptor files")
		case route.needs == needsDescriptors && a.descriptors == nil:
			WriteProblem(w, http.StatusConflict, "this server has no descriptors; it was started with neither --descriptors nor --xds")
		default:
			route.serve(a, w, r)
		}
	}
}

// manager returns the manager of keys and accounts, under the policy in force.
func (a *API) manager() *keys.Manager { return a.gate.Keys().Manager() }
