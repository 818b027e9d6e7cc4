package gate

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/store/memstore"
)

// simulation runs clients against a gate, on a clock of its own.
type simulation struct {
	t      *testing.T
	gate   *Gate
	random *rand.Rand
	now    time.Time
	// due has what happens next, in order, and nextTurn is when a waiter may next have a turn.
	due      []action
	nextTurn time.Time
	waiting  map[Waiter]func(*Decision)
}

type action struct {
	at time.Time
	do func()
}

// tenants gives a policy three keys: a, b and c. The last is on a plan of weight 3.
const tenants = `
plans: {light: {unlimited: true}, heavy: {unlimited: true, weight: 3}}
keys: {static: [{key: a, plan: light, account: a}, {key: b, plan: light, account: b}, {key: c, plan: heavy, account: c}]}
`

func newSimulation(t *testing.T, seed uint64, policy string) *simulation {
	s := &simulation{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(2e9, 0), waiting: map[Waiter]func(*Decision){}}
	clock := func() time.Time { return s.now }
	s.gate = New(parse(t, policy), memstore.New(memstore.Options{Clock: clock}), Options{Clock: clock})
	return s
}

func (s *simulation) after(delay time.Duration, do func()) {
	next := action{s.now.Add(delay), do}
	place, _ := slices.BinarySearchFunc(s.due, next, func(a, b action) int { return cmp.Or(a.at.Compare(b.at), -1) })
	s.due = slices.Insert(s.due, place, next)
}

func (s *simulation) run(span time.Duration) {
	end := s.now.Add(span)
	s.after(span, func() {})
	for s.now.Before(end) {
		if !s.nextTurn.IsZero() && s.nextTurn.Before(s.due[0].at) {
			s.now = s.nextTurn
		} else {
			next := s.due[0]
			s.due = s.due[1:]
			s.now = next.at
			next.do()
		}
		s.nextTurn = s.gate.ServeWaiters(s.t.Context(), func(w Waiter, d *Decision) {
			s.waiting[w](d)
			delete(s.waiting, w)
		})
	}
}

// send has a request come after a delay. It may have a cost in the header x-cost.
func (s *simulation) send(delay time.Duration, key string, cost int64, decided func(*Decision)) {
	s.after(delay, func() {
		r := request("GET /", "x-api-key:"+key, fmt.Sprint("x-cost:", cost))
		r.MayWait = true
		d := s.gate.Decide(s.t.Context(), r)
		if d.Reason == MustWait {
			s.waiting[d.Waiter] = decided
		} else {
			decided(d)
		}
	})
}

// tenant sends one request after another on each of its connections.
type tenant struct {
	key         string
	connections int
	// A request lasts for about length, costs amount, and is followed by a pause.
	length, pause time.Duration
	amount        int64

	// busy and used add up its requests that have ended.
	busy  time.Duration
	used  int64
	waits []time.Duration
}

func (s *simulation) start(n *tenant) *tenant {
	var call func(time.Duration)
	call = func(delay time.Duration) {
		s.send(delay, n.key, n.amount, func(d *Decision) {
			n.waits = append(n.waits, d.Waited)
			if !d.Allowed() {
				call(time.Second)
				return
			}
			length := time.Duration(float64(n.length) * (0.8 + 0.4*s.random.Float64())).Round(time.Millisecond)
			s.after(length, func() {
				if d.Ticket != "" {
					_, err := s.gate.Settle(s.t.Context(), d.Ticket, costing(n.amount))
					equal(s.t, err, nil)
				}
				n.busy += length
				n.used += n.amount
				call(n.pause + time.Millisecond)
			})
		})
	}
	for range n.connections {
		call(time.Duration(s.random.IntN(100)) * time.Millisecond)
	}
	return n
}

func within5Percent(t *testing.T, name string, got, want float64) {
	t.Helper()
	if math.Abs(got/want-1) > 0.05 {
		t.Errorf("%s is %.3f, want %.3f", name, got, want)
	}
}

const (
	slotPool  = tenants + "rules: {name: pool, by: all, concurrent: 8, wait: 1min}"
	tokenPool = tenants + "rules: {name: pool, by: all, limits: 5000/s, wait: 1min, charge: {response_header: x-tokens, reserve: 300}}"
	costPool  = tenants + `rules: {name: pool, by: all, limits: 1000/s, wait: 1min, charge: 'cel:int(headers["x-cost"])'}`
	tenth     = 100 * time.Millisecond
)

func TestAPoolIsSharedByWeightWhateverTheConnectionsAndLengths(t *testing.T) {
	for seed := range uint64(3) {
		s := newSimulation(t, seed, slotPool)
		many := s.start(&tenant{key: "a", connections: 100, length: tenth})
		long := s.start(&tenant{key: "b", connections: 10, length: time.Second})
		heavy := s.start(&tenant{key: "c", connections: 10, length: tenth})
		s.run(time.Minute)
		const all = 8 * 60
		within5Percent(t, "the share with ten times the connections", many.busy.Seconds()/all, 0.2)
		within5Percent(t, "the share with ten times the length", long.busy.Seconds()/all, 0.2)
		within5Percent(t, "the share with three times the weight", heavy.busy.Seconds()/all, 0.6)
	}
}

func TestABudgetIsSharedByWhatCallsReallyCost(t *testing.T) {
	s := newSimulation(t, 1, tokenPool)
	small := s.start(&tenant{key: "a", connections: 40, length: tenth, amount: 25})
	large := s.start(&tenant{key: "b", connections: 40, length: tenth, amount: 250})
	s.run(30 * time.Second)
	within5Percent(t, "the ratio of their tokens", float64(small.used)/float64(large.used), 1)
}

func TestALightTenantDoesNotWaitBehindABatch(t *testing.T) {
	s := newSimulation(t, 1, slotPool)
	batch := s.start(&tenant{key: "a", connections: 208, length: tenth})
	light := s.start(&tenant{key: "b", connections: 1, length: tenth, pause: 3 * tenth})
	s.run(20 * time.Second)
	equal(t, slices.Max(light.waits) < 120*time.Millisecond, true)
	within5Percent(t, "the pool's use", (batch.busy + light.busy).Seconds(), 8*20)
}

func TestAnIdleTenantSavesUpNothing(t *testing.T) {
	s := newSimulation(t, 1, slotPool)
	early := s.start(&tenant{key: "a", connections: 20, length: tenth})
	s.start(&tenant{key: "b", connections: 1, length: tenth, pause: time.Hour})
	s.run(20 * time.Second)
	early.busy = 0
	late := s.start(&tenant{key: "b", connections: 20, length: tenth})
	s.run(10 * time.Second)
	within5Percent(t, "the ratio of their shares", late.busy.Seconds()/early.busy.Seconds(), 1)
}

func TestSmallRequestsDoNotStarveALargeOne(t *testing.T) {
	s := newSimulation(t, 1, costPool)
	s.start(&tenant{key: "a", connections: 200, length: tenth, amount: 10})
	var large *Decision
	s.send(3*time.Second, "b", 900, func(d *Decision) { large = d })
	s.run(5 * time.Second)
	equal(t, large != nil && large.Allowed(), true)
}

func TestACallerWhoLacksOwnRoomHoldsNobodyUp(t *testing.T) {
	s := newSimulation(t, 1, strings.Replace(slotPool, "light: {unlimited: true}", "light: {limits: 5/s, wait: 1min}", 1))
	throttled := s.start(&tenant{key: "a", connections: 30, length: tenth, amount: 1})
	other := s.start(&tenant{key: "c", connections: 30, length: tenth})
	s.run(20 * time.Second)
	within5Percent(t, "the throttled caller's requests", float64(throttled.used), 5*20)
	within5Percent(t, "the pool's use", (throttled.busy + other.busy).Seconds(), 8*20)
}

func TestOneCallersWaitersGoInOrderOrAreRefusedAtOnce(t *testing.T) {
	s := newSimulation(t, 1, `
plans: {p: {limits: {rate: 1/s, window: bucket}, wait: 3s, ban: {after: 1, within: 1h, for: 1h}}}
keys: {static: {key: a, plan: p, account: a}}`)
	var got []string
	for i := range 6 {
		s.send(time.Duration(i)*time.Millisecond, "a", 1, func(d *Decision) {
			got = append(got, fmt.Sprintf("%d %s after %.0f s, retry %q", i, d.Reason, d.Waited.Seconds(), header(d, "retry-after")))
		})
	}
	s.run(time.Minute)
	equal(t, strings.Join(got, "\n"), `0 admitted after 0 s, retry ""
4 limited after 0 s, retry "1"
5 limited after 0 s, retry "1"
1 admitted after 1 s, retry ""
2 admitted after 2 s, retry ""
3 admitted after 3 s, retry ""`)
	equal(t, s.gate.Decide(t.Context(), request("GET /", "x-api-key:a")).Reason, Admitted)
}

func TestAWaitThatCannotFitIsRefusedAtOnce(t *testing.T) {
	for policy, want := range map[string]string{
		"limits: 1/h, wait: 30s}":                         "r/hour 3600",
		"limits: 1/h}, {name: s, limits: 1/s, wait: 30s}": "r/hour 3600",
	} {
		s := newSimulation(t, 1, tenants+"rules: [{name: r, "+policy+"]")
		var last *Decision
		for range 2 {
			s.send(0, "a", 1, func(d *Decision) { last = d })
		}
		s.run(time.Millisecond)
		equal(t, last.Limit+" "+header(last, "retry-after"), want)
	}
}

func TestAWaiterThatRunsOutIsChargedNothingAndIsNoOffender(t *testing.T) {
	s := newSimulation(t, 1, tenants+`rules:
  - {name: pool, concurrent: 1, wait: 2s}
  - {name: count, limits: 9/h, ban: {after: 1, within: 1h, for: 1h, status: 429}}`)
	var got []string
	for range 3 {
		s.send(0, "a", 1, func(d *Decision) { got = append(got, fmt.Sprint(d.Status, d.Limit, d.Waited)) })
	}
	s.run(3 * time.Second)
	equal(t, strings.Join(got, ", "), "00s, 429pool/concurrent2s, 429pool/concurrent2s")
	usage, err := s.gate.Usage(t.Context(), Subject{Account: "a"})
	equal(t, err, nil)
	equal(t, [3]int64{usage.Limits[0].Used, usage.BannedFor, int64(s.gate.Waiting())}, [3]int64{1, 0, 0})
}

func TestAKeyThatEndsWhileItsRequestWaitsIsRefused(t *testing.T) {
	const policy = tenants + "rules: {name: pool, by: all, limits: 1/10s, wait: 1min}"
	s := newSimulation(t, 1, policy)
	var got []int
	for _, key := range []string{"c", "a", "b"} {
		s.send(0, key, 1, func(d *Decision) { got = append(got, d.Status) })
	}
	s.run(time.Second)
	s.gate.SetPolicy(parse(t, strings.Replace(policy, "key: a,", "key: other,", 1)+"\nblock: [account:b]"))
	s.run(time.Minute)
	slices.Sort(got)
	equal(t, fmt.Sprint(got), "[0 401 403]")
}

func TestOneCallerCannotFillTheHall(t *testing.T) {
	s := newSimulation(t, 1, slotPool)
	refused := map[string]int{}
	for i := range 3000 {
		key := "a"
		if i%100 == 99 {
			key = "b"
		}
		s.send(0, key, 1, func(d *Decision) {
			if !d.Allowed() {
				refused[key]++
			}
		})
	}
	s.run(time.Second)
	equal(t, fmt.Sprint(s.gate.Waiting(), refused), "2530 map[a:462]")
}
