package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	poolSlots  = 8
	usualCall  = 100 * time.Millisecond
	poolPolicy = `
plans: {one: {unlimited: true}, three: {unlimited: true, weight: 3}}
keys: {static: [{key: a, plan: one, account: a}, {key: b, plan: one, account: b}, {key: c, plan: three, account: c}]}
rules: {name: pool, by: all, concurrent: 8, wait: 2min}`
)

// pool is an API that keeps its own book of the time for which it works for each account.
type pool struct {
	mu            sync.Mutex
	running, most int
	// from and until bound the time that is counted.
	from, until time.Time
	busy        map[string]time.Duration
}

func (p *pool) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	length, _ := time.ParseDuration(r.URL.RawQuery)
	began := time.Now()
	p.mu.Lock()
	p.running++
	p.most = max(p.most, p.running)
	p.mu.Unlock()

	select {
	case <-time.After(length):
	case <-r.Context().Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	start := slices.MaxFunc([]time.Time{began, p.from}, time.Time.Compare)
	end := slices.MinFunc([]time.Time{time.Now(), p.until}, time.Time.Compare)
	p.busy[r.Header.Get("x-plangate-account")] += max(end.Sub(start), 0)
}

// tenant sends one call after another on each connection, with a pause between them.
type tenant struct {
	key           string
	connections   int
	length, pause time.Duration
}

// send returns how long each call waited that ended before ctx did.
func (n tenant) send(ctx context.Context, b *testing.B, address string) (waits []time.Duration) {
	transport := &http.Transport{MaxIdleConnsPerHost: n.connections}
	defer transport.CloseIdleConnections()
	var mu sync.Mutex
	var all sync.WaitGroup
	for range n.connections {
		all.Go(func() {
			for ctx.Err() == nil {
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/?%s", address, n.length), nil)
				request.Header.Set("x-api-key", n.key)
				began := time.Now()
				response, err := transport.RoundTrip(request)
				if err != nil {
					continue
				}
				_, _ = io.Copy(io.Discard, response.Body)
				_ = response.Body.Close()
				if response.StatusCode != http.StatusOK {
					b.Errorf("%s got %s", n.key, response.Status)
					return
				}
				mu.Lock()
				waits = append(waits, time.Since(began)-n.length)
				mu.Unlock()
				time.Sleep(n.pause)
			}
		})
	}
	all.Wait()
	return waits
}

// BenchmarkWaiting shares a pool of slots through Envoy and three replicas.
func BenchmarkWaiting(b *testing.B) {
	const warmUp, span = 2 * time.Second, 20 * time.Second
	api := &pool{}
	server := httptest.NewServer(api)
	defer server.Close()
	first := onRedis(b, poolPolicy)
	address := testenv.Loopback(testenv.FreePort())
	args := []string{"envoy", "--policy", first.policyFile, "--upstream", server.Listener.Addr().String(), "--listen", address, "--service", first.GRPC}
	for range 2 {
		args = append(args, "--service", onMemory(b, poolPolicy, "--store", first.redis.URL()).GRPC)
	}
	testenv.StartEnvoy(b, testenv.Output(b, testenv.Command(b, args...)), address)

	fmt.Println("\n| Tenants | Use of the pool | Most at once | Shares | The last tenant's p99 wait | Redis, of a core |\n|---|--:|--:|---|--:|--:|")
	for _, row := range []struct {
		name    string
		tenants []tenant
	}{
		{"One, with 32 connections", []tenant{{"a", 32, usualCall, 0}}},
		{"160 connections beside 16", []tenant{{"a", 160, usualCall, 0}, {"b", 16, usualCall, 0}}},
		{"Calls of 1 s beside 100 ms", []tenant{{"a", 16, 10 * usualCall, 0}, {"b", 16, usualCall, 0}}},
		{"Weight 1 beside weight 3", []tenant{{"a", 160, usualCall, 0}, {"c", 16, usualCall, 0}}},
		{"200 waiters beside a light tenant", []tenant{{"a", 200 + poolSlots, usualCall, 0}, {"b", 1, usualCall, 37 * time.Millisecond}}},
		{"1,000 waiters", []tenant{{"a", 1000 + poolSlots, usualCall, 0}}},
	} {
		api.mu.Lock()
		api.from = time.Now().Add(warmUp)
		api.until = api.from.Add(span)
		api.most, api.busy = 0, map[string]time.Duration{}
		api.mu.Unlock()

		ctx, stop := context.WithCancel(b.Context())
		waits := make([][]time.Duration, len(row.tenants))
		var all sync.WaitGroup
		for i, n := range row.tenants {
			all.Go(func() { waits[i] = n.send(ctx, b, address) })
		}
		time.Sleep(warmUp)
		redisBefore := cpuTime(b, first.redis.PID())
		time.Sleep(span)
		redisTime := cpuTime(b, first.redis.PID()) - redisBefore
		api.mu.Lock()
		most := api.most
		api.mu.Unlock()
		stop()
		all.Wait()
		time.Sleep(time.Second) // The API books the calls that were cut short.

		api.mu.Lock()
		var busy time.Duration
		for _, own := range api.busy {
			busy += own
		}
		shares := ""
		for _, n := range row.tenants {
			shares += fmt.Sprintf("%.1f%% ", 100*api.busy[n.key].Seconds()/busy.Seconds())
		}
		api.mu.Unlock()
		last := waits[len(waits)-1]
		slices.Sort(last)
		fmt.Printf("| %s | %.1f%% | %d | %s| %s | %.3f |\n", row.name, 100*busy.Seconds()/(poolSlots*span.Seconds()),
			most, shares, last[len(last)*99/100].Round(time.Millisecond), redisTime.Seconds()/span.Seconds())
	}
}
