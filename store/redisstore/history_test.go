package redisstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// oneIn is true once in n times.
func oneIn(random *rand.Rand, n int) bool { return random.IntN(n) == 0 }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomCharge(random *rand.Rand, name string) store.Charge {
	terms := &store.Terms{Concurrent: pick(random, 0, 6), ShadowConcurrent: oneIn(random, 4), Lease: 20 * time.Second}
	for _, period := range []time.Duration{time.Second, time.Minute, store.Day}[:1+random.IntN(3)] {
		count := (2 + random.Int64N(9)) * (1 + int64(period/time.Minute)*5)
		terms.Limits = append(terms.Limits, store.Limit{
			Name: period.String(), Count: count, Period: period, Window: store.Window(random.IntN(4)), Shadow: oneIn(random, 6),
		})
	}
	c := store.Charge{Record: store.Key{Name: name}, Terms: terms, Lease: pick(random, store.NoLease, store.NoLease, store.LongLease), Own: !oneIn(random, 4), Alternative: oneIn(random, 3)}
	if oneIn(random, 2) {
		terms.Ban = store.Ban{After: 4, Within: time.Minute, For: []time.Duration{time.Second, 3 * time.Second}}
		terms.MaxBackoff = pick(random, 0, 5*time.Second)
		c.Offender.Name = name + pick(random, "", ":offender")
	}
	return c
}

// randomAccountCharge adds what only an account's charge has.
func randomAccountCharge(random *rand.Rand, name string) store.Charge {
	c := randomCharge(random, name)
	c.Record.Class, c.Offender.Class = store.Pinned, store.Pinned
	quota := store.Limit{
		Name: "quota", Count: random.Int64N(60), Period: time.Hour,
		Window: pick(random, store.Fixed, store.Calendar), Beyond: pick(random, store.BeyondCredit, store.BeyondOverage),
	}
	if quota.Beyond == store.BeyondCredit {
		c.Credit = store.Key{Name: name + ":credit", Class: store.Pinned}
	} else if oneIn(random, 2) {
		quota.Cap = quota.Count + 30
	}
	if quota.Beyond == store.BeyondOverage && oneIn(random, 2) {
		c.Credit = store.Key{Name: name + ":credit", Class: store.Pinned}
	}
	c.Terms.Limits = append(c.Terms.Limits, quota)
	if oneIn(random, 2) {
		c.Notify = &store.Notify{At: []int{50, 100}}
	}
	return c
}

// history makes random calls on the records of two charges.
type history struct {
	random  *rand.Rand
	charges []store.Charge
	// scale makes amounts large enough for wide slots.
	scale int64
	// plainness is how many of ten charges may try the quick path.
	plainness    int
	longestBatch int
	decided      []*call
}

func newHistory(seed uint64) *history {
	random := rand.New(rand.NewPCG(seed, 2))
	h := &history{random: random, longestBatch: 7, scale: pick[int64](random, 1, 1, 1, 7_000), plainness: pick(random, 0, 5, 9, 10, 10)}
	roominess := int64(1)
	if seed%5 == 0 {
		// Only a record with room for a whole batch has its costs summed.
		roominess, h.scale, h.plainness, h.longestBatch = 400, 1, 10, 25
	}
	for _, owner := range []string{"a", "b"} {
		c := pick(random, randomCharge, randomAccountCharge)(random, fmt.Sprintf("twin:{a:%d%s}", seed, owner))
		c.Group = pick[uint16](random, 0, 1)
		c.Alternative = c.Alternative && seed%2 == 0
		for i := range c.Terms.Limits {
			c.Terms.Limits[i].Count *= h.scale * roominess
			c.Terms.Limits[i].Cap *= h.scale * roominess
		}
		h.charges = append(h.charges, c)
	}
	return h
}

// newShopHistory has accounts that only their quotas stop, so most calls are beyond those.
func newShopHistory(seed uint64) *history {
	random := rand.New(rand.NewPCG(seed, 3))
	h := &history{random: random, longestBatch: 12, scale: 1, plainness: pick(random, 9, 10)}
	for _, owner := range []string{"a", "b"} {
		c := randomAccountCharge(random, fmt.Sprintf("twin:{a:shop%d%s}", seed, owner))
		c.Alternative, c.Offender = false, c.Record
		for i := range len(c.Terms.Limits) - 1 {
			c.Terms.Limits[i].Count *= 50
		}
		// Its shares are reported for longer than the quota's.
		monthly := store.Limit{Name: "monthly", Count: 2000, Period: store.Month}
		if oneIn(random, 2) {
			monthly.Window = store.Calendar
		}
		if oneIn(random, 4) {
			quota := &c.Terms.Limits[len(c.Terms.Limits)-1]
			quota.Period, monthly.Window = store.Month, store.Sliding
		}
		c.Terms.Limits = slices.Insert(c.Terms.Limits, 0, monthly)
		if c.Notify != nil {
			c.Notify.At = []int{1, 50, 100}
		}
		h.charges = append(h.charges, c)
	}
	if seed%3 == 0 {
		h.charges[1].Credit = h.charges[0].Credit
	}
	return h
}

// changePlan doubles or halves a charge's last limit, and may drop or add one before it.
// It also moves the billing day.
func (h *history) changePlan() {
	c := &h.charges[h.random.IntN(len(h.charges))]
	c.Terms = c.Terms.Clone()
	last := &c.Terms.Limits[len(c.Terms.Limits)-1]
	last.Count = pick(h.random, 2*last.Count, last.Count/2+1)
	if last.Cap > 0 {
		last.Cap = max(last.Cap, last.Count)
	}
	for i := range c.Terms.Limits {
		c.Terms.Limits[i].Renews.Day = pick(h.random, 0, 1+h.random.IntN(31))
	}
	weekly := store.Limit{Name: "weekly", Count: 5000 * h.scale, Period: store.Week}
	switch {
	case oneIn(h.random, 2):
	case len(c.Terms.Limits) > 1:
		c.Terms.Limits = c.Terms.Limits[1:]
	default:
		c.Terms.Limits = slices.Insert(c.Terms.Limits, 0, weekly)
	}
}

func (h *history) nextCall(stored *twin, now time.Time) *call {
	random := h.random
	if oneIn(random, 80) {
		h.changePlan()
	}
	target := pick(random, h.charges...)
	switch roll := random.IntN(100); {
	case roll < 2:
		change := store.Amendment{Reset: oneIn(random, 2), Pardon: oneIn(random, 2), BanFor: pick(random, 0, time.Second, 2*time.Second), Notify: true}
		return &call{operation: opAmend, change: &recordChange{key: target.Record, amendment: change}}
	case roll < 6 && target.Credit.Name != "":
		return &call{operation: opAmend, change: h.funds(stored, target)}
	case roll < 9:
		return &call{operation: opAmend, change: h.counts(stored, target, now)}
	case roll < 35 && len(h.decided) > 0:
		return h.followUp(now)
	}
	return h.decision()
}

// funds repairs a balance to about what it was before the batch.
func (h *history) funds(stored *twin, target store.Charge) *recordChange {
	seen, _, _ := ledger.ReadBalance(stored.data[target.Credit.Name])
	funds := &store.Funds{
		Added: seen.Added + pick[int64](h.random, 9, 40, 90, 0, -2)*h.scale, SeenAdded: seen.Added,
		Used: seen.Used + pick[int64](h.random, 0, 0, 3, -3), SeenUsed: seen.Used,
	}
	return &recordChange{key: target.Credit, amendment: store.Amendment{Funds: funds}}
}

// counts repairs the counters of a record to about what they were before the batch.
func (h *history) counts(stored *twin, target store.Charge, now time.Time) *recordChange {
	change := &recordChange{key: target.Record}
	for _, limit := range target.Terms.Limits {
		seen, _ := ledger.ReadUsage(stored.data[target.Record.Name], &limit, now)
		count := store.Count{Limit: limit, Seen: pick(h.random, seen, seen, 0), Credit: pick(h.random, 0, seen/2), Overage: pick(h.random, 0, seen/3)}
		for _, age := range []time.Duration{store.Day, time.Minute, time.Second, -time.Second}[h.random.IntN(5):] {
			count.Slots = append(count.Slots, store.Slot{At: now.Add(-age), Amount: h.random.Int64N(seen+4) - 1})
		}
		change.amendment.Counts = append(change.amendment.Counts, count)
	}
	return change
}

func (h *history) decision() *call {
	random := h.random
	c := &call{txn: store.Txn{Charges: slices.Clone(h.charges[:1+random.IntN(2)]), Ticket: random.Uint64()}}
	if oneIn(random, 12) {
		c.operation = pick(random, opPeek, opPeek, opOffend)
	}
	for i := range c.txn.Charges {
		charge := &c.txn.Charges[i]
		charge.Cost = pick[int64](random, 0, 1, 1, 1, 2, 3) * h.scale
		charge.Need = max(charge.Cost, random.Int64N(2))
		isPlain := random.IntN(10) < h.plainness
		charge.Lease = store.NoLease
		if isPlain {
			continue
		}
		charge.Lease = pick(random, store.NoLease, store.LongLease, store.ShortLease, store.RefundingLease)
		if charge.Holds() && !oneIn(random, 3) {
			charge.Reserve = charge.Cost
		}
		charge.Funding = pick(random, store.OwnCredit, store.OwnCredit, store.OwnCredit, store.CountOnly, store.PaidElsewhere)
		charge.Need = pick(random, charge.Need, charge.Need, min(charge.Need, 1))
		charge.Label = pick(random, "", "", "", "label")
	}
	h.decided = append(h.decided, c)
	return c
}

// followUp settles, renews or refunds a recent decision.
func (h *history) followUp(now time.Time) *call {
	random := h.random
	earlier := h.decided[max(len(h.decided)-1-random.IntN(8), 0)].txn
	c := &call{operation: pick(random, opSettle, opSettle, opSettle, opRenew, opRefund), txn: earlier}
	c.txn.Charges = slices.Clone(earlier.Charges)
	for i := range c.txn.Charges {
		c.txn.Charges[i].Cost = random.Int64N(4) * h.scale
	}
	if len(h.decided) > 150 && oneIn(random, 10) {
		c.txn.Charges[0].Cost = store.MaxCount
	}
	c.chargedAt = pick(random, time.Time{}, now.Add(-time.Second))
	return c
}

// pause is the time until the next batch. Now and then the clock steps back.
func (h *history) pause() time.Duration {
	if oneIn(h.random, 30) {
		return -2 * time.Second
	}
	longest := pick[int64](h.random, 1, 40, 40, 900, 900, 9000, 9000, 1_500_000)
	if oneIn(h.random, 15) {
		// An excess is forgotten a day after its period.
		return store.Day - time.Duration(h.random.Int64N(30))*time.Minute
	}
	return time.Duration(h.random.Int64N(longest)) * time.Millisecond
}
