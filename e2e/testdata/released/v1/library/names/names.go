// Package names uses what the library's manual names, and its examples do not show.
package names

import (
	"context"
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

var (
	_ store.Inspector = (*redisstore.Store)(nil)
	_ store.Vault     = (*sqlitestore.Store)(nil)
)

func Serve(ctx context.Context, policy *plans.Policy, r *http.Request) error {
	_, err := sqlitestore.Open("plangate.db", sqlitestore.Options{})
	if err != nil {
		return err
	}
	redis, err := redisstore.Open("redis://127.0.0.1", redisstore.Options{})
	if err != nil {
		return err
	}
	defer redis.Close()
	g := gate.New(policy, redis, gate.Options{
		Keys:    keys.Options{Vault: redis, OpenSQL: sqlsource.Open},
		Observe: func(context.Context, *gate.Request, *gate.Decision) {},
		Failed:  func(error) {},
	})
	go g.Watch(ctx)
	g.SetPolicy(policy)

	request := gate.FromHTTP(r)
	request.Attributes = append(request.Attributes, gate.Attribute{Fact: plans.Claim.Fact("sub"), Value: "acme"})
	if d := g.Decide(ctx, request); d.Err != nil {
		return d.Err
	}
	d := g.Decide(ctx, &gate.Request{Declared: gate.DeclaresAll})
	_, err = g.Settle(ctx, d.Ticket, gate.Response{Status: http.StatusOK})
	return err
}

func Conform(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, clock func() time.Time) store.Store {
		return memstore.New(memstore.Options{Clock: clock})
	})
}
