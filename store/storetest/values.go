package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

// CheckValuesAreBounded floods an empty store with one account's records of the class
// store.ByAccount. catchUp runs what the store does in the background, and count
// returns how many records it has. The store must keep about store.MaxAccountValues.
func CheckValuesAreBounded(t *testing.T, open Open, catchUp func(), count func() int) {
	r := &rig{T: t}
	r.at("2028-01-10T12:00:00Z")
	r.store = open(t, r.now)
	terms := &store.Terms{Limits: []store.Limit{per(1, store.Month, store.Fixed)}, Lease: time.Hour}
	user := func(account string, name string) store.Charge {
		record := store.Key{Name: fmt.Sprintf("test:{a:%s}:users:%48s", account, name), Class: store.ByAccount}
		return store.Charge{Record: record, Terms: terms, Cost: 1, Need: 1}
	}
	idle, busy, others, slow := user("a", "idle"), user("a", "busy"), user("b", "idle"), reserving(1, user("a", "slow"))
	r.expect(store.Admitted, idle)
	r.expect(store.Admitted, busy)
	r.expect(store.Admitted, others)
	inFlight := r.expect(store.Admitted, slow)

	const atOnce = 100
	for first := 0; first < store.MaxAccountValues*5/4; first += atOnce {
		r.wait(time.Millisecond)
		var flood []store.Charge
		for i := range atOnce {
			flood = append(flood, user("a", fmt.Sprint(first+i)))
		}
		r.expect(store.Admitted, flood...)
		r.expect(store.Limited, busy)
	}
	catchUp()

	if records := count(); records > store.MaxAccountValues*6/5 {
		t.Errorf("the store has %d records", records)
	}
	r.expect(store.Admitted, idle)
	r.expect(store.Limited, busy)
	r.expect(store.Limited, others)
	equal(r, "the request in flight is settled", r.settle(inFlight, slow, 5), true)
}
