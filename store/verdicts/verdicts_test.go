package verdicts

import (
	"context"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// rig is a cache whose store counts the calls that reach it.
type rig struct {
	*memstore.Store
	generation uint64
	t          *testing.T
	cache      *Cache
	now        time.Time
	calls      int
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, now: time.UnixMilli(1e12)}
	clock := func() time.Time { return r.now }
	r.Store = memstore.New(memstore.Options{Clock: clock})
	r.cache = Wrap(r).(*Cache)
	r.cache.clock = clock
	return r
}

func (r *rig) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	r.calls++
	return r.Store.Decide(ctx, txn)
}

func (r *rig) Generation() uint64 { return r.generation }

func (r *rig) expect(want store.Verdict, times int, txn store.Txn) (last store.Outcome) {
	r.t.Helper()
	for range times {
		var err error
		last, err = r.cache.Decide(r.t.Context(), txn)
		if err != nil || last.Verdict != want {
			r.t.Fatalf("verdict %d, %v; want %d", last.Verdict, err, want)
		}
	}
	return last
}

func perSecond(count int64) store.Txn {
	terms := &store.Terms{Limits: []store.Limit{{Count: count, Period: time.Second}}, Lease: time.Minute}
	return store.Txn{Ticket: 1, Charges: []store.Charge{{Record: store.Key{Name: "a"}, Terms: terms, Cost: 1, Need: 1}}}
}

func TestFloodStaysOffTheStoreUntilItsWaitEnds(t *testing.T) {
	r, txn := newRig(t), perSecond(1)
	r.expect(store.Admitted, 1, txn)
	for left := time.Second; left > 0; left -= time.Millisecond {
		if wait := r.expect(store.Limited, 2, txn).Standings[0].Limits[0].Wait; wait != left {
			t.Fatalf("wait %v, want %v", wait, left)
		}
		r.now = r.now.Add(time.Millisecond)
	}
	if want := 1 + int(time.Second/Lifetime); r.calls != want {
		t.Errorf("%d calls reached the store, want %d", r.calls, want)
	}
	r.expect(store.Admitted, 1, txn)
}

func TestUpgradeWorksAtOnce(t *testing.T) {
	r, txn := newRig(t), perSecond(1)
	r.expect(store.Admitted, 1, txn)
	r.expect(store.Limited, 2, txn)
	r.expect(store.Admitted, 1, perSecond(2))
}

func TestFreedSlotAndRefundWorkAtOnce(t *testing.T) {
	reserve, slot := perSecond(1), perSecond(100)
	slot.Charges[0].Terms.Concurrent = 1
	for _, txn := range []store.Txn{reserve, slot} {
		r := newRig(t)
		txn.Charges[0].Lease, txn.Charges[0].Reserve = store.LongLease, 1
		r.expect(store.Admitted, 1, txn)
		r.expect(store.Limited, 2, txn)
		refund := txn.Charges[0]
		refund.Cost = 0
		_, err := r.cache.Settle(t.Context(), store.Txn{Ticket: txn.Ticket, Charges: []store.Charge{refund}})
		if err != nil {
			t.Fatal(err)
		}
		r.expect(store.Admitted, 1, txn)
	}
}

func TestEveryOffenceCountsAndThenTheBanIsRepeated(t *testing.T) {
	r, txn := newRig(t), perSecond(1)
	c := &txn.Charges[0]
	c.Offender, c.Own, c.Terms.Ban = c.Record, true, store.Ban{After: 30, Within: time.Minute, For: []time.Duration{time.Hour}}
	r.expect(store.Admitted, 1, txn)
	r.expect(store.Limited, 30, txn)
	r.expect(store.Banned, 1000, txn)
	if r.calls != 32 {
		t.Errorf("%d calls reached the store, want 32", r.calls)
	}
}

func TestTermsAreComparedByWhatTheySay(t *testing.T) {
	r, txn := newRig(t), perSecond(1)
	r.expect(store.Admitted, 1, txn)
	r.expect(store.Limited, 1, txn)
	r.expect(store.Limited, 5, perSecond(1))
	if r.calls != 2 {
		t.Errorf("%d calls reached the store, want 2", r.calls)
	}
	txn.Charges[0].Terms.Limits[0].Count = 2
	r.expect(store.Admitted, 1, txn)
}

func TestNoVerdictOutlivesAGenerationOrAnAmendment(t *testing.T) {
	r, txn := newRig(t), perSecond(1)
	r.expect(store.Admitted, 1, txn)
	r.expect(store.Limited, 2, txn)
	r.generation++
	r.expect(store.Limited, 2, txn)
	if r.calls != 3 {
		t.Errorf("%d calls reached the store, want 3", r.calls)
	}
	err := r.cache.Amend(t.Context(), txn.Charges[0].Record, store.Amendment{Reset: true})
	if err != nil {
		t.Fatal(err)
	}
	r.expect(store.Admitted, 1, txn)
}

func TestTheLackOfAnUnknownBalanceIsNotRepeated(t *testing.T) {
	r, txn := newRig(t), perSecond(0)
	c := &txn.Charges[0]
	c.Terms.Limits[0].Window, c.Terms.Limits[0].Beyond, c.Credit.Name = store.Fixed, store.BeyondCredit, "credit"
	r.expect(store.Limited, 2, txn)
	// Another replica makes the balance.
	err := r.Amend(t.Context(), c.Credit, store.Amendment{Funds: &store.Funds{Added: 1}})
	if err != nil {
		t.Fatal(err)
	}
	r.expect(store.Admitted, 1, txn)
}
