package observe

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestBoardSharesOnlyNewsExpiresAndDropsDeadReplicas(t *testing.T) {
	client, ctx := testenv.StartRedis(t).Client, t.Context()
	post := func(b *Board, a Activity) {
		t.Helper()
		err := b.Post(ctx, "shop", a)
		if err != nil {
			t.Fatal(err)
		}
	}
	seenBy := func(b *Board, at int64) []Activity {
		t.Helper()
		others, err := b.Others(ctx, "shop", time.Unix(at, 0))
		if err != nil {
			t.Fatal(err)
		}
		return others
	}
	one, two := NewBoard(client), NewBoard(client)
	post(one, Activity{At: 1000, Seconds: []Second{{At: 990, Admitted: 1}}})
	same(t, "keys of an idle replica", client.DBSize(ctx).Val(), 0)

	listing := Activity{At: 1001, Top: []Refused{{Identity: "192.0.2.1", Refusals: 2}}}
	post(one, listing)
	same(t, "what the other sees", seenBy(two, 1001), []Activity{listing})
	same(t, "what it sees itself", seenBy(one, 1001), nil)
	ttl := client.TTL(ctx, "shop:activity").Val()
	if ttl <= 0 || ttl > historySpan {
		t.Errorf("the board expires in %v", ttl)
	}
	post(one, Activity{At: 1002})
	post(one, Activity{At: 1003})
	same(t, "what is left once the list has emptied", seenBy(two, 1003), []Activity{{At: 1002}})

	post(two, Activity{At: 2000, Seconds: []Second{{At: 2000, Admitted: 1}}})
	same(t, "replicas on the board", client.HKeys(ctx, "shop:activity").Val(), []string{two.replica})
}

func TestBoardWritesNothingThatItCannotExpire(t *testing.T) {
	client := testenv.StartRedis(t, "--user", "default", "on", "nopass", "~*", "+@all", "-expire").Client
	err := NewBoard(client).Post(t.Context(), "shop", Activity{At: 1000, Seconds: []Second{{At: 1000, Admitted: 1}}})
	same(t, "failed", err != nil, true)
	same(t, "keys", client.DBSize(t.Context()).Val(), 0)
}
