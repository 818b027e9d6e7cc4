package e2e

import (
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// Each call costs its plan 1, which is overage, and a reserve that the operator has written.
var stalledPolicy = customerPolicy("{limits: {rate: 1/month, beyond: overage}}", llmPrices+`rules:
  - {name: spend, match: {path: /v1/**}, limits: 5000.00/month, charge: {llm: cost, reserve: 1.00}}
`)

func TestA503CostsNothingThoughRedisStallsOrLosesReplies(t *testing.T) {
	t.Parallel()
	for _, door := range []string{"extproc", "extauthz"} {
		t.Run(door, func(t *testing.T) {
			server, api := testenv.StartRedis(t), &mockllm.API{}
			relay := testenv.StartRelay(t, server.Address)
			c := openShop(t, setup{policy: stalledPolicy, door: door, store: "redis://" + relay.Address}, api).newCustomer()

			var served, failed atomic.Int64
			var stop atomic.Bool
			var callers sync.WaitGroup
			defer callers.Wait()
			defer stop.Store(true)
			for range 4 {
				callers.Go(func() {
					for !stop.Load() {
						if c.postJSON(chatPath, `{"model":"large"}`).status == 200 {
							served.Add(1)
						} else {
							failed.Add(1)
							time.Sleep(10 * time.Millisecond)
						}
					}
				})
			}
			awaitMore := func(count *atomic.Int64, what string) {
				enough := count.Load() + 4
				testenv.Eventually(t, what, func() bool { return count.Load() >= enough })
			}

			awaitMore(&served, "calls are served")
			server.Signal(syscall.SIGSTOP)
			awaitMore(&failed, "calls fail while Redis stalls")
			server.Signal(syscall.SIGCONT)
			for before := failed.Load(); failed.Load() < before+10; {
				awaitMore(&served, "calls are served again")
				relay.Lose(1)
			}
			relay.Lose(0)
			stop.Store(true)
			callers.Wait()

			const millionthsPerCall = 900*2.50 + 40*10
			calls := int(api.Calls.Load())
			testenv.Eventually(t, "only what the API served is charged", func() bool {
				return c.used("p") == calls && c.used("spend") == calls*millionthsPerCall
			})
		})
	}
}
