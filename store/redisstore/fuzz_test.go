package redisstore

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// fuzzTxns use every kind of entry in the record "fuzzed". The first takes the quick path.
func fuzzTxns() []store.Txn {
	var limits []store.Limit
	for window := range store.WindowNames {
		limits = append(limits, store.Limit{Count: 5, Period: time.Hour, Window: store.Window(window)})
	}
	plain, held := txn("fuzzed", limits...), txn("fuzzed", limits...)
	c := &held.Charges[0]
	c.Lease, c.Reserve = store.LongLease, 1
	c.Own, c.Offender, held.Ticket = true, c.Record, 7
	c.Terms.Lease, c.Terms.MaxBackoff = time.Minute, time.Hour
	c.Terms.Ban = store.Ban{After: 2, Within: time.Hour, For: []time.Duration{time.Minute}}
	followed := txn("fuzzed", limits...)
	followed.Ticket = 8
	c = &followed.Charges[0]
	c.Lease, c.Reserve, c.Label = store.RefundingLease, 1, "label"
	c.Terms.Limits = slices.Clone(limits)
	c.Terms.Limits[store.Fixed].Beyond = store.BeyondOverage
	c.Terms.Limits[store.Fixed].Count = 1
	c.Notify = &store.Notify{At: []int{20}}
	return []store.Txn{plain, held, followed}
}

// FuzzStoredState holds that no bytes in a record crash the ledger, or fail the
// script and with it the rest of a batch; and that both leave alone what they cannot read.
func FuzzStoredState(f *testing.F) {
	now, txns, seeds := time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC), fuzzTxns(), newTwin()
	for _, i := range []int{0, 2, 2, 1, 1, 1, 0, 1, 1} {
		now = now.Add(3 * time.Minute)
		_, err := ledger.Decide(seeds, now, txns[i])
		if err != nil {
			f.Fatal(err)
		}
		data := seeds.data["fuzzed"]
		f.Add(data)
		f.Add(data[:len(data)-3])
	}
	for i := range seeds.data["fuzzed"] {
		damaged := bytes.Clone(seeds.data["fuzzed"])
		damaged[i] ^= 0x55
		f.Add(damaged)
	}
	repair := store.Amendment{Funds: &store.Funds{Added: 5, Used: 1}}
	for _, limit := range txns[2].Charges[0].Terms.Limits {
		repair.Counts = append(repair.Counts, store.Count{Limit: limit, Slots: []store.Slot{{At: now, Amount: 9}}, Overage: 2})
	}
	server := testenv.StartRedis(f)
	s, err := Open(server.URL(), Options{Clock: func() time.Time { return now }, Timeout: testenv.Patience})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = s.Close() })

	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) == 0 {
			return
		}
		_, unreadable := ledger.Summarize(data, now)
		for _, c := range []*call{
			{txn: txns[0]}, {txn: txns[1]}, {txn: txns[2]},
			{operation: opSettle, txn: txns[1]}, {operation: opRenew, txn: txns[2]}, {operation: opRefund, txn: txns[2]},
			{operation: opAmend, change: &recordChange{key: store.Key{Name: "fuzzed"}, amendment: repair}},
		} {
			twin := newTwin()
			twin.data["fuzzed"] = bytes.Clone(data)
			err := twin.run(c, now).err
			if !errors.Is(err, unreadable) || err != nil && !bytes.Equal(twin.data["fuzzed"], data) {
				t.Fatalf("the ledger: %v, but its summary: %v", err, unreadable)
			}
			server.Do(t, "set", "fuzzed", data)
			err = s.send([]*call{c}, s.exchange)
			if err != nil {
				t.Fatalf("the script failed: %v", err)
			}
			if stored := server.Client.Get(t.Context(), "fuzzed").Val(); unreadable != nil && (c.err == nil || stored != string(data)) {
				t.Fatalf("the script: %v, and the unreadable record became %x", c.err, stored)
			}
		}
	})
}
