//go:build extra

package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// moduleSoakSlots is how many requests of one account the rule held lets run at once.
const moduleSoakSlots = 20

func moduleSoakPolicy(version int) string {
	return meteredPolicy(fmt.Sprintf(`rules:
  - {name: held, match: {path: /held}, by: [caller, "body:model"], concurrent: %d, limits: %d/day, charge: {response_json: usage.total_tokens}}
  - {name: version, match: {path: /version}, limits: %d/day}`, moduleSoakSlots, quota, 1+version))
}

// moduleSoak harms a module at random.
type moduleSoak struct {
	*dynamicModule
	random  *rand.Rand
	hangUps atomic.Int64
}

func (s *moduleSoak) pause(longest time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(longest))))
}

func (s *moduleSoak) faults() map[string]func() {
	return map[string]func(){
		"update the listener": func() { s.updateListener("success") },
		"change a setting":    func() { s.updateListener("success", fmt.Sprint("max-in-flight: ", 4000+s.updates)) },
		"send a bad setting":  func() { s.updateListener("rejected", "max-in-flight: 0") },
		"reload":              func() { replaceFile(s.t, s.policyFile, moduleSoakPolicy(s.random.IntN(1000))) },
		"freeze Redis": func() {
			s.redisServer.Signal(syscall.SIGSTOP)
			s.pause(time.Second)
			s.redisServer.Signal(syscall.SIGCONT)
		},
	}
}

const (
	heldHeaders = "POST /held HTTP/1.1\r\nhost: api\r\nx-api-key: key-h\r\ncontent-type: application/json\r\ncontent-length: 13\r\n"
	heldBody    = "\r\n" + `{"model":"m"}`
)

// unfinishedRequests stop in each phase: in the headers, at the decision, in the body,
// while the API works, and in its response.
var unfinishedRequests = []string{
	heldHeaders,
	"GET / HTTP/1.1\r\nhost: api\r\nx-api-key: key-h\r\n\r\n",
	heldHeaders + heldBody[:8],
	heldHeaders + answerLate + ": before\r\n" + heldBody,
	heldHeaders + answerLate + ": after\r\n" + answerHeader + ": content-type:text/event-stream\r\n" + answerBody + ": data: {}||\r\n" + heldBody,
}

// keepHangingUp leaves one request after another, at once or a moment later, until ctx ends.
func (s *moduleSoak) keepHangingUp(ctx context.Context, random *rand.Rand) {
	overHTTP2 := s.overHTTP2().key("key-h").with(answerLate, "before")
	for ctx.Err() == nil {
		patience := anyOf(random, []time.Duration{0, 200 * time.Microsecond, 2 * time.Millisecond, 20 * time.Millisecond})
		if random.IntN(4) == 0 {
			// This resets a stream, and keeps its connection.
			var cancel context.CancelFunc
			overHTTP2.ctx, cancel = context.WithTimeout(ctx, patience)
			overHTTP2.postJSON("/held", `{"model":"m"}`)
			cancel()
		} else {
			hangUp(s.address, anyOf(random, unfinishedRequests), patience)
		}
		s.hangUps.Add(1)
		time.Sleep(5 * time.Millisecond)
	}
}

func hangUp(address, request string, after time.Duration) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return // The steady clients notice if Envoy is gone.
	}
	defer conn.Close()
	_, _ = conn.Write([]byte(request)) // A draining listener may have closed the connection.
	time.Sleep(after)
}

// underLoad runs harm beside steady clients and clients that hang up. It returns the replies by account.
func (s *moduleSoak) underLoad(harm func()) map[string]tally {
	ctx, cancel := context.WithCancel(s.ctx)
	var leaving sync.WaitGroup
	defer leaving.Wait()
	defer cancel()
	for range 8 {
		random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
		leaving.Go(func() { s.keepHangingUp(ctx, random) })
	}
	loads := map[string]*traffic{}
	for _, account := range meteredAccounts[:4] {
		loads[account] = s.key("key-"+account).traffic("/", 2)
	}
	loads["a"].await(20, 200)
	harm()
	replies := map[string]tally{}
	for account, load := range loads {
		replies[account] = load.stop()
	}
	return replies
}

// atRest waits until nothing is left of the load. It returns the goroutines besides
// those kept for deciding, and the bytes that Envoy and the module's C code hold.
func (s *moduleSoak) atRest() (goroutines, bytes int) {
	s.updateListener("success")
	s.awaitDrained()
	testenv.Eventually(s.t, "no request is followed or unsettled", func() bool {
		return seriesValue(s.module, "plangate_followed_requests") == 0 && seriesValue(s.module, "plangate_unsettled_requests") == 0
	})
	_, memory := testenv.Get("http://" + s.envoyAdmin + "/memory")
	return seriesValue(s.module, "go_goroutines"), numberAfter("allocated:", strings.NewReplacer(`"`, "", "\n ", "\n").Replace(memory))
}

func TestExtraSoakOfTheModule(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	s := &moduleSoak{dynamicModule: startDynamicModule(t, moduleSoakPolicy(0), redis.URL()), random: rand.New(rand.NewPCG(*soakSeed, 0))}
	s.redisServer = redis
	faults := s.faults()
	names := slices.Sorted(maps.Keys(faults))
	// The first load meets each fault once, and fills the caches.
	first := s.underLoad(func() {
		for _, name := range names {
			faults[name]()
		}
	})
	goroutinesBefore, bytesBefore := s.atRest()

	done := map[string]int{}
	second := s.underLoad(func() {
		for end := time.Now().Add(*soakFor); time.Now().Before(end); s.pause(2 * time.Second) {
			name := anyOf(s.random, names)
			faults[name]()
			done[name]++
		}
	})
	goroutines, bytes := s.atRest()

	total := tally{}
	for account := range first {
		replies := first[account]
		for status, n := range second[account] {
			replies[status] += n
			total[status] += n
		}
		// A request is in doubt if Redis was frozen, or Envoy cut it at the end of a drain.
		between(t, "charged to "+account, s.key("key-"+account).charged(), replies[200], replies[200]+replies[503]+replies[0])
	}
	s.expectEverySlotFree()
	// Each request in flight at once may leave a goroutine that is kept for the next.
	between(t, "goroutines", goroutines, 1, goroutinesBefore+512)
	between(t, "bytes allocated in C and C++", bytes, 1, bytesBefore+2<<20)
	t.Logf("faults: %v; replies: %v; %d hang-ups", done, total, s.hangUps.Load())
	t.Logf("goroutines: %d, then %d; bytes in C and C++: %d, then %d", goroutinesBefore, goroutines, bytesBefore, bytes)

	s.underLoad(func() { equal(t, "exit status under load", s.module.Stop(), 0) })
	lacks(t, s.module.Output(), "panic")
}

func (s *moduleSoak) expectEverySlotFree() {
	testenv.Eventually(s.t, "the API is idle", func() bool { return s.api.waiting.Load() == 0 })
	testenv.Eventually(s.t, "every slot is free", func() bool {
		var all sync.WaitGroup
		var answered atomic.Int64
		for range moduleSoakSlots {
			all.Go(func() {
				s.key("key-h").with(answerLate, "before").postJSON("/held", `{"model":"m"}`)
				answered.Add(1)
			})
		}
		testenv.Eventually(s.t, "each request is refused or waits in the API", func() bool {
			return answered.Load()+s.api.waiting.Load() == moduleSoakSlots
		})
		refused := answered.Load()
		s.api.release()
		all.Wait()
		return refused == 0
	})
}
