package redisstore

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyABurstOrAFullBatchLeavesBeforeANearRedisHasAnswered(t *testing.T) {
	for _, c := range []struct {
		calls int
		pause time.Duration
		want  []int
	}{
		{calls: 1, want: []int{1}},
		{calls: 32, want: []int{1, 31}},
		{calls: 70, want: []int{1, 32, 32, 5}},
		{calls: 200, want: []int{1, 32, 32, 32, 103}},
		{calls: 200, pause: 100 * time.Microsecond, want: []int{1, 128, 71}},
	} {
		synctest.Test(t, func(t *testing.T) {
			sizes := make(chan int, c.calls)
			answer := make(chan struct{})
			b := batcher{timeout: time.Second, distance: distance{isKnown: true}, send: func(batch []*call) bool {
				sizes <- len(batch)
				<-answer
				return true
			}}
			var calls sync.WaitGroup
			for range c.calls {
				calls.Go(func() { b.do(new(call)) })
				synctest.Wait()
				time.Sleep(c.pause)
			}
			close(answer)
			calls.Wait()
			close(sizes)
			var got []int
			for size := range sizes {
				got = append(got, size)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%d calls, %v apart: batches of %v, want %v", c.calls, c.pause, got, c.want)
			}
		})
	}
}

func TestCallsThatWaitForACoreGoTogether(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const bursts, callsInABurst = 50, 10
	batches := 0
	b := batcher{timeout: time.Minute, send: func([]*call) bool {
		batches++
		return false
	}}
	for range bursts {
		var calls sync.WaitGroup
		for range callsInABurst {
			calls.Go(func() { b.do(new(call)) })
		}
		calls.Wait()
	}
	// The scheduler now and then runs a goroutine that yielded before the others.
	if batches > 2*bursts {
		t.Errorf("%d bursts went in %d batches", bursts, batches)
	}
}

// simulation is a batcher in front of a Redis some way off, on synctest's clock.
type simulation struct {
	batcher
	roundTrip time.Duration

	statsMu                sync.Mutex
	inFlight, mostInFlight int
	latencies              []time.Duration
}

func newSimulation(roundTrip time.Duration) *simulation {
	s := &simulation{roundTrip: roundTrip}
	s.timeout = time.Second
	s.send = func(batch []*call) bool {
		s.countFlights(+1)
		time.Sleep(s.roundTrip + time.Duration(len(batch))*workPerCall/2)
		s.countFlights(-1)
		return true
	}
	return s
}

func (s *simulation) countFlights(change int) {
	s.statsMu.Lock()
	defer s.statsMu.Unlock()
	s.inFlight += change
	s.mostInFlight = max(s.mostInFlight, s.inFlight)
}

// run has each client make some calls, with a random pause below maxPause before
// each. It returns their median time.
func (s *simulation) run(clients, calls int, maxPause time.Duration) time.Duration {
	s.latencies, s.mostInFlight = nil, 0
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			for range calls {
				time.Sleep(time.Duration(random.Int64N(int64(maxPause))))
				began := time.Now()
				s.do(new(call))
				s.statsMu.Lock()
				s.latencies = append(s.latencies, time.Since(began))
				s.statsMu.Unlock()
			}
		})
	}
	running.Wait()
	slices.Sort(s.latencies)
	return s.latencies[len(s.latencies)/2]
}

func TestACallToADistantRedisTakesLittleMoreThanARoundTrip(t *testing.T) {
	for _, roundTrip := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 50 * time.Millisecond} {
		for _, clients := range []int{2, 64} {
			for _, maxPause := range []time.Duration{100 * time.Microsecond, 3 * roundTrip} {
				synctest.Test(t, func(t *testing.T) {
					s := newSimulation(roundTrip)
					median := s.run(clients, 50, maxPause)
					// Redis's own work on the calls takes as long when it is near.
					work := time.Duration(clients) * workPerCall / 2
					if median > roundTrip*5/4+work || s.mostInFlight > maxSenders {
						t.Errorf("%v away, %d clients, pauses up to %v: median %v, with up to %d batches in flight",
							roundTrip, clients, maxPause, median, s.mostInFlight)
					}
				})
			}
		}
	}
}

func TestTheBatcherFollowsARedisThatMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const near, far = 100 * time.Microsecond, 20 * time.Millisecond
		s := newSimulation(near)
		for _, roundTrip := range []time.Duration{near, far, near} {
			s.roundTrip = roundTrip
			s.run(4, maxSample, time.Microsecond)
			s.run(64, 20, time.Millisecond)
			if overlapped := s.mostInFlight > 1; overlapped != (roundTrip == far) {
				t.Errorf("%v away: up to %d batches in flight", roundTrip, s.mostInFlight)
			}
		}
	})
}

func TestCallsBehindAFrozenDistantRedisTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(20 * time.Millisecond)
		s.run(1, firstSample, time.Microsecond)
		s.send = func([]*call) bool {
			time.Sleep(2 * s.timeout)
			return false
		}
		calls := make([]call, maxSenders+5)
		var running sync.WaitGroup
		for i := range calls {
			running.Go(func() { s.do(&calls[i]) })
			time.Sleep(2 * time.Millisecond)
		}
		running.Wait()
		for i := range calls {
			if timedOut := errors.Is(calls[i].err, errQueueTimeout); timedOut != (i >= maxSenders) {
				t.Errorf("call %d: %v", i, calls[i].err)
			}
		}
	})
}

func TestAReplicaThatStartsUnderHeavyLoadFindsThatRedisIsDistant(t *testing.T) {
	for _, clients := range []int{48, 100, 400, 2000} {
		synctest.Test(t, func(t *testing.T) {
			const roundTrip = 20 * time.Millisecond
			s := newSimulation(roundTrip)
			median := s.run(clients, 30, roundTrip)
			if median > roundTrip*5/4 {
				t.Errorf("%d clients: median %v", clients, median)
			}
		})
	}
}

func TestAFailoverToADistantRedisIsFoundUnderHeavyLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(100 * time.Microsecond)
		s.run(4, maxSample, time.Microsecond)
		answering := s.send
		s.send = func([]*call) bool { return false }
		s.do(new(call))

		s.send = answering
		s.roundTrip = 20 * time.Millisecond
		median := s.run(2000, 30, s.roundTrip)
		if median > s.roundTrip*5/4 {
			t.Errorf("median %v", median)
		}
	})
}
