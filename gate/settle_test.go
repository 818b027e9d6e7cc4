package gate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// flakyStore fails its settlements while it is down, some after making them.
type flakyStore struct {
	store.Store
	down     atomic.Bool
	attempts atomic.Int64
}

func (s *flakyStore) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	s.attempts.Add(1)
	if !s.down.Load() {
		return s.Store.Settle(ctx, txn)
	}
	if txn.Ticket%2 == 0 {
		_, _ = s.Store.Settle(ctx, txn)
	}
	return false, errors.New("the store is down")
}

const chargeByHeader = open + "rules: {name: r, limits: 100000/day, charge: {response_header: x-tokens, reserve: 100}}"

func costing(amount int64) Response { return Response{Status: 200, Amount: &amount} }

func TestAFailedSettlementIsSentUntilItLandsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flaky := &flakyStore{Store: memstore.New(memstore.Options{})}
		r := &rig{t: t, Gate: New(parse(t, chargeByHeader), flaky, Options{})}
		flaky.down.Store(true)
		for range 200 {
			_, err := r.Settle(t.Context(), r.expect(request("GET /"), 200).Ticket, costing(7))
			equal(t, err != nil, true)
		}
		time.Sleep(time.Minute)
		equal(t, r.Unsettled(), 200)
		// An outage is not met with a flood.
		const mostPerSecond = 256
		equal(t, flaky.attempts.Load() <= 200+60*mostPerSecond, true)

		flaky.down.Store(false)
		time.Sleep(500 * time.Millisecond)
		equal(t, r.Unsettled(), 0)
		equal(t, r.used(), 200*7)
	})
}

func TestASettlementThatCannotLandIsReported(t *testing.T) {
	for name, wait := range map[string]func(*Gate){
		"too old": func(*Gate) { time.Sleep(store.SettleWithin + time.Second) },
		"closed":  func(g *Gate) { _ = g.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			flaky := &flakyStore{Store: memstore.New(memstore.Options{})}
			failures := make(chan error, 1)
			options := Options{Failed: func(err error) { failures <- err }}
			r := &rig{t: t, Gate: New(parse(t, chargeByHeader), flaky, options)}
			flaky.down.Store(true)
			_, _ = r.Settle(t.Context(), r.expect(request("GET /"), 200).Ticket, costing(7))
			wait(r.Gate)
			equal(t, fmt.Sprint(name, r.Unsettled(), len(failures)), fmt.Sprint(name, 0, 1))
		})
	}
}

func TestBadTicketsAreRefused(t *testing.T) {
	r := newRig(t, chargeByHeader)
	for _, ticket := range []string{
		``,
		`{"v":4,"id":"1","held":[{"record":"a"}]}`,
		`{"v":1,"id":"1","held":[]}`,
		`{"v":1,"id":"1","held":[{"record":"a"},{"record":"a"}]}`,
		`{"v":1,"id":"1","held":[{"record":"a","reserve":-1}]}`,
		`{"v":1,"id":"1","held":[{"record":"a","limits":[{"count":1,"seconds":0}]}]}`,
		`{"v":3,"id":"1","held":[{"record":"a","line":1}]}`,
		`{"v":3,"id":"1","held":[{"record":"a","line":2}],"entry":{"at":1,"lines":[{"account":"a"}]}}`,
		`{"v":3,"id":"1","held":[{"record":"a"}],"entry":{"at":1,"lines":[{"account":"a","amount":-5}]}}`,
		`{"v":3,"id":"1","held":[{"record":"a"}],"entry":{"at":1,"lines":[{"account":"a\u0000"}]}}`,
		`{"v":3,"id":"1","held":[{"record":"a"}],"quote":{"models":[]}}`,
	} {
		_, err := r.Settle(t.Context(), ticket, costing(1))
		equal(t, errors.Is(err, ErrBadTicket), true)
	}
}
