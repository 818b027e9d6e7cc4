package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

// The default lease is five minutes, so a slot that these tests lose does not come back in time.
var oneSlot = customerPolicy("{concurrent: 1}",
	"rules: {name: tokens, match: {path: /paid}, limits: 10000/h, charge: {response_json: usage.total_tokens, reserve: 500}}")

// hold starts a request that waits in the API, and returns a channel for its reply.
func hold(c client, path string, api *api) <-chan reply {
	c.t.Helper()
	before := api.waiting.Load()
	replied := make(chan reply, 1)
	go func() { replied <- c.with(answerLate, "before").do(path) }()
	testenv.Eventually(c.t, "the request waits in the API", func() bool { return api.waiting.Load() > before })
	return replied
}

func TestSlotsComeBack(t *testing.T) {
	t.Parallel()
	for _, door := range envoyDoors {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			backend := &api{}
			s := openShop(t, setup{policy: oneSlot, door: door}, backend)
			t.Cleanup(backend.release)
			expectSlotsBackAfterHangUps(s)
			expectSlotsBackAfterAPause(s, backend)
			expectSlotsBackAfterEnvoyDies(s, backend)
		})
	}
}

func newCustomers(s shop, n int) []customer {
	callers := make([]customer, n)
	for i := range callers {
		callers[i] = s.newCustomer()
	}
	return callers
}

func expectSlotsBackAfterHangUps(s shop) {
	callers := newCustomers(s, 200)
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range callers {
		conn, err := net.Dial("tcp", s.address)
		noError(s.t, err)
		_, err = fmt.Fprintf(conn, "GET / HTTP/1.1\r\nhost: api\r\nx-api-key: key-%s\r\n%s: before\r\n\r\n", c.account, answerLate)
		noError(s.t, err)
		time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond))))
		noError(s.t, conn.Close())
	}
	for _, c := range callers {
		c.until("/", hasStatus(200))
	}
}

func expectSlotsBackAfterAPause(s shop, backend *api) {
	callers := newCustomers(s, 20)
	var replies []<-chan reply
	for _, c := range callers {
		replies = append(replies, hold(c.answeringJSON("{"+seventy+"}"), "/paid", backend))
	}
	s.stack.redisServer.Signal(syscall.SIGSTOP)
	backend.release()
	for _, replied := range replies {
		equal(s.t, "the status while Redis is paused", (<-replied).status, 200)
	}
	testenv.Eventually(s.t, "the settlements wait", func() bool {
		return s.stack.seriesSum("plangate_unsettled_requests") >= len(callers)
	})
	s.stack.redisServer.Signal(syscall.SIGCONT)
	for _, c := range callers {
		equal(s.t, "charged after the pause", c.used("tokens"), 70)
		c.until("/", hasStatus(200))
	}
}

func expectSlotsBackAfterEnvoyDies(s shop, backend *api) {
	survivor, _ := s.stack.startEnvoy(s.stack.door)
	callers := newCustomers(s, 10)
	for _, c := range callers {
		hold(c.client, "/", backend)
	}
	s.stack.proxy.Kill()
	for _, c := range callers {
		survivor.key("key-"+c.account).until("/", hasStatus(200))
	}
}

func TestALongRequestKeepsItsSlot(t *testing.T) {
	t.Parallel()
	for _, door := range []string{"extproc", "ratelimit", "middleware"} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			backend := &api{}
			c := openShop(t, setup{policy: customerPolicy("{concurrent: 1, lease: 1s}", ""), door: door}, backend).newCustomer()
			t.Cleanup(backend.release)
			replied := hold(c.client, "/", backend)
			time.Sleep(store.FollowedLease + time.Second)
			// On a busy machine a renewal may be late, and then takes the slot again.
			c.until("/", hasStatus(429))
			backend.release()
			equal(t, "status", (<-replied).status, 200)
			c.until("/", hasStatus(200))
		})
	}
}

func TestEndingAReplicaCutsNoResponse(t *testing.T) {
	t.Parallel()
	policy := customerPolicy("{concurrent: 5}",
		"rules: {name: tokens, limits: 100000/h, charge: {response_json: usage.total_tokens, reserve: 500}}")
	for i, door := range doors {
		t.Run(door, func(t *testing.T) {
			// The answer stalls in the middle of an event until both replicas are gone.
			gone := make(chan struct{})
			const before, after = "data: {\"text\":\"one\"}\n\ndata: {\"te", "xt\":\"two\"}\n\ndata: [DONE]\n\n"
			s := openShop(t, setup{policy: policy, door: door, serve: []string{"--drain", "0s", "--finish", "0s"}}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("content-type", "text/event-stream")
				_, _ = io.WriteString(w, before)
				w.(http.Flusher).Flush()
				select {
				case <-gone:
					_, _ = io.WriteString(w, after)
				case <-r.Context().Done():
				}
			}))
			c := s.newCustomer()
			var reading sync.WaitGroup
			for range 4 {
				response, err := c.open(t.Context(), "/", "{}")
				noError(t, err)
				reading.Go(func() {
					defer response.Body.Close()
					body, err := io.ReadAll(response.Body)
					equal(t, "the answer", fmt.Sprint(string(body), err), fmt.Sprint(before+after, nil))
				})
			}
			s.stack.replicas[i%2].Kill()
			equal(t, "exit status", s.stack.replicas[1-i%2].Stop(), 0)
			close(gone)
			reading.Wait()

			s.stack.replicas[0].Restart(t)
			equal(t, "charged", c.used("tokens"), 4*500)
		})
	}
}

func TestAConfigThatDoesNotFollowTakesNoSlots(t *testing.T) {
	t.Parallel()
	withoutFollows := func(config string) string { return strings.ReplaceAll(config, " follows", "") }
	s := start(t, setup{policy: oneSlot, door: "extauthz", editEnvoy: withoutFollows})
	contains(t, s.key("key-c0").expect("/", 503).body, "follows", "plan p")
	equal(t, "calls to the API", s.api.calls.Load(), 0)
}
