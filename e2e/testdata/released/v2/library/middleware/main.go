// Command middleware limits a handler by the policy in plangate.yaml, with no Envoy.
package main

import (
	"fmt"
	"log"
	"net/http"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

func main() {
	policy, err := plans.Load("plangate.yaml")
	if err != nil {
		log.Fatal(err)
	}
	g := gate.New(policy, memstore.New(memstore.Options{}), gate.Options{})

	hello := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := gate.CallerFrom(r.Context())
		fmt.Fprintln(w, "Your plan is", caller.Plan)
	})
	err = http.ListenAndServe("127.0.0.1:8000", g.Middleware(hello))
	log.Fatal(err)
}
