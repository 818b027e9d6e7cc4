package redisstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// twin keeps what package ledger writes, to be compared with what the script does.
type twin struct {
	data    map[string][]byte
	keys    map[string]store.Key
	expires map[string]time.Time
	// sets has the records' sets and events, under their names in Redis.
	sets map[string]map[string]bool
}

func newTwin() *twin {
	return &twin{data: map[string][]byte{}, keys: map[string]store.Key{}, expires: map[string]time.Time{}, sets: map[string]map[string]bool{}}
}

func (w *twin) Get(key store.Key) []byte { return w.data[key.Name] }

func (w *twin) Put(key store.Key, data []byte, expires time.Time) {
	w.data[key.Name], w.keys[key.Name], w.expires[key.Name] = data, key, expires
}

func (w *twin) set(name string) map[string]bool {
	if w.sets[name] == nil {
		w.sets[name] = map[string]bool{}
	}
	return w.sets[name]
}

func (w *twin) Members(key store.Key, from, to string, limit int) []string {
	members := slices.Sorted(maps.Keys(w.set(key.Name + setSuffix)))
	members = slices.DeleteFunc(members, func(member string) bool { return member < from || member >= to })
	return members[:min(limit, len(members))]
}

func (w *twin) ChangeMembers(key store.Key, remove, add []string) {
	for _, member := range remove {
		delete(w.set(key.Name+setSuffix), member)
	}
	for _, member := range add {
		w.set(key.Name + setSuffix)[member] = true
	}
}

func (w *twin) AddEvent(event store.Event) {
	w.set(event.Record + eventsSuffix)[string(ledger.EncodeEvent(event))] = true
}

// run returns the ledger's result for a call.
func (w *twin) run(c *call, now time.Time) *call {
	result := new(call)
	switch c.operation {
	case opDecide, opPeek:
		txn := c.txn
		txn.Peek = c.operation == opPeek
		result.outcome, result.err = ledger.Decide(w, now, txn)
	case opSettle:
		result.found, result.err = ledger.Settle(w, now, c.txn)
	case opRenew:
		result.found, result.err = ledger.Renew(w, now, c.txn)
	case opRefund:
		result.err = ledger.Refund(w, now, store.Refund{Charges: c.txn.Charges, ChargedAt: c.chargedAt})
		result.found = true
	case opAmend:
		result.err = ledger.Amend(w, now, c.change.key, c.change.amendment)
		result.found = true
	case opAddCredit:
		result.balance, result.found, result.err = ledger.AddCredit(w, now, c.change.key, c.change.deposit)
	}
	return result
}

// lifetime is how long Redis should keep a record that may expire.
func (w *twin) lifetime(name string, now time.Time) time.Duration {
	onGrid := w.expires[name].Add(expiryGrid - time.Millisecond).Truncate(expiryGrid)
	return onGrid.Sub(now) + time.Hour
}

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
	c := store.Charge{Record: store.Key{Name: name}, Terms: terms, Hold: oneIn(random, 3), Own: !oneIn(random, 4), Alternative: oneIn(random, 3)}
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
	c.Terms.Limits = append(c.Terms.Limits, quota)
	if oneIn(random, 2) {
		c.Notify = &store.Notify{At: []int{50, 100}}
	}
	if oneIn(random, 2) {
		c.Daily = store.Daily{Record: store.Key{Name: name + ":day", Class: store.Pinned}, Keep: 2 * store.Day}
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

func (h *history) nextCall(now time.Time) *call {
	random := h.random
	target := pick(random, h.charges...)
	switch roll := random.IntN(100); {
	case roll < 2:
		change := store.Amendment{Reset: oneIn(random, 2), Pardon: oneIn(random, 2), BanFor: pick(random, 0, time.Second, 2*time.Second), Notify: true}
		return &call{operation: opAmend, change: &recordChange{key: target.Record, amendment: change}}
	case roll < 6 && target.Credit.Name != "":
		deposit := store.Deposit{ID: fmt.Sprint(random.IntN(12)), Amount: pick[int64](random, 9, 9, -2) * h.scale}
		return &call{operation: opAddCredit, change: &recordChange{key: target.Credit, deposit: deposit}}
	case roll < 35 && len(h.decided) > 0:
		return h.followUp(now)
	}
	return h.decision()
}

func (h *history) decision() *call {
	random := h.random
	c := &call{txn: store.Txn{Charges: slices.Clone(h.charges[:1+random.IntN(2)]), Ticket: random.Uint64()}}
	if oneIn(random, 12) {
		c.operation = opPeek
	}
	for i := range c.txn.Charges {
		charge := &c.txn.Charges[i]
		charge.Cost = pick[int64](random, 0, 1, 1, 1, 2, 3) * h.scale
		charge.Need = max(charge.Cost, random.Int64N(2))
		isPlain := random.IntN(10) < h.plainness
		charge.Hold = !isPlain && oneIn(random, 2)
		if isPlain {
			continue
		}
		charge.Slot = !charge.Hold && oneIn(random, 2)
		charge.Followed = charge.Holds() && oneIn(random, 2)
		charge.RefundUnclaimed = charge.Followed && oneIn(random, 2)
		charge.Label = pick(random, "", "", "", "label")
		if charge.Daily.Record.Name != "" {
			charge.Daily.Model = pick(random, "", "small", "large")
		}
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
	return time.Duration(h.random.Int64N(longest)) * time.Millisecond
}

func TestScriptAndLedgerAgreeToTheByte(t *testing.T) {
	server := testenv.StartRedis(t)
	now := time.Date(2028, 2, 28, 23, 58, 0, 0, time.UTC)
	s := open(t, server.URL(), func() time.Time { return now })
	quickByWindow := map[store.Window]int{}
	var mixedBatches, mixedCalls, summedCharges int
	for seed := range uint64(60) {
		h, twin := newHistory(seed), newTwin()
		for step := range 50 {
			now = now.Add(h.pause())
			began := time.Now()
			twin.ageRecords(t, server.Client, now)
			batch := make([]*call, 1+h.random.IntN(h.longestBatch))
			for i := range batch {
				batch[i] = h.nextCall(now)
			}
			err := s.exchange(t.Context(), batch)
			if err == nil {
				err = twin.compareResults(batch, now)
			}
			if err == nil {
				err = twin.compareStored(t, server.Client, now, began)
			}
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
			// Every decision has the first charge, so these calls share a record.
			paths := map[bool]bool{}
			for _, c := range batch {
				if c.operation == opDecide {
					paths[c.quickCharges > 0] = true
					summedCharges += c.summedCharges
					mixedCalls += int(bit(c.quickCharges > 0 && c.quickCharges < len(c.txn.Charges)))
					quickByWindow[c.txn.Charges[0].Terms.Limits[0].Window] += c.quickCharges / len(c.txn.Charges)
				}
			}
			mixedBatches += int(bit(len(paths) == 2))
		}
	}
	if len(quickByWindow) != len(store.WindowNames) || slices.Min(slices.Collect(maps.Values(quickByWindow))) < 20 || mixedBatches < 100 {
		t.Errorf("the quick path ran too rarely: %v, and beside the full path in %d batches", quickByWindow, mixedBatches)
	}
	if mixedCalls < 100 || summedCharges < 100 {
		t.Errorf("only %d calls took both paths, and %d charges were summed", mixedCalls, summedCharges)
	}
}

// ageRecords shortens the records' lives, as Redis would have if its clock were the test's.
func (w *twin) ageRecords(t *testing.T, client *redis.Client, now time.Time) {
	for name, data := range w.data {
		if data != nil && w.keys[name].Class == store.ByAnyone && client.PTTL(t.Context(), name).Val() > 0 {
			client.PExpire(t.Context(), name, max(w.lifetime(name, now), time.Minute))
		}
	}
}

func (w *twin) compareResults(batch []*call, now time.Time) error {
	for i, got := range batch {
		want := w.run(got, now)
		if !errors.Is(got.err, want.err) || got.found != want.found || got.balance != want.balance || !reflect.DeepEqual(got.outcome, want.outcome) {
			return fmt.Errorf("call %d, operation %d:\n got %w %v %v %+v\nwant %w %v %v %+v", i, got.operation,
				got.err, got.found, got.balance, got.outcome, want.err, want.found, want.balance, want.outcome)
		}
	}
	return nil
}

// compareStored takes the real time at which the lifetimes were last set.
func (w *twin) compareStored(t *testing.T, client *redis.Client, now, began time.Time) error {
	for name, want := range w.data {
		got, _ := client.Get(t.Context(), name).Bytes()
		if !bytes.Equal(got, want) && (want != nil || len(got) > 1) {
			return fmt.Errorf("record %s:\n got %x\nwant %x", name, got, want)
		}
		if !w.expires[name].After(now) {
			continue
		}
		err := w.compareExpiry(t, client, name, now, began)
		if err != nil {
			return err
		}
	}
	for name, set := range w.sets {
		got, want := client.ZRange(t.Context(), name, 0, -1).Val(), slices.Sorted(maps.Keys(set))
		if !slices.Equal(got, want) {
			return fmt.Errorf("set %s:\n got %x\nwant %x", name, got, want)
		}
	}
	return nil
}

func (w *twin) compareExpiry(t *testing.T, client *redis.Client, name string, now, began time.Time) error {
	got := client.PTTL(t.Context(), name).Val()
	summary, _ := ledger.Summarize(w.data[name], now)
	mustBeKept := w.keys[name].Class != store.ByAnyone || summary.HasOperatorBan
	if got == -1 {
		// Only the sweeper can delete it. That may also be left over from an operator's ban.
		return client.ZScore(t.Context(), indexKey("twin", indexDue), name).Err()
	}
	want := w.lifetime(name, now)
	if mustBeKept || got > want+time.Second || got < want-time.Since(began)-time.Second {
		return fmt.Errorf("record %s lives for %v, want %v; must be kept: %v", name, got, want, mustBeKept)
	}
	return nil
}
