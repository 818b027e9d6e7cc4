package redisstore

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

func TestALargePeekRunsTheScriptOnlyToEndALease(t *testing.T) {
	single, nodes := testenv.StartRedis(t), testenv.StartCluster(t)
	for url, server := range map[string]*testenv.Redis{single.URL(): single, nodes.URL(): nodes[nodes.Owner(t, "{a:acme}")]} {
		now := time.Now()
		s := open(t, url, func() time.Time { return now })
		charges := txn("n:{all:shared}", hourly).Charges
		for i := range largePeek {
			charges = append(charges, txn(fmt.Sprint("n:{a:acme}:rule", i), hourly).Charges...)
		}
		charges[1].Lease, charges[1].Reserve = store.RefundingLease, 1
		admitted(t, s, store.Txn{Charges: charges[:3]})

		for _, want := range []string{"[1 1 1 0] false", "[1 0 1 0] true", "[1 0 1 0] false"} {
			server.Do(t, "config", "resetstat")
			large, err := store.Peek(charges).Send(t.Context(), s)
			must(t, err)
			ranScript := strings.Contains(server.Client.Info(t.Context(), "commandstats").Val(), "cmdstat_eval")
			var used []int64
			for _, standing := range large.Standings[:4] {
				used = append(used, standing.Limits[0].Used)
			}
			small, err := store.Peek(charges[:4]).Send(t.Context(), s)
			must(t, err)
			if got := fmt.Sprint(used, ranScript); got != want || !reflect.DeepEqual(small.Standings, large.Standings[:4]) {
				t.Errorf("the usage, and whether the script ran: %s, want %s; a small peek has %+v", got, want, small.Standings)
			}
			now = now.Add(store.FollowedLease)
		}
	}
}
