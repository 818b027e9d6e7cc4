package redisstore

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

type records map[string][]byte

func (r records) Get(key store.Key) []byte                    { return r[key.Name] }
func (r records) Put(key store.Key, data []byte, _ time.Time) { r[key.Name] = data }

func randomCharge(random *rand.Rand, name string) store.Charge {
	terms := &store.Terms{Concurrent: random.IntN(2) * 6, ShadowConcurrent: random.IntN(4) == 0, Lease: 20 * time.Second}
	for _, period := range []time.Duration{time.Second, time.Minute, store.Day}[:1+random.IntN(3)] {
		count := (2 + random.Int64N(9)) * (1 + int64(period/time.Minute)*5)
		terms.Limits = append(terms.Limits, store.Limit{Count: count, Period: period, Window: store.Window(random.IntN(4)), Shadow: random.IntN(6) == 0})
	}
	c := store.Charge{Record: store.Key{Name: name}, Terms: terms, Hold: random.IntN(3) == 0, Own: random.IntN(4) > 0, Alternative: random.IntN(3) == 0}
	if random.IntN(2) == 0 {
		terms.Ban = store.Ban{After: 4, Within: time.Minute, For: []time.Duration{time.Second, 3 * time.Second}}
		terms.MaxBackoff = time.Duration(random.IntN(2)) * 5 * time.Second
		c.Offender.Name = name + []string{"", ":offender"}[random.IntN(2)]
	}
	return c
}

func TestScriptAndLedgerAgreeToTheByte(t *testing.T) {
	server := testenv.StartRedis(t)
	now := time.Date(2028, 2, 28, 23, 58, 0, 0, time.UTC)
	s := open(t, server.URL(), func() time.Time { return now })
	for seed := range uint64(60) {
		random, twin := rand.New(rand.NewPCG(seed, 2)), records{}
		both := []store.Charge{randomCharge(random, fmt.Sprint(seed, "a")), randomCharge(random, fmt.Sprint(seed, "b"))}
		// Large amounts take wide slots.
		scale := []int64{1, 1, 30_000}[seed%3]
		for _, c := range both {
			for i := range c.Terms.Limits {
				c.Terms.Limits[i].Count *= scale
			}
		}
		var tickets []uint64
		for step := range 150 {
			now = now.Add(time.Duration(random.Int64N([]int64{1, 40, 900, 9000}[random.IntN(4)])-int64(random.IntN(30)/29*2000)) * time.Millisecond)
			txn := store.Txn{Charges: both[:1+random.IntN(2)], Ticket: random.Uint64(), Peek: random.IntN(10) == 0}
			for i := range txn.Charges {
				txn.Charges[i].Cost = random.Int64N(4) * scale
				txn.Charges[i].Need = max(txn.Charges[i].Cost, random.Int64N(2))
			}
			if len(tickets) > 0 && random.IntN(3) == 0 {
				if txn.Ticket = tickets[max(len(tickets)-1-random.IntN(6), 0)]; step > 140 {
					txn.Charges[0].Cost = store.MaxCount
				}
				txn.Refund = random.IntN(4) == 0
				got, err := s.Settle(t.Context(), txn)
				if want, _ := ledger.Settle(twin, now, txn); err != nil || got != want {
					t.Fatalf("seed %d, step %d: settled %v, %v; want %v", seed, step, got, err, want)
				}
			} else {
				tickets = append(tickets, txn.Ticket)
				got, err := s.Decide(t.Context(), txn)
				if want, _ := ledger.Decide(twin, now, txn); err != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d, step %d: %v\n got %+v\nwant %+v", seed, step, err, got, want)
				}
			}
			for name, want := range twin {
				got, _ := server.Client.Get(t.Context(), name).Bytes()
				if !bytes.Equal(got, want) && (want != nil || len(got) > 1) {
					t.Fatalf("seed %d, step %d, record %s:\n got %x\nwant %x", seed, step, name, got, want)
				}
			}
		}
	}
}
