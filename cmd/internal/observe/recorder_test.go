package observe

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/zap"
	logged "go.uber.org/zap/zaptest/observer"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/internal/counters"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/memstore"
)

// rig is a recorder on a real gate, with a clock that moves by tick.
type rig struct {
	*Recorder
	t    *testing.T
	gate *gate.Gate
	logs *logged.ObservedLogs
	now  time.Time
}

func parse(t *testing.T, more string) *plans.Policy {
	policy, err := plans.Parse("p.yaml", []byte("anonymous: free\nplans: {free: {limits: 1/h}}\nkeys: {static: {key: k, plan: free, account: acme}}\n"+more))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func newRig(t *testing.T, morePolicy string) *rig {
	core, logs := logged.New(zap.InfoLevel)
	r := &rig{t: t, logs: logs, now: time.Unix(1_800_000_000, 0)}
	r.Recorder = NewRecorder(zap.New(core), false)
	observe := func(_ context.Context, request *gate.Request, d *gate.Decision) {
		r.Observe(new(door.EventOf(r.gate.Policy(), request, d)))
	}
	r.gate = gate.New(parse(t, morePolicy), memstore.New(memstore.Options{}), gate.Options{Observe: observe})
	return r
}

// send decides a request from a peer n times. Headers are NAME:VALUE.
func (r *rig) send(n int, peer string, headers ...string) {
	request, err := gate.Example{Method: "GET", Path: "/", Address: peer, Headers: headers}.Request()
	if err != nil {
		r.t.Fatal(err)
	}
	for range n {
		r.gate.Decide(r.t.Context(), request)
	}
}

func (r *rig) tick(seconds int) {
	for range seconds {
		r.now = r.now.Add(time.Second)
		r.Tick(r.now, r.gate.Policy())
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func address(i int) string {
	return netip.AddrFrom4([4]byte{11, byte(i >> 16), byte(i >> 8), byte(i)}).String()
}

func TestManyCallersAddNoSeriesAndHideNoHeavyOne(t *testing.T) {
	r := newRig(t, "")
	r.send(2, "192.0.2.1")
	before := testutil.CollectAndCount(r)
	for i := range 100_000 {
		r.send(2, address(i))
		if i%100 == 0 {
			r.send(1, "192.0.2.1")
		}
	}
	r.tick(1)
	same(t, "series", testutil.CollectAndCount(r), before)
	if first := r.Activity(r.now).Top[0]; first.Identity != "192.0.2.1" || first.Refusals < 900 || first.Refusals > 1001 {
		t.Errorf("the most refused caller is %+v, want 192.0.2.1 with 900 to 1001", first)
	}
}

func TestTopListNamesCallersAndForgetsAfterAMinute(t *testing.T) {
	r := newRig(t, "block: 198.51.100.9")
	r.send(4, "192.0.2.1", "x-api-key:k")
	r.tick(1)
	r.send(2, "192.0.2.2", "x-api-key:k")
	r.send(2, "2001:db8::1")
	r.send(2, "2001:db8::2")
	r.send(1, "198.51.100.9")
	r.tick(59)
	same(t, "top list", r.Activity(r.now).Top, []Refused{
		{"account:acme", 5, "free", "free/hour"}, {"2001:db8::/64", 3, "free", "free/hour"}, {"198.51.100.9", 1, "", "blocked"},
	})
	same(t, "history", r.Activity(r.now).Seconds, []Second{{1_800_000_001, 1, 3, 0}, {1_800_000_002, 1, 6, 0}})
	if lines := r.logs.All(); len(lines) != 1 || !strings.Contains(fmt.Sprint(lines[0].ContextMap()), "identity:account:acme") {
		t.Errorf("the log has %v, want one line that names the account", lines)
	}
	r.tick(2)
	same(t, "top list after a minute", r.Activity(r.now).Top, []Refused{})
	r.tick(300)
	same(t, "seconds after five minutes", len(r.Activity(r.now).Seconds), 0)
}

func TestTopCountsAreNeverTooHighAndAtMostAShareTooLow(t *testing.T) {
	const refusals = 200_000
	var top topList
	truth, draw := map[string]int64{}, rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 1e6)
	for range refusals {
		account := fmt.Sprint(draw.Uint64())
		truth["account:"+account]++
		top.add(refusal{caller: caller{account: account}, count: 1})
	}
	top.closeSecond()
	same(t, "callers kept", len(top.ranked(refusals)), topKept)
	for _, got := range top.ranked(topKept) {
		if want := truth[got.Identity]; got.Refusals > want || got.Refusals < want-refusals/topCounted {
			t.Errorf("%s has %d refusals, and truly %d", got.Identity, got.Refusals, want)
		}
	}
}

func TestTextIsCopiedAndMadeValid(t *testing.T) {
	r := newRig(t, "")
	r.Recorder = NewRecorder(zap.NewNop(), true)
	message := []byte("a\xff\"\n")
	text := unsafe.String(&message[0], len(message))
	r.Observe(&door.Event{Reason: gate.Limited, Caller: gate.Caller{Plan: text, Account: text}})
	copy(message, "gone")
	r.tick(1)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(r)
	families, err := registry.Gather()
	if got := fmt.Sprint(families); err != nil || strings.Contains(got, "gone") || !strings.Contains(got, "account:a\uFFFD") {
		t.Errorf("metrics: %v\n%s", err, got)
	}
}

func TestSeriesPastTheBoundAreCountedTogether(t *testing.T) {
	r := newRig(t, "")
	for i := range counters.MaxRows + 2 {
		r.Observe(&door.Event{Reason: gate.Limited, Limit: fmt.Sprint(i)})
	}
	same(t, "series", testutil.CollectAndCount(r.decisions), counters.MaxRows+1)
	same(t, "overflow", r.decisions.Find(counters.Labels{overflow, overflow, overflow, "limited"})[0].Load(), 2)
}

func TestADescriptorIsShownAsACallerWithoutAPolicy(t *testing.T) {
	r := newRig(t, "")
	descriptor := new(strings.Builder)
	descriptor.WriteString("edge: user=sha256:ab12")
	for _, reason := range []gate.Reason{gate.Admitted, gate.Limited, gate.Limited} {
		r.Observe(&door.Event{Reason: reason, Domain: "edge", Descriptor: descriptor, Limit: "user"})
	}
	r.Tick(r.now, nil)
	same(t, "top list", r.Activity(r.now).Top, []Refused{{"descriptor:edge: user=sha256:ab12", 2, "edge", "user"}})
	same(t, "history", r.Activity(r.now).Seconds, []Second{{r.now.Unix(), 1, 2, 0}})
}

func TestObservingAKnownCallerAllocatesNothing(t *testing.T) {
	r := newRig(t, "")
	request := &gate.Request{Peer: netip.MustParseAddr("10.0.0.1"), Headers: []gate.Header{
		{Name: "user-agent", Value: "curl"}, {Name: clientaddr.Header, Value: "192.0.2.1, 10.0.0.1"},
	}}
	for range 2 {
		d := r.gate.Decide(t.Context(), request)
		event := door.EventOf(r.gate.Policy(), request, d)
		same(t, "allocations when "+string(d.Reason), testing.AllocsPerRun(100, func() { r.Observe(&event) }), 0)
	}
}

func TestMergeSumsReplicasAndDropsStaleLists(t *testing.T) {
	bucket := []SharedBucket{{Address: "10.0.0.1"}}
	own := Activity{At: 1000, Replicas: 1, Seconds: []Second{{999, 1, 2, 0}}, Top: []Refused{{Identity: "a", Refusals: 3}, {Identity: "b", Refusals: 2}}, SharedBuckets: bucket}
	live := Activity{At: 999, Replicas: 1, Seconds: []Second{{700, 9, 9, 9}, {999, 10, 20, 1}}, Top: []Refused{{Identity: "b", Refusals: 2}}, SharedBuckets: bucket}
	dead := Activity{At: 900, Replicas: 1, Seconds: []Second{{900, 5, 0, 0}}, Top: []Refused{{Identity: "c", Refusals: 99}}, SharedBuckets: []SharedBucket{{Address: "10.0.0.2"}}}
	same(t, "merged", own.Merge(live, dead), Activity{
		At: 1000, Replicas: 3, Seconds: []Second{{900, 5, 0, 0}, {999, 11, 22, 1}},
		Top: []Refused{{Identity: "b", Refusals: 4}, {Identity: "a", Refusals: 3}}, SharedBuckets: bucket,
	})
}

func TestReadingOnesUsageIsNoRefusal(t *testing.T) {
	r := newRig(t, "usage_path: /usage")
	d := r.gate.Decide(t.Context(), &gate.Request{Method: "GET", Target: "/usage", Key: "k", HasAllHeaders: true})
	same(t, "reason", d.Reason, gate.Answered)
	r.tick(1)
	same(t, "activity", r.Activity(r.now), Activity{At: r.now.Unix(), Replicas: 1, Seconds: []Second{{At: r.now.Unix(), Admitted: 1}}, Top: []Refused{}})
}
