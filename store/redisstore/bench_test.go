package redisstore

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

// cpuTimes returns the seconds that Redis and this process have worked.
func cpuTimes(b *testing.B, server *testenv.Redis) (redis, own float64) {
	info := server.Client.InfoMap(b.Context(), "cpu")
	for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
		seconds, err := strconv.ParseFloat(info.Item("CPU", field), 64)
		must(b, err)
		redis += seconds
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return redis, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// workload is some calls to be compared with others.
type workload struct {
	name  string
	batch func() []*call
}

// compare runs the workloads in turns, so that a busy machine slows all alike. Some
// batches of each come first, and are not counted. For each
// it reports the CPU time of a call in Redis and here, and Redis's as a multiple of the first's.
func compare(b *testing.B, server *testenv.Redis, s *Store, warmUps int, workloads ...workload) {
	for _, w := range workloads {
		for range warmUps {
			must(b, s.exchange(b.Context(), w.batch()))
		}
	}
	const batchesPerTurn = 20
	inRedis, inGo, calls := make([]float64, len(workloads)), make([]float64, len(workloads)), make([]float64, len(workloads))
	for b.Loop() {
		for i, w := range workloads {
			batches := make([][]*call, batchesPerTurn)
			for j := range batches {
				batches[j] = w.batch()
				calls[i] += float64(len(batches[j]))
			}
			redisBefore, ownBefore := cpuTimes(b, server)
			for _, batch := range batches {
				must(b, s.exchange(b.Context(), batch))
			}
			redisAfter, ownAfter := cpuTimes(b, server)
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
		return workload{name, func() (batch []*call) {
			for range 64 {
				n++
				account := fmt.Sprintf("n:{a:%.3s%d}", name, n%accounts)
				batch = append(batch, &call{txn: store.Txn{Charges: append(more(account, n), charge(account, plan))}})
			}
			return batch
		}}
	}
	hot := func(size int) workload {
		return workload{fmt.Sprint("one caller, ", size, " at once"), func() (batch []*call) {
			for range size {
				batch = append(batch, &call{txn: store.Txn{Charges: []store.Charge{charge("n:{a:hot}", plan)}}})
			}
			return batch
		}}
	}
	compare(b, server, s, accounts/64,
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
		workloads = append(workloads, workload{account, func() []*call {
			c := &call{txn: heldTxn(account, turn/2)}
			if turn%2 == 1 {
				c.operation = opSettle
			}
			turn++
			return []*call{c}
		}})
	}
	compare(b, server, s, 0, workloads...)
}
