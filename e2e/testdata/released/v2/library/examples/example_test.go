package gate_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

func ExampleGate_Middleware() {
	policy, err := plans.Build(plans.Spec{
		Anonymous: "free",
		Plans:     map[string]plans.PlanSpec{"free": {Limits: []string{"2/h"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	handler := g.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))
	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("x-ratelimit-remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}

// A program can find keys, and pick buckets and limits, with functions of its own.
func ExampleOptions() {
	policy, err := plans.Build(plans.Spec{Plans: map[string]plans.PlanSpec{"team": {Limits: []string{"100/h"}}}})
	if err != nil {
		log.Fatal(err)
	}
	users := map[string]*keys.Answer{"key-1": {Plan: "team", Account: "1"}, "key-2": {Plan: "team", Account: "2"}}
	teams := map[string]string{"1": "acme", "2": "acme"}
	seats := map[string]int64{"acme": 2}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{
		Keys: keys.Options{Source: func(_ context.Context, key string) (*keys.Answer, error) { return users[key], nil }},
		Bucket: func(_ context.Context, _ *gate.Request, caller gate.Caller, _ string) string {
			return teams[caller.Account]
		},
		Limits: func(_ context.Context, _ *gate.Request, caller gate.Caller, _ string) []store.Limit {
			return []store.Limit{{Count: 100 * seats[teams[caller.Account]], Period: time.Hour}}
		},
	})
	for _, key := range []string{"key-1", "key-2"} {
		d := g.Decide(context.Background(), &gate.Request{Key: key})
		fmt.Println(d.Account, d.Reason, d.Tightest.Remaining())
	}
	// Output:
	// 1 admitted 199
	// 2 admitted 198
}

// A worker reserves from a budget, and then settles what the job took.
func ExampleGate_DecideRule() {
	policy, err := plans.Parse("policy", []byte("rules: [{name: tokens, limits: 1000/h, charge: {response_json: tokens, reserve: 100}}]"))
	if err != nil {
		log.Fatal(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})
	ctx := context.Background()
	for _, took := range []int64{30, 50} {
		d, err := g.DecideRule(ctx, gate.RuleRequest{Rule: "tokens", Identity: "acme"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(d.Reason, d.Tightest.Remaining())
		_, err = g.Settle(ctx, d.Ticket, gate.Response{Status: http.StatusOK, Amount: &took})
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// admitted 900
	// admitted 870
}
