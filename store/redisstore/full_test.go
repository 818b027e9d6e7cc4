package redisstore

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
	"github.com/plangate/plangate/store/storetest"
)

func TestOneAccountsValuesAreBounded(t *testing.T) {
	server := testenv.StartRedis(t)
	var s *Store
	openStill := func(t *testing.T, clock func() time.Time) store.Store {
		s = open(t, server.URL(), clock)
		return s
	}
	catchUp := func() {
		must(t, s.index.boundValues(t.Context()))
		must(t, s.index.sweep(t.Context(), "test"))
	}
	storetest.CheckValuesAreBounded(t, openStill, catchUp, func() int {
		listed := server.Client.ZCard(t.Context(), indexKey("test", indexNames)).Val()
		return int(max(listed, server.Client.DBSize(t.Context()).Val()))
	})
}

func TestOperatorsCanActOnAFullRedis(t *testing.T) {
	single, nodes := testenv.StartRedis(t), testenv.StartCluster(t)
	for url, servers := range map[string]testenv.Cluster{single.URL(): {single}, nodes.URL(): nodes} {
		now := time.Now()
		s, ctx := open(t, url, func() time.Time { return now }), t.Context()
		setMemory := func(bytes int) {
			for _, server := range servers {
				server.Do(t, "config", "set", "maxmemory", bytes)
			}
		}
		quota, ending := accountTxn("acme", onceAMonth), accountTxn("ending", hourly)
		admitted(t, s, quota)
		admitted(t, s, ending)
		_, err := s.Names(ctx, "n:{", "", 9)
		must(t, err)
		setMemory(1)
		for range breaker.Threshold {
			_, err = s.Decide(ctx, accountTxn("acme", hourly))
			expectError(t, err, "OOM")
		}

		must(t, s.Amend(ctx, quota.Charges[0].Record, store.Amendment{Reset: true}))
		must(t, s.Amend(ctx, store.KeyOf("n:{ip:192.0.2.1}"), store.Amendment{BanFor: store.Day, Notify: true}))
		banned, err := s.Banned(ctx, "n:{", "", 9)
		if err != nil || len(banned) != 1 {
			t.Errorf("the bans are %v, %v", banned, err)
		}

		now = now.Add(2 * time.Hour)
		must(t, s.index.sweep(ctx, "n"))
		if s.client.Exists(ctx, ending.Charges[0].Record.Name).Val() != 0 {
			t.Error("the sweeper freed nothing")
		}
		setMemory(0)
		testenv.Eventually(t, "the reset quota admits", func() bool {
			outcome, err := s.Decide(ctx, quota)
			return err == nil && outcome.Verdict == store.Admitted
		})
	}
}
