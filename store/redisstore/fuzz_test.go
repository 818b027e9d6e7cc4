package redisstore

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testenv"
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
	c.Hold, c.Own, c.Offender, held.Ticket = true, true, c.Record, 7
	c.Terms.Lease, c.Terms.MaxBackoff = time.Minute, time.Hour
	c.Terms.Ban = store.Ban{After: 2, Within: time.Hour, For: []time.Duration{time.Minute}}
	refund := txn("fuzzed", limits...)
	refund.Refund = true
	return []store.Txn{plain, held, refund}
}

// FuzzStoredState holds that no bytes in a record crash the ledger, or fail the
// script and with it the rest of a batch; and that both leave alone what they cannot read.
func FuzzStoredState(f *testing.F) {
	now, txns, seeds := time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC), fuzzTxns(), records{}
	for _, i := range []int{0, 0, 1, 1, 1, 0, 1, 1} {
		now = now.Add(3 * time.Minute)
		if _, err := ledger.Decide(seeds, now, txns[i]); err != nil {
			f.Fatal(err)
		}
		data := seeds["fuzzed"]
		f.Add(data)
		f.Add(data[:len(data)-3])
	}
	for i := range seeds["fuzzed"] {
		damaged := bytes.Clone(seeds["fuzzed"])
		damaged[i] ^= 0x55
		f.Add(damaged)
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
		for _, c := range []*call{{txn: txns[0]}, {txn: txns[1]}, {kind: kindSettle, txn: txns[1]}, {kind: kindSettle, txn: txns[2]}} {
			twin := records{"fuzzed": bytes.Clone(data)}
			var err error
			if c.kind == kindSettle {
				_, err = ledger.Settle(twin, now, c.txn)
			} else {
				_, err = ledger.Decide(twin, now, c.txn)
			}
			if !errors.Is(err, unreadable) || err != nil && !bytes.Equal(twin["fuzzed"], data) {
				t.Fatalf("the ledger: %v, but its summary: %v", err, unreadable)
			}
			server.Do(t, "set", "fuzzed", data)
			if err := s.exchange(t.Context(), []*call{c}); err != nil {
				t.Fatalf("the script failed: %v", err)
			}
			if stored := server.Client.Get(t.Context(), "fuzzed").Val(); unreadable != nil && (c.err == nil || stored != string(data)) {
				t.Fatalf("the script: %v, and the unreadable record became %x", c.err, stored)
			}
		}
	})
}
