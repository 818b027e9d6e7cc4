// Package names uses every name that the library's manual shows.
package names

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/keys/sqlsource"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
	"github.com/plangate/plangate/store/storetest"
)

// A store of the user's own needs only these three methods.
var _ store.Store = interface {
	Decide(ctx context.Context, txn store.Txn) (store.Outcome, error)
	Settle(ctx context.Context, txn store.Txn) (bool, error)
	Close() error
}(nil)

var _ store.Lister = (*redisstore.Store)(nil)

func Read() error {
	_, loadErr := plans.Load("plangate.yaml")
	_, parseErr := plans.Parse("policy", []byte("plans: {free: {limits: 1/min}}"))
	_, buildErr := plans.Build(plans.Spec{})
	_, openErr := sqlitestore.Open("plangate.db", sqlitestore.Options{})
	return errors.Join(loadErr, parseErr, buildErr, openErr)
}

func Open(ctx context.Context, policy *plans.Policy) (http.Handler, error) {
	redis, err := redisstore.Open("redis://127.0.0.1", redisstore.Options{})
	if err != nil {
		return nil, err
	}
	g := gate.New(policy, redis, gate.Options{
		Keys: keys.Options{
			OpenSQL: sqlsource.Open,
			Source:  func(context.Context, string) (*keys.Answer, error) { return nil, nil },
		},
		Bucket:  func(context.Context, *gate.Request, gate.Caller, string) string { return "" },
		Limits:  func(context.Context, *gate.Request, gate.Caller, string) []store.Limit { return nil },
		Observe: func(context.Context, *gate.Request, *gate.Decision) {},
		Failed:  func(error) {},
	})
	go g.Watch(ctx)
	g.SetPolicy(policy)
	handler := g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := gate.CallerFrom(r.Context())
		fmt.Fprintln(w, caller.Plan, caller.Account)
	}))
	return handler, errors.Join(g.Close(), redis.Close())
}

func Call(ctx context.Context, g *gate.Gate, r *http.Request) error {
	request := gate.FromHTTP(r)
	request.Attributes = append(request.Attributes, gate.Attribute{Fact: plans.Claim.Fact("sub"), Value: "acme"})
	var _ gate.Explanation = g.Explain(ctx, request)

	d := g.Decide(ctx, &gate.Request{Declared: gate.DeclaresAll})
	_, settleErr := g.Settle(ctx, d.Ticket, gate.Response{Status: http.StatusOK})
	_, ruleErr := g.DecideRule(ctx, gate.RuleRequest{Rule: "jobs", Identity: "acme"})
	usage, usageErr := g.Usage(ctx, gate.Subject{Account: "acme"})
	for _, limit := range usage.Limits {
		fmt.Println(limit.Name, limit.Used, limit.Remaining)
	}
	return errors.Join(d.Err, settleErr, ruleErr, usageErr)
}

func Conform(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, clock func() time.Time) store.Store {
		return memstore.New(memstore.Options{Clock: clock})
	})
}
