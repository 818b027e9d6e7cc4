package e2e

import (
	"bufio"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold what is charged to the API's own book, while one of two replicas, or their store, fails.

// callTokens is what the mock states for a call that is not steered.
const callTokens = 940

// bookedLLM is the mock, with a book of the calls that it has served to each account.
type bookedLLM struct {
	mock   mockllm.API
	mu     sync.Mutex
	served map[string]int
}

func newBookedLLM() *bookedLLM { return &bookedLLM{served: map[string]int{}} }

func (b *bookedLLM) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	b.served[r.Header.Get(gate.AccountHeader)]++
	b.mu.Unlock()
	b.mock.ServeHTTP(w, r)
}

func (b *bookedLLM) callsOf(c customer) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.served[c.account]
}

// tokenPolicy charges what the mock states, in a way that the door can. Its reserve is the default.
func tokenPolicy(door string) string {
	charge := "{llm: total_tokens}"
	if door == "ratelimit" {
		charge = "{response_json: usage.total_tokens}"
	}
	return customerPolicy("{unlimited: true}", "rules: {name: tokens, match: {path: /v1/**}, limits: 1000000000/day, charge: "+charge+"}")
}

// callSteadily makes calls on four connections until the returned function is called.
func callSteadily(c customer) (stop func()) {
	stopped := make(chan struct{})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for {
				select {
				case <-stopped:
					return
				case <-time.After(5 * time.Millisecond):
					c.postJSON(chatPath, `{"model":"large"}`)
				}
			}
		})
	}
	stop = sync.OnceFunc(func() { close(stopped); all.Wait() })
	c.t.Cleanup(stop)
	return stop
}

func TestNoCallAfterAReplicaIsKilledIsFree(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		book := newBookedLLM()
		s := openShop(t, setup{policy: tokenPolicy(door), door: door}, book)
		early, late := s.newCustomer(), s.newCustomer()
		stopEarly := callSteadily(early)
		testenv.Eventually(t, "calls are served", func() bool { return book.callsOf(early) > 20 })

		// Envoy goes on picking the dead replica until its health checks have failed.
		s.stack.replicas[0].Kill()
		stopLate := callSteadily(late)
		testenv.Eventually(t, "later calls are served", func() bool { return book.callsOf(late) > 100 })
		stopEarly()
		stopLate()

		s.stack.replicas[0].Restart(t)
		// Behind another door, a call that no replica took up keeps its reserve until its lease ends.
		testenv.Eventually(t, "no reserve is left", func() bool { return late.used("tokens") <= book.callsOf(late)*callTokens })
		equal(t, "tokens charged", late.used("tokens"), book.callsOf(late)*callTokens)
	})
}

// longestSilence reads a stream until a time, and then until its next line.
func longestSilence(response *http.Response, until time.Time) (longest time.Duration) {
	lines := bufio.NewScanner(response.Body)
	for last := time.Now(); last.Before(until); last = time.Now() {
		if !lines.Scan() {
			return time.Hour
		}
		longest = max(longest, time.Since(last))
	}
	return longest
}

func TestAFrozenReplicaDelaysAStreamByUnderFiveSeconds(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	routes.Handle("/v1/", newMockLLM())
	routes.Handle("/free/", http.StripPrefix("/free", newMockLLM()))
	s := openShop(t, setup{policy: tokenPolicy("extproc"), door: "extproc"}, routes)
	// The API goes on for half a minute, so Envoy's timeout for a message never ends the wait.
	c := s.newCustomer().with(mockllm.Output, "300", mockllm.Interval, "100ms")
	open := func(path string) *http.Response {
		response, err := c.open(t.Context(), path, `{"model":"large","stream":true}`)
		noError(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response
	}
	// The first is not followed, and shows how much of a delay is the machine's.
	streams := []*http.Response{open("/free" + chatPath)} //nolint:bodyclose // open closes it.
	frozen := s.stack.replicas[0]
	for seriesValue(frozen, "plangate_followed_requests") == 0 {
		streams = append(streams, open(chatPath)) //nolint:bodyclose // open closes it.
	}

	frozen.Signal(syscall.SIGSTOP)
	until := time.Now().Add(2 * time.Second)
	silences := make([]time.Duration, len(streams))
	var all sync.WaitGroup
	for i, stream := range streams {
		all.Go(func() { silences[i] = longestSilence(stream, until) })
	}
	all.Wait()
	delay := silences[len(silences)-1] - silences[0]
	between(t, "the delay in ms", int(delay.Milliseconds()), 1, 4999)
	t.Log("the stream was delayed by", delay)
}

// rollOut replaces each replica in turn, as a deploy does, while calls of some length run on both.
func rollOut(t *testing.T, length time.Duration) {
	const words = 40
	book := newBookedLLM()
	s := openShop(t, setup{policy: tokenPolicy("extproc"), door: "extproc"}, book)
	long := s.newCustomer().with(mockllm.Interval, (length / words).String())
	var calls sync.WaitGroup
	for _, replica := range s.stack.replicas {
		for seriesValue(replica, "plangate_followed_requests") == 0 {
			before := book.callsOf(long)
			calls.Go(func() { contains(t, long.postJSON(chatPath, `{"model":"large","stream":true}`).body, "[DONE]") })
			testenv.Eventually(t, "the call has begun", func() bool { return book.callsOf(long) > before })
		}
	}
	short := s.newCustomer()
	stopShort := callSteadily(short)

	for _, replica := range s.stack.replicas {
		equal(t, "the exit status", replica.Stop(), 0)
		replica.Restart(t)
	}
	calls.Wait()
	stopShort()
	equal(t, "tokens charged for the long calls", long.used("tokens"), book.callsOf(long)*callTokens)
	equal(t, "tokens charged for the short calls", short.used("tokens"), book.callsOf(short)*callTokens)

	// This would take ten minutes if an idle replica waited as a busy one does.
	idle := s.stack.replicas[0]
	idle.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "a replica with nothing to follow has stopped", idle.HasEnded)
}

func TestARollingDeployChargesEachCallExactly(t *testing.T) {
	t.Parallel()
	// This outlasts the drain, and the five seconds in which a port finishes its calls.
	rollOut(t, 9*time.Second)
}

func TestA503WhileRedisStallsCostsNothing(t *testing.T) {
	t.Parallel()
	// The budget has room for one reserve, so one that is left behind refuses the retry.
	policy := customerPolicy("{limits: 100/h}", "rules: {name: tokens, match: {path: /v1/**}, limits: 150000/day, charge: {llm: total_tokens}}")
	const call = `{"model":"large","max_tokens":100000}`
	for whoAnswers, flags := range map[string][]string{"plangate": nil, "Envoy": {"--store-timeout", "1m"}} {
		t.Run(whoAnswers, func(t *testing.T) {
			book := newBookedLLM()
			s := openShop(t, setup{policy: policy, door: "extproc", serve: flags}, book)
			// Redis must have the script and both replicas' connections, or the stalled call would never run.
			for range 4 {
				s.newCustomer().expectPost(chatPath, call, 200)
			}
			s.awaitSettled()
			c := s.newCustomer()
			s.stack.redisServer.Signal(syscall.SIGSTOP)
			c.expectPost(chatPath, call, 503)
			s.stack.redisServer.Signal(syscall.SIGCONT)

			// The SDKs wait about as long before they try again.
			time.Sleep(500 * time.Millisecond)
			retry := c.postJSON(chatPath, call)
			for retry.status == 503 {
				retry = c.postJSON(chatPath, call)
			}
			equal(t, "the retry's status", retry.status, 200)
			equal(t, "tokens charged", c.used("tokens"), book.callsOf(c)*callTokens)
			equal(t, "requests charged", c.used("p"), book.callsOf(c))
		})
	}
}

func TestComposeLetsAReplicaFinishItsCalls(t *testing.T) {
	t.Parallel()
	var project struct {
		Services map[string]struct {
			Grace time.Duration `yaml:"stop_grace_period"`
		}
	}
	noError(t, yaml.Unmarshal([]byte(testenv.ReadFile(t, "docker-compose.yml")), &project))
	// These are the defaults of --drain and --finish.
	const needed = 2*time.Second + 10*time.Minute
	contains(t, testenv.Output(t, testenv.Command(t, "serve", "--help")), "2s)", "10m)")
	for _, name := range []string{"plangate-1", "plangate-2"} {
		if project.Services[name].Grace <= needed {
			t.Errorf("%s is killed after %v, but may need %v", name, project.Services[name].Grace, needed)
		}
	}
}
