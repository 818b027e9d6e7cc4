package storetest

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
)

var modelTests = map[string]func(*rig){
	"random histories agree with a naive model": func(r *rig) {
		for seed := range uint64(24) {
			r.checkHistory(seed)
		}
	},
}

// event is one charge. A refund lowers its amount, as if it had always been so.
type event struct {
	at     time.Time
	amount int64
	// opened is when its fixed window began.
	opened time.Time
}

// model is a limit that remembers every charge, and replays them for each answer.
type model struct {
	limit  store.Limit
	events []*event
}

// used gives bounds, which differ only by a sliding window's lateness.
func (m *model) used(now time.Time) (low, high int64) {
	period := m.limit.Period
	switch m.limit.Window {
	case store.Sliding:
		return m.sum(func(e *event) bool { return now.Sub(e.at) < period }),
			m.sum(func(e *event) bool { return now.Sub(e.at) < period+period/60 })
	case store.Fixed:
		low = m.sum(func(e *event) bool { return now.Sub(e.opened) < period })
	case store.Calendar:
		low = m.sum(func(e *event) bool { return e.at.Truncate(period).Equal(now.Truncate(period)) })
	default:
		debt, last := new(big.Rat), now
		for _, e := range append(slices.Clip(m.events), &event{at: now}) {
			if debt.Sub(debt, big.NewRat(max(e.at.Sub(last).Milliseconds(), 0)*m.limit.Count, period.Milliseconds())).Sign() < 0 {
				debt.SetInt64(0)
			}
			debt.Add(debt, big.NewRat(e.amount, 1))
			last = e.at
		}
		low = (debt.Num().Int64() + debt.Denom().Int64() - 1) / debt.Denom().Int64()
	}
	return low, low
}

func (m *model) sum(counts func(*event) bool) (sum int64) {
	for _, e := range m.events {
		if counts(e) {
			sum += e.amount
		}
	}
	return sum
}

func (m *model) add(now time.Time, amount int64) *event {
	e := &event{at: now, amount: amount, opened: now}
	for _, earlier := range m.events {
		if earlier.amount > 0 && now.Sub(earlier.opened) < m.limit.Period {
			e.opened = earlier.opened
		}
	}
	m.events = append(m.events, e)
	return e
}

// inFlight is an admitted request with its event in each model.
type inFlight struct {
	result
	events []*event
}

func (r *rig) checkHistory(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	var models []*model
	c := charge(fmt.Sprint("seed", seed))
	for i, period := range []time.Duration{time.Second, time.Minute}[:1+random.IntN(2)] {
		limit := per(4+random.Int64N(20)*int64(1+4*i), period, allWindows[(int(seed%4)+i*random.IntN(4))%4])
		models, c.Terms.Limits = append(models, &model{limit: limit}), append(c.Terms.Limits, limit)
	}
	var open []inFlight
	for range 120 {
		r.wait(time.Duration(random.Int64N([]int64{1, 30, 400, 8000}[random.IntN(4)])) * time.Millisecond)
		if len(open) > 0 && random.IntN(3) == 0 {
			i := random.IntN(len(open))
			r.settleModels(models, open[i], c, random.Int64N(6))
			open = slices.Delete(open, i, i+1)
			continue
		}
		next := costing(1+random.Int64N(4), c)
		if random.IntN(3) == 0 {
			next = reserving(next.Cost, next)
		}
		x := r.decide(next)
		events, wait := r.checkDecision(models, next, x)
		if next.Holds() && x.Verdict == store.Admitted {
			open = append(open, inFlight{x, events})
		}
		// Some refused callers wait as they were told, and the others come back sooner.
		if wait > 0 && random.IntN(2) == 0 {
			r.checkWait(next, wait)
		}
	}
}

func (r *rig) settleModels(models []*model, call inFlight, c store.Charge, cost int64) {
	equal(r, c.Record.Name+" settled", r.settle(call.result, c, cost), true)
	for i, e := range call.events {
		if cost > e.amount {
			models[i].add(r.now(), cost-e.amount)
		} else {
			e.amount = cost
		}
	}
}

// checkDecision returns the events of an admitted request, or the wait of a refused one.
func (r *rig) checkDecision(models []*model, c store.Charge, x result) (events []*event, wait time.Duration) {
	for i, m := range models {
		usage := x.Standings[0].Limits[i]
		if x.Verdict == store.Admitted {
			usage.Used -= c.Cost
		}
		low, high := m.used(r.now())
		if usage.Used < low || usage.Used > high {
			r.Fatalf("%s, %+v: used %d, but the model has %d to %d", c.Record.Name, m.limit, usage.Used, low, high)
		}
		equal(r, c.Record.Name+" fits", usage.Wait == 0, usage.Used+c.Need <= m.limit.Count)
		wait = max(wait, usage.Wait)
		if x.Verdict == store.Admitted {
			events = append(events, m.add(r.now(), c.Cost))
		}
	}
	equal(r, c.Record.Name+" admitted", x.Verdict == store.Admitted, wait == 0)
	return events, wait
}

// checkWait lets the wait of a refused charge pass, and checks that it was exact.
func (r *rig) checkWait(c store.Charge, wait time.Duration) {
	r.wait(wait - time.Millisecond)
	equal(r, c.Record.Name+" just before its wait ends", r.peek(c).Verdict, store.Limited)
	r.wait(time.Millisecond)
	equal(r, c.Record.Name+" after its wait", r.peek(c).Verdict, store.Admitted)
}
