package redisstore

import (
	"bytes"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/plangate/plangate/internal/testing/testenv"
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

func (w *twin) AddEvent(_ string, item store.Item) {
	event, _ := ledger.DecodeEvent([]byte(item.Text))
	w.set(event.Record + eventsSuffix)[item.Text] = true
}

// run returns the ledger's result for a call.
func (w *twin) run(c *call, now time.Time) *call {
	result := new(call)
	switch c.operation {
	case opDecide, opPeek, opOffend:
		txn := c.txn
		txn.Op = store.Op(c.operation)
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
	}
	return result
}

// lifetime is how long Redis should keep a record that may expire.
func (w *twin) lifetime(name string, now time.Time) time.Duration {
	onGrid := w.expires[name].Add(expiryGrid - time.Millisecond).Truncate(expiryGrid)
	return onGrid.Sub(now) + time.Hour
}

// coverage counts the cases that the quick path has met.
type coverage map[string]int

func (seen coverage) note(what string, happened bool) { seen[what] += int(bit(happened)) }

func (seen coverage) noteBatch(batch []*call) {
	// Every decision has the first charge, so these calls share a record.
	paths := map[bool]bool{}
	for _, c := range batch {
		if c.operation != opDecide {
			continue
		}
		paths[c.wasQuick] = true
		seen["a summed charge"] += c.summedCharges
		for i := range c.txn.Charges {
			seen.noteCharge(&c.txn.Charges[i], c.outcome.Standings[i], c.wasQuick)
		}
	}
	seen.note("a batch on both paths", len(paths) == 2)
}

func (seen coverage) noteCharge(c *store.Charge, standing store.Standing, wasQuick bool) {
	for i, limit := range c.Terms.Limits {
		usage := standing.Limits[i]
		seen.note("a window that is "+limit.Window.String(), wasQuick)
		seen.note("credit", wasQuick && usage.Beyond > 0 && limit.Beyond == store.BeyondCredit)
		seen.note("overage", wasQuick && usage.Beyond > 0 && limit.Beyond == store.BeyondOverage)
		seen.note("a reported share", wasQuick && c.Notify != nil && limit.Period >= time.Hour && 2*usage.Used > limit.Count)
	}
}

func TestScriptAndLedgerAgreeToTheByte(t *testing.T) {
	forbidUndeclaredKeys(t)
	server := testenv.StartRedis(t)
	now := time.Date(2028, 2, 28, 23, 58, 0, 0, time.UTC)
	s := open(t, server.URL(), func() time.Time { return now })
	seen := coverage{}
	for seed := range uint64(100) {
		h, twin := newHistory(seed), newTwin()
		if seed >= 60 {
			h = newShopHistory(seed)
		}
		for step := range 50 {
			now = now.Add(h.pause())
			began := time.Now()
			twin.ageRecords(t, server.Client, now)
			batch := make([]*call, 1+h.random.IntN(h.longestBatch))
			for i := range batch {
				batch[i] = h.nextCall(twin, now)
			}
			err := twin.compareBatch(s, batch, now)
			if err == nil {
				err = twin.compareStored(t, server.Client, now, began)
			}
			if err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
			seen.noteBatch(batch)
		}
	}
	for what, times := range seen {
		if times < 100 {
			t.Errorf("the quick path met %s only %d times", what, times)
		}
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

// forbidUndeclaredKeys makes the script fail if it touches a key that is not in KEYS.
// One server allows that, and a cluster does until the slot moves.
func forbidUndeclaredKeys(t *testing.T) {
	const guard = `
local isDeclared = {}
for _, key in ipairs(KEYS) do isDeclared[key] = true end
local function guarded(send)
  return function(command, key, ...)
    if key == nil then return send(command) end
    if not isDeclared[key] then error(command .. ' on the undeclared key ' .. key) end
    return send(command, key, ...)
  end
end
local redis = { call = guarded(redis.call), pcall = guarded(redis.pcall) }
`
	source, hash := script, scriptHash
	t.Cleanup(func() { script, scriptHash = source, hash })
	script = guard + source
	scriptHash = fmt.Sprintf("%x", sha1.Sum([]byte(script)))
}

// compareBatch runs calls in Redis and in the ledger. One that is sent again comes later in both.
func (w *twin) compareBatch(s *Store, batch []*call, now time.Time) error {
	var differences error
	err := s.send(batch, func(ctx context.Context, calls []*call) error {
		err := s.exchange(ctx, calls)
		if err == nil {
			differences = errors.Join(differences, w.compareResults(calls, now))
		}
		return err
	})
	for _, c := range batch {
		if wasLeftAlone(c.err) {
			return c.err
		}
	}
	return errors.Join(err, differences)
}

func (w *twin) compareResults(batch []*call, now time.Time) error {
	for i, got := range batch {
		if wasLeftAlone(got.err) {
			continue
		}
		want := w.run(got, now)
		if !errors.Is(got.err, want.err) || got.found != want.found || !reflect.DeepEqual(got.outcome, want.outcome) {
			return fmt.Errorf("call %d, operation %d:\n got %w %v %+v\nwant %w %v %+v", i, got.operation,
				got.err, got.found, got.outcome, want.err, want.found, want.outcome)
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
