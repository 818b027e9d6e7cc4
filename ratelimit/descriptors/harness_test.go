package descriptors

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
)

// start is a Sunday, 01:46:40 UTC.
var start = time.Unix(1e9, 0)

// load reads some descriptors as the domain "d".
func load(t testing.TB, descriptors string) *Config { return loadWith(t, Calendar{}, descriptors) }

func loadWith(t testing.TB, calendar Calendar, descriptors string) *Config {
	t.Helper()
	file := testenv.WriteFile(t, "d.yaml", "domain: d\ndescriptors:\n"+descriptors)
	config, err := Load(filepath.Dir(file), ReadOptions{Calendar: calendar})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func hourly(n int) string { return fmt.Sprintf("rate_limit: {unit: hour, requests_per_unit: %d}", n) }

// harness is a limiter on a store whose clock the test moves.
type harness struct {
	*Limiter
	t           *testing.T
	descriptors string
	registry    *prometheus.Registry
	// statsd has the sum of what was sent under each name.
	statsd  statsdSums
	elapsed atomic.Int64
	// redis is nil on the memory store.
	redis *testenv.Redis
}

type statsdSums map[string]uint64

func (s statsdSums) FlushCounter(name string, increase uint64) { s[name] += increase }
func (s statsdSums) FlushTimer(string, float64)                {}

func onBothStores(t *testing.T, options Options, descriptors string, test func(*harness)) {
	options.Namespace = "ns"
	options.Log = zap.NewNop()
	for _, kind := range []string{"memory", "redis"} {
		t.Run(kind, func(t *testing.T) {
			h := &harness{t: t, descriptors: descriptors, registry: prometheus.NewPedanticRegistry(), statsd: statsdSums{}}
			options.Metrics = NewMetrics(h.registry, 0.8, NewStatsd(h.statsd, "", false))
			counters := h.openStore(kind)
			defer counters.Close()
			h.Limiter = New(counters, options)
			h.SetConfig(load(t, descriptors))
			test(h)
		})
	}
}

func (h *harness) openStore(kind string) store.Store {
	clock := func() time.Time { return start.Add(time.Duration(h.elapsed.Load())) }
	if kind == "memory" {
		return memstore.New(memstore.Options{Clock: clock})
	}
	h.redis = testenv.StartRedis(h.t)
	counters, err := redisstore.Open(h.redis.URL(), redisstore.Options{Clock: clock, Timeout: testenv.Patience})
	if err != nil {
		h.t.Fatal(err)
	}
	return counters
}

// switchReplica goes on with a limiter that shares only the store.
func (h *harness) switchReplica() {
	h.Limiter = New(h.store, h.options)
	h.SetConfig(load(h.t, h.descriptors))
}

func (h *harness) wait(d time.Duration) { h.elapsed.Add(int64(d)) }

func (h *harness) records(pattern string) []string {
	return h.redis.Client.Keys(context.Background(), pattern).Val()
}

// parse reads descriptors with spaces between. Each is KEY=VALUE,… and then any of
// ";+HITS", ";-HITS" for a refund, and ";COUNT/UNIT[*MULTIPLIER]" for an override.
func parse(text string) *Request {
	r := &Request{Domain: "d"}
	for word := range strings.FieldsSeq(text) {
		var d Descriptor
		parts := strings.Split(word, ";")
		for entry := range strings.SplitSeq(parts[0], ",") {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, Entry{key, value})
		}
		for _, part := range parts[1:] {
			if strings.Contains(part, "/") {
				d.Override = parseOverride(part)
				continue
			}
			d.Hits, _ = strconv.ParseUint(part[1:], 10, 64)
			d.HasHits = true
			d.Refund = part[0] == '-'
		}
		r.Descriptors = append(r.Descriptors, d)
	}
	return r
}

func parseOverride(text string) Override {
	override := Override{Multiplier: 1}
	count, period, _ := strings.Cut(text, "/")
	unit, multiplier, _ := strings.Cut(period, "*")
	_, _ = fmt.Sscan(count+" "+multiplier, &override.Count, &override.Multiplier) // The multiplier may be absent.
	override.Unit, _ = time.ParseDuration(unit)
	return override
}

// expect takes "pass" or "refuse", and then for each descriptor what remains,
// "over", "unlimited" or "-".
func (h *harness) expect(request, want string) *Request {
	h.t.Helper()
	r := parse(request)
	h.expectOf(r, want)
	return r
}

func (h *harness) expectOf(r *Request, want string) {
	h.t.Helper()
	allowed, err := h.Decide(h.t.Context(), r)
	got := "refuse"
	if allowed {
		got = "pass"
	}
	for _, d := range r.Descriptors {
		s := d.Status
		switch {
		case s.Over:
			got += " over"
		case s.Unlimited:
			got += " unlimited"
		case s.Limit == nil:
			got += " -"
		default:
			got += fmt.Sprint(" ", s.Remaining)
		}
	}
	if err != nil || got != want {
		h.t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}
