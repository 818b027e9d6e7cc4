// Package admin is the admin API. openapi.yaml describes it.
package admin

import (
	"context"
	_ "embed"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/access"
	"github.com/plangate/plangate/cmd/internal/audit"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/ratelimit/descriptors"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/backup"
)

//go:embed openapi.yaml
var openAPI []byte

// Config is what the admin API is made of.
type Config struct {
	// Gate is nil on a server that has only descriptor files.
	Gate *gate.Gate
	// Descriptors is nil on a server that has only a policy.
	Descriptors *descriptors.Limiter
	// Store is the gate's, without its guards and metrics.
	Store     operator.Store
	Namespace string
	// DescriptorsNamespace is that of the descriptor files' records, if it is another.
	DescriptorsNamespace string
	// RootToken has the role admin, whatever the store holds.
	RootToken string
	// AssumeDurable vouches for a store that cannot show that it keeps its data.
	AssumeDurable bool
	// Refusals is told of the gate's decisions by the caller.
	Refusals *operator.RefusalLog
	// KeepAudit is how long the audit trail keeps a change.
	KeepAudit time.Duration
	// Log gets a line for each change.
	Log *zap.Logger
}

// API serves everything under /v1/. It needs Run.
type API struct {
	gate        *gate.Gate
	descriptors *descriptors.Limiter
	operator    *operator.Operator
	refusals    *operator.RefusalLog
	tokens      *access.Tokens
	trail       *audit.Trail
	restorer    *backup.Target
	log         *zap.Logger
	mux         *http.ServeMux
	// rejection is why the policy on disk is not in force, or nil.
	rejection atomic.Pointer[rejection]
}

// New returns the admin API of a gate.
func New(config Config) *API {
	vault, _ := config.Store.(store.Vault)
	journal, _ := config.Store.(store.Journal)
	a := &API{
		gate:        config.Gate,
		descriptors: config.Descriptors,
		operator:    operator.New(config.Gate, config.Store),
		refusals:    config.Refusals,
		tokens:      access.NewTokens(config.RootToken, vault, config.Namespace, config.AssumeDurable),
		trail:       audit.NewTrail(journal, config.Namespace, config.KeepAudit),
		restorer:    newRestorer(config),
		log:         config.Log,
		mux:         http.NewServeMux(),
	}
	for _, route := range a.routes() {
		a.mux.Handle(route.pattern, requireRole(route.role, route.handler))
	}
	return a
}

// Run does the API's background work until ctx ends.
func (a *API) Run(ctx context.Context) {
	restored := func() {
		a.log.Error("the store went back in time; this replica restored the admin tokens that it knows")
	}
	watchTokens := func(ctx context.Context) { a.tokens.Watch(ctx, restored) }
	var tasks sync.WaitGroup
	for _, loop := range []func(context.Context){watchTokens, a.trail.Run, a.refusals.Run} {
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

// route is one call of the API, with the least role that may make it.
type route struct {
	pattern string
	role    access.Role
	handler http.HandlerFunc
}

func (a *API) routes() []route {
	routes := []route{
		{"GET /v1/openapi.yaml", access.Read, serveOpenAPI},
		{"GET /v1/whoami", access.Read, withoutBody(a.whoami)},
		{"GET /v1/tokens", access.Admin, withoutBody(a.listTokens)},
		{"POST /v1/tokens", access.Admin, withBody(a.createToken)},
		{"POST /v1/tokens/revoke", access.Admin, withBody(a.revokeToken)},
		{"GET /v1/audit", access.Read, withoutBody(a.listAudit)},
		{"GET /v1/backup", access.Admin, withoutBody(a.listBackup)},
		{"POST /v1/restore/begin", access.Admin, withBody(a.beginRestore)},
		{"POST /v1/restore/items", access.Admin, withBody(a.restoreItems)},
		{"POST /v1/restore/end", access.Admin, withBody(a.endRestore)},
	}
	for _, route := range a.policyRoutes() {
		if a.gate == nil {
			route.handler = answerNoPolicy
		}
		routes = append(routes, route)
	}
	return append(routes, a.descriptorRoutes()...)
}

func answerNoPolicy(w http.ResponseWriter, _ *http.Request) {
	WriteProblem(w, http.StatusConflict, "this server has no policy, and keys, accounts and bans do not apply to descriptor files")
}

// policyRoutes are the calls that need a gate.
func (a *API) policyRoutes() []route {
	return []route{
		{"GET /v1/policy", access.Read, withoutBody(a.policy)},
		{"POST /v1/explain", access.Read, withBody(a.explain)},
		{"POST /v1/check", access.Check, withBody(a.check)},
		{"POST /v1/settle", access.Check, withBody(a.settle)},

		{"GET /v1/usage", access.Read, withoutBody(a.usage)},
		{"GET /v1/usage/daily", access.Read, withoutBody(a.dailyUsage)},
		{"GET /v1/usage/detail", access.Read, withoutBody(a.usageDetail)},
		{"POST /v1/reset", access.Support, withBody(a.reset)},
		{"GET /v1/bans", access.Read, withoutBody(a.listBans)},
		{"POST /v1/bans", access.Support, withBody(a.ban)},
		{"POST /v1/bans/lift", access.Support, withBody(a.lift)},

		{"GET /v1/accounts", access.Read, withoutBody(a.listAccounts)},
		{"GET /v1/accounts/show", access.Read, withoutBody(a.showAccount)},
		// setAccount asks for more, unless the change is a raise that ends.
		{"POST /v1/accounts/set", access.Support, withBody(a.setAccount)},
		{"POST /v1/accounts/suspend", access.Admin, withBody(a.suspend)},
		{"POST /v1/accounts/resume", access.Admin, withBody(a.resume)},
		{"GET /v1/credit", access.Read, withoutBody(a.listBalances)},
		{"POST /v1/credit", access.Admin, withBody(a.addCredit)},
		{"GET /v1/credit/deposits", access.Read, withoutBody(a.listDeposits)},

		{"GET /v1/keys", access.Read, withoutBody(a.listKeys)},
		{"POST /v1/keys", access.Admin, withBody(a.createKey)},
		{"GET /v1/keys/{id}", access.Read, withoutBody(a.getKey)},
		{"POST /v1/keys/{id}/rotate", access.Admin, withBody(a.rotateKey)},
		{"POST /v1/keys/{id}/revoke", access.Admin, withoutBody(a.revokeKey)},
		{"POST /v1/keys/{id}/plan", access.Admin, withBody(a.setPlan)},
		{"POST /v1/keys/{id}/edit", access.Admin, withBody(a.editKey)},
		{"POST /v1/keys/forget", access.Admin, withBody(a.forget)},
		// A short imported key could be guessed from its digest.
		{"GET /v1/keys/export", access.Admin, withoutBody(a.exportKeys)},
		{"POST /v1/keys/import", access.Admin, withBody(a.importKeys)},
	}
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(openAPI) // The client may have gone.
}

// withoutBody serves a call that reads no body.
func withoutBody[Out any](handle func(*http.Request) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out, err := handle(r)
		writeResult(w, out, err)
	}
}

// withBody serves a call that takes JSON.
func withBody[In, Out any](handle func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var out Out
		in, err := readBody[In](w, r)
		if err == nil {
			out, err = handle(r, in)
		}
		writeResult(w, out, err)
	}
}

// manager returns the manager of keys and accounts, under the policy in force.
func (a *API) manager() *keys.Manager { return a.gate.Keys().Manager() }
