package redisstore

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

// cpuTimes returns the seconds that some servers and this process have worked.
func cpuTimes(b *testing.B, servers []*testenv.Redis) (redis, own float64) {
	for _, server := range servers {
		info := server.Client.InfoMap(b.Context(), "cpu")
		for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
			seconds, err := strconv.ParseFloat(info.Item("CPU", field), 64)
			must(b, err)
			redis += seconds
		}
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return redis, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// workload is some calls to be compared with others.
type workload struct {
	name string
	// prepare returns a function that sends some calls, and their number.
	prepare func() (send func(), calls int)
}

// inBatches is a workload that sends each batch as one script.
func inBatches(b *testing.B, s *Store, name string, batch func() []*call) workload {
	return workload{name, func() (func(), int) {
		calls := batch()
		return func() { must(b, s.exchange(b.Context(), calls)) }, len(calls)
	}}
}

// compare runs the workloads in turns, so that a busy machine slows all alike. Some
// batches of each come first, and are not counted. For each
// it reports the CPU time of a call in Redis and here, and Redis's as a multiple of the first's.
func compare(b *testing.B, servers []*testenv.Redis, warmUps int, workloads ...workload) {
	for _, w := range workloads {
		for range warmUps {
			send, _ := w.prepare()
			send()
		}
	}
	const batchesPerTurn = 40
	inRedis, inGo, calls := make([]float64, len(workloads)), make([]float64, len(workloads)), make([]float64, len(workloads))
	for b.Loop() {
		for i, w := range workloads {
			var sends []func()
			for range batchesPerTurn {
				send, count := w.prepare()
				sends = append(sends, send)
				calls[i] += float64(count)
			}
			redisBefore, ownBefore := cpuTimes(b, servers)
			for _, send := range sends {
				send()
			}
			redisAfter, ownAfter := cpuTimes(b, servers)
			inRedis[i] += redisAfter - redisBefore
			inGo[i] += ownAfter - ownBefore
		}
	}
	for i, w := range workloads {
		b.Logf("%-24s Redis %5.2f µs, %.2f times the first; Go %5.2f µs",
			w.name, 1e6*inRedis[i]/calls[i], inRedis[i]/calls[i]/(inRedis[0]/calls[0]), 1e6*inGo[i]/calls[i])
	}
}

// BenchmarkDecisions has batches of 64 calls, from 10,000 accounts in turn. The last
// workloads have one caller, whose costs sums.lua adds together.
func BenchmarkDecisions(b *testing.B) {
	server := testenv.StartRedis(b)
	s := open(b, server.URL(), nil)
	limit := func(period time.Duration) store.Limit { return store.Limit{Count: 1e9, Period: period} }
	plan := &store.Terms{Limits: []store.Limit{limit(time.Second), limit(time.Minute), limit(store.Day)}}
	rule := &store.Terms{Limits: []store.Limit{limit(time.Minute)}}
	prepaid := &store.Terms{Limits: []store.Limit{{Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}}}
	charge := func(name string, terms *store.Terms) store.Charge {
		return store.Charge{Record: store.KeyOf(name), Terms: terms, Cost: 1, Need: 1}
	}
	const accounts, parents = 10_000, 1000
	for i := range parents {
		must(b, s.Amend(b.Context(), store.KeyOf(fmt.Sprintf("n:{a:parent%d}:credit", i)), store.Amendment{Funds: &store.Funds{Added: 1e9}}))
	}
	withPlan := func(name string, more func(account string, n int) []store.Charge) workload {
		n := 0
		return inBatches(b, s, name, func() (batch []*call) {
			for range 64 {
				n++
				account := fmt.Sprintf("n:{a:%.3s%d}", name, n%accounts)
				batch = append(batch, &call{txn: store.Txn{Charges: append(more(account, n), charge(account, plan))}})
			}
			return batch
		})
	}
	hot := func(size int) workload {
		return inBatches(b, s, fmt.Sprint("one caller, ", size, " at once"), func() (batch []*call) {
			for range size {
				batch = append(batch, &call{txn: store.Txn{Charges: []store.Charge{charge("n:{a:hot}", plan)}}})
			}
			return batch
		})
	}
	compare(b, []*testenv.Redis{server}, accounts/64,
		withPlan("plan alone", func(string, int) []store.Charge { return nil }),
		withPlan("two rules", func(account string, _ int) []store.Charge {
			return []store.Charge{charge(account+":one", rule), charge(account+":two", rule)}
		}),
		withPlan("shared rule", func(string, int) []store.Charge { return []store.Charge{charge("n:{all:rule}", rule)} }),
		withPlan("credit of a parent", func(_ string, n int) []store.Charge {
			parent := charge(fmt.Sprintf("n:{a:parent%d}", n%parents), prepaid)
			parent.Credit = store.KeyOf(parent.Record.Name + ":credit")
			return []store.Charge{parent}
		}),
		hot(64), hot(8), hot(1),
	)
}

// BenchmarkHeld admits and settles one request at a time, on a counter that has others in flight.
func BenchmarkHeld(b *testing.B) {
	server := testenv.StartRedis(b)
	now := time.Now()
	s := open(b, server.URL(), func() time.Time { return now })
	var workloads []workload
	for _, held := range []int{0, 60, 10_000} {
		account := fmt.Sprint(held, " held")
		hold(b, s, account, held)
		var turn uint64
		workloads = append(workloads, inBatches(b, s, account, func() []*call {
			c := &call{txn: heldTxn(account, turn/2)}
			if turn%2 == 1 {
				c.operation = opSettle
			}
			turn++
			return []*call{c}
		}))
	}
	compare(b, []*testenv.Redis{server}, 0, workloads...)
}

// meteredCall is the decision and the settlement of a call to a language model, under a
// plan, a token rule by model, and a money rule on credit.
func meteredCall(account string, ticket uint64) (decision, settlement *call) {
	charge := func(suffix string, terms *store.Terms, reserve int64) store.Charge {
		c := store.Charge{Record: store.KeyOf(account + suffix), Terms: terms, Cost: reserve, Need: 1, Own: true}
		c.Offender, c.Lease, c.Reserve = c.Record, store.RefundingLease, reserve
		return c
	}
	plan, tokens, spend := charge("", meteredTerms[0], 1), charge(":tokens:4gS0oTq1ZbW7mXc2Lr9vKd3e", meteredTerms[1], 4096), charge(":spend", meteredTerms[2], 41_000)
	plan.Lease, plan.Reserve = store.NoLease, 0
	tokens.Offender, tokens.Label = store.Key{}, "large-1"
	spend.Credit = store.KeyOf(account + ":@credit:@money")
	decision = &call{txn: store.Txn{Ticket: ticket, Charges: []store.Charge{plan, tokens, spend}}}
	settlement = &call{operation: opSettle, txn: store.Txn{Ticket: ticket}}
	for _, held := range []store.Charge{tokens, spend} {
		// A settlement has terms of its own, with only the limits.
		settled := store.Charge{Record: held.Record, Credit: held.Credit, Terms: &store.Terms{Limits: held.Terms.Limits}, Cost: 300}
		settlement.txn.Charges = append(settlement.txn.Charges, settled)
	}
	return decision, settlement
}

var meteredTerms = []*store.Terms{
	{Limits: []store.Limit{{Count: 6e7, Period: time.Minute}}, Lease: time.Minute},
	{Limits: []store.Limit{{Count: 4e9, Period: store.Day}}, Lease: time.Minute},
	{Limits: []store.Limit{{Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}}, Lease: time.Minute},
}

// BenchmarkMetered has the calls of 500 accounts. Each batch decides some, and settles those of the batch before.
func BenchmarkMetered(b *testing.B) {
	server := testenv.StartRedis(b)
	s, ctx := open(b, server.URL(), time.Now), b.Context()
	s.clock = nil // Redis has the clock, and nothing runs in the background.
	account := func(n uint64) string { return fmt.Sprintf("plangate:{a:account%d}", n%500) }
	for n := range uint64(500) {
		must(b, s.Amend(ctx, store.KeyOf(account(n)+":@credit:@money"), store.Amendment{Funds: &store.Funds{Added: 1e12}}))
	}
	var n uint64
	counted := func(size int) workload {
		var open []*call
		return workload{fmt.Sprint("counted, ", size, " at once"), func() (func(), int) {
			batch := open
			open = nil
			for range size {
				n++
				decision, settlement := meteredCall(account(n), n*0x9E3779B97F4A7C15)
				batch, open = append(batch, decision), append(open, settlement)
			}
			return func() { must(b, s.exchange(ctx, batch)) }, size
		}}
	}
	// Each call also has an item at its start and at its end, which is deleted with the 1,000 others of a batch for the books.
	queued := func(size int) workload {
		var open []*call
		var waiting []string
		q := s.queue("plangate", "calls")
		return workload{fmt.Sprint("and queued, ", size, " at once"), func() (func(), int) {
			batch := open
			open = nil
			for range size {
				n++
				decision, settlement := meteredCall(account(n), n*0x9E3779B97F4A7C15)
				decision.queue = q
				decision.items = []store.Item{{ID: rand.Text(), Text: strings.Repeat("x", 300), Wait: 3 * time.Second}}
				batch = append(batch, decision)
				open = append(open, settlement, &call{operation: opPut, queue: q, items: decision.items})
				waiting = append(waiting, decision.items[0].ID)
			}
			var written []string
			if len(waiting) >= 1000 {
				written, waiting = waiting, nil
			}
			return func() {
				must(b, s.exchange(ctx, batch))
				must(b, s.Delete(ctx, "plangate", "calls", written))
			}, size
		}}
	}
	// envoyproxy/ratelimit sends INCRBY and EXPIRE for each limit: three before the call, and two after it.
	peer := workload{"the peer's commands", func() (func(), int) {
		n++
		name := account(n)
		return func() {
			for _, limits := range []int{3, 2} {
				pipeline := s.client.Pipeline()
				for i := range limits {
					pipeline.IncrBy(ctx, fmt.Sprint(name, i), 1)
					pipeline.Expire(ctx, fmt.Sprint(name, i), time.Hour)
				}
				_, err := pipeline.Exec(ctx)
				must(b, err)
			}
		}, 1
	}}
	compare(b, []*testenv.Redis{server}, 500, peer, counted(32), counted(8), counted(1), queued(32), queued(8), queued(1))
}

// BenchmarkCluster has the same decisions on one server and on three primaries, 64 at once.
func BenchmarkCluster(b *testing.B) {
	single, nodes := testenv.StartRedis(b), testenv.StartCluster(b)
	limit := func(period time.Duration) store.Limit { return store.Limit{Count: 1e9, Period: period} }
	plan := &store.Terms{Limits: []store.Limit{limit(time.Second), limit(time.Minute), limit(store.Day)}}
	on := func(name, url string) workload {
		s, n := open(b, url, time.Now), 0
		s.clock = nil
		return workload{name, func() (func(), int) {
			var txns []store.Txn
			for range 64 {
				n++
				record := store.KeyOf(fmt.Sprintf("n:{a:%d}", n%10_000))
				txns = append(txns, store.Txn{Charges: []store.Charge{{Record: record, Terms: plan, Cost: 1, Need: 1}}})
			}
			return func() {
				var callers sync.WaitGroup
				for _, txn := range txns {
					callers.Go(func() { _, _ = s.Decide(b.Context(), txn) })
				}
				callers.Wait()
			}, len(txns)
		}}
	}
	compare(b, append(nodes, single), 10_000/64, on("one server", single.URL()), on("a cluster", nodes.URL()))
}

// BenchmarkPeek looks at one account under 1,000 rules, of which it has used a tenth.
func BenchmarkPeek(b *testing.B) {
	server := testenv.StartRedis(b)
	s := open(b, server.URL(), time.Now)
	var charges []store.Charge
	for i := range store.MaxCharges {
		terms := &store.Terms{Limits: []store.Limit{{Count: int64(100 + i), Period: time.Hour}}}
		charges = append(charges, store.Charge{Record: store.KeyOf(fmt.Sprint("n:{a:acme}:rule", i)), Terms: terms, Cost: 1, Need: 1})
	}
	admitted(b, s, store.Txn{Charges: charges[:100]})
	peek := func() {
		_, err := store.Peek(charges).Send(b.Context(), s)
		must(b, err)
	}
	compare(b, []*testenv.Redis{server}, 1, workload{"1,000 rules", func() (func(), int) { return peek, 1 }})
}
