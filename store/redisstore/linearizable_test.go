package redisstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

const modelCount, modelSlots = 120, 3

// step is a request that costs some, or with settles, the settlement of one that reserved some.
type step struct {
	cost, reserved      int64
	hold, peek, settles bool
}

// seen is what a step was told; used is -1 for a settlement.
type seen struct {
	passed bool
	used   int64
}

type counterState struct{ used, held int64 }

var counterModel = porcupine.Model{
	Init: func() any { return counterState{} },
	Step: func(state, input, output any) (bool, any) {
		s, in := state.(counterState), input.(step)
		if in.settles {
			return output == seen{true, -1}, counterState{s.used + in.cost - in.reserved, s.held - 1}
		}
		fits := s.used+in.cost <= modelCount && (!in.hold || s.held < modelSlots)
		if fits && !in.peek {
			s.used, s.held = s.used+in.cost, s.held+int64(bit(in.hold))
		}
		return output == seen{fits, s.used}, s
	},
}

// recordHistory runs two clients on each replica against one record.
func recordHistory(t *testing.T, replicas []*Store, seed uint64) []porcupine.Operation {
	terms := &store.Terms{Limits: []store.Limit{{Count: modelCount, Period: store.Year}}, Concurrent: modelSlots, Lease: time.Hour}
	began, histories := time.Now(), make([][]porcupine.Operation, 2*len(replicas))
	var clients sync.WaitGroup
	for id := range histories {
		clients.Go(func() {
			s, random := replicas[id/2], rand.New(rand.NewPCG(seed, uint64(id)))
			do := func(in step, ticket uint64) (out seen) {
				txn := store.Txn{Ticket: ticket, Charges: []store.Charge{
					{Record: store.Key{Name: fmt.Sprint("{history}", seed)}, Terms: terms, Cost: in.cost, Need: in.cost},
				}}
				if in.peek {
					txn.Op = store.OpPeek
				}
				if in.hold {
					txn.Charges[0].Lease, txn.Charges[0].Reserve = store.LongLease, in.cost
				}
				called := time.Since(began)
				if in.settles {
					settled, err := s.Settle(t.Context(), txn)
					out = seen{settled && err == nil, -1}
				} else {
					outcome, err := s.Decide(t.Context(), txn)
					if err != nil {
						t.Error(err)
						return
					}
					out = seen{outcome.Verdict == store.Admitted, outcome.Standings[0].Limits[0].Used}
				}
				histories[id] = append(histories[id], porcupine.Operation{ClientId: id, Input: in, Output: out, Call: int64(called), Return: int64(time.Since(began))})
				return out
			}
			for range 20 {
				in, ticket := step{cost: 1 + random.Int64N(3), hold: random.IntN(2) == 0, peek: random.IntN(8) == 0}, random.Uint64()
				if do(in, ticket).passed && in.hold && !in.peek {
					do(step{settles: true, reserved: in.cost, cost: random.Int64N(4)}, ticket)
				}
			}
		})
	}
	clients.Wait()
	return slices.Concat(histories...)
}

func TestHistoriesOfSeveralReplicasAreLinearizable(t *testing.T) {
	for name, url := range map[string]string{"server": testenv.StartRedis(t).URL(), "cluster": testenv.StartCluster(t).URL()} {
		replicas := []*Store{open(t, url, nil), open(t, url, nil), open(t, url, nil)}
		for seed := range uint64(10) {
			history := recordHistory(t, replicas, seed)
			if !porcupine.CheckOperations(counterModel, history) {
				t.Errorf("%s, seed %d: no order of the calls explains %+v", name, seed, history)
			}
			history[0].Output = seen{true, 10 * modelCount}
			if porcupine.CheckOperations(counterModel, history) {
				t.Errorf("%s, seed %d: the model accepts an impossible count", name, seed)
			}
		}
	}
}
