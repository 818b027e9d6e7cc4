package redisstore

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
	"github.com/plangate/plangate/store/storetest"
)

func TestCluster(t *testing.T) {
	nodes := testenv.StartCluster(t)
	t.Run("conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
			for _, node := range nodes {
				node.Do(t, "flushall")
			}
			return open(t, nodes.URL(), clock)
		})
	})
	t.Run("transactions across slots agree with the ledger", func(t *testing.T) { spanningAgreesWithTheLedger(t, nodes) })
	t.Run("a script that is turned away takes no other with it", func(t *testing.T) { pipelineKeepsResultsApart(t, nodes) })
	t.Run("a share is crossed while its slot moves", func(t *testing.T) { shareIsCrossedDuringAMove(t, nodes) })
	t.Run("a plain URL says what is wrong", func(t *testing.T) {
		other := nodes[(nodes.Owner(t, "a")+1)%len(nodes)]
		_, err := open(t, other.URL(), nil).Decide(t.Context(), txn("a", hourly))
		expectError(t, err, "redis+cluster://")
	})
}

func spanningAgreesWithTheLedger(t *testing.T, nodes testenv.Cluster) {
	now := time.Date(2028, 2, 28, 23, 58, 0, 0, time.UTC)
	s := open(t, nodes.URL(), func() time.Time { return now })
	verdicts := map[store.Verdict]int{}
	for seed := range uint64(30) {
		random, twin := rand.New(rand.NewPCG(seed, 3)), newTwin()
		var all []store.Charge
		for i, owner := range []string{"a", "a", "b", "c"} {
			c := randomCharge(random, fmt.Sprintf("{%d%s}%d", seed, owner, i))
			c.Alternative = owner == "a" && seed%3 == 0
			if c.Alternative {
				c.Offender = store.Key{}
			} else if !c.Own && c.Offender.Name != "" {
				c.Offender.Name = fmt.Sprintf("{%da}:offender%d", seed, i)
			}
			all = append(all, c)
		}
		for step := range 60 {
			now = now.Add(time.Duration(random.Int64N([]int64{1, 40, 900, 9000}[random.IntN(4)])) * time.Millisecond)
			txn := store.Txn{Charges: slices.Clone(all[random.IntN(3):]), Ticket: random.Uint64()}
			if oneIn(random, 10) {
				txn.Op = store.OpPeek
			}
			for i := range txn.Charges {
				txn.Charges[i].Cost = random.Int64N(3)
				txn.Charges[i].Need = max(txn.Charges[i].Cost, random.Int64N(2))
				if txn.Charges[i].Holds() {
					txn.Charges[i].Reserve = txn.Charges[i].Cost
				}
			}
			got, err := s.Decide(t.Context(), txn)
			want, _ := ledger.Decide(twin, now, txn)
			verdicts[got.Verdict]++
			if err != nil || !reflect.DeepEqual(rounded(got), rounded(want)) {
				t.Fatalf("seed %d, step %d: %v\n got %+v\nwant %+v", seed, step, err, got, want)
			}
			if want, _ := ledger.Settle(twin, now, txn); want {
				got, err := s.Settle(t.Context(), txn)
				if !got || err != nil {
					t.Fatalf("seed %d, step %d: settled %v, %v", seed, step, got, err)
				}
			}
		}
	}
	if len(verdicts) != 3 {
		t.Errorf("the histories reached only the verdicts %v", verdicts)
	}
}

// rounded drops the times, as a charge that is undone can delay its sliding slot within the allowed 1/60.
func rounded(outcome store.Outcome) store.Outcome {
	for i := range outcome.Standings {
		for j := range outcome.Standings[i].Limits {
			usage := &outcome.Standings[i].Limits[j]
			usage.Reset, usage.Wait = min(usage.Reset, 1), min(usage.Wait, 1)
		}
	}
	return outcome
}

// go-redis would resend a whole pipeline whose first reply is TRYAGAIN.
func pipelineKeepsResultsApart(t *testing.T, nodes testenv.Cluster) {
	s, neighbour := open(t, nodes.URL(), nil), "{neighbour}"
	for nodes.Owner(t, neighbour) != nodes.Owner(t, "{moving}") {
		neighbour = "{x" + neighbour[1:]
	}
	both := store.Txn{Charges: slices.Concat(txn("{moving}1", hourly).Charges, txn("{moving}2", hourly).Charges)}
	_, err := s.Decide(t.Context(), both)
	if err != nil {
		t.Fatal(err)
	}
	primary, _ := s.cluster.primary(t.Context(), neighbour)
	stages, turnedAway := int64(0), 0
	nodes.Move(t, "{moving}", func() {
		stages++
		if stages == 3 {
			nodes[nodes.Owner(t, neighbour)].Do(t, "script", "flush")
		}
		moving, staying := &call{txn: both}, &call{txn: txn(neighbour, hourly)}
		err := s.cluster.pipeline(t.Context(), primary, []*call{moving, staying})
		if err != nil || staying.err != nil {
			t.Fatal(err, staying.err)
		}
		if used := staying.outcome.Standings[0].Limits[0].Used; used != stages {
			t.Errorf("%d used after %d calls", used, stages)
		}
		if isRedirect(moving.err) {
			turnedAway++
		}
	})
	outcome, err := s.Decide(t.Context(), both)
	if err != nil || turnedAway != 2 || outcome.Standings[1].Limits[0].Used != 3 {
		t.Errorf("turned away %d times, and then %+v, %v", turnedAway, outcome, err)
	}
}

// The event needs a key that does not exist yet, which Redis makes only once the slot has moved.
func shareIsCrossedDuringAMove(t *testing.T, nodes testenv.Cluster) {
	s := open(t, nodes.URL(), nil)
	request := txn("n:{a:crossing}", store.Limit{Count: 10, Period: store.Day})
	request.Charges[0].Record.Class = store.Pinned
	request.Charges[0].Notify = &store.Notify{At: []int{30}}
	admitted(t, s, request)
	owner := nodes[nodes.Owner(t, "{a:crossing}")]
	owner.Do(t, "config", "resetstat")
	var crossing chan error
	nodes.Move(t, "{a:crossing}", func() {
		if crossing != nil {
			return
		}
		if admitted(t, s, request) != 1 {
			t.Error("a request below the share did not pass during the move")
		}
		crossing = make(chan error, 1)
		go func() {
			_, err := s.Decide(t.Context(), request)
			crossing <- err
		}()
		testenv.Eventually(t, "the crossing meets the move", func() bool {
			return len(crossing) > 0 || owner.Says(t, "errorstat_TRYAGAIN") || owner.Says(t, "errorstat_ASK")
		})
	})
	must(t, <-crossing)
	testenv.Eventually(t, "the event is in its queue", func() bool { return takeEvent(t, s).Amount == 3 })
}

func TestClusterWithAWrongPasswordSaysSo(t *testing.T) {
	nodes := testenv.StartCluster(t)
	s := open(t, nodes.URL(), nil)
	_, err := s.Decide(t.Context(), txn("a", hourly))
	if err != nil {
		t.Fatal(err)
	}
	owner := nodes[nodes.Owner(t, "a")]
	owner.Do(t, "config", "set", "requirepass", "changed")
	owner.Do(t, "client", "kill", "type", "normal")
	_, err = s.Decide(t.Context(), txn("a", hourly))
	expectError(t, err, "NOAUTH")
}
