//go:build extra

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// A stream in the soak reports streamAmount tokens, in place of its reserve.
const (
	streamReserve = 1
	streamAmount  = 1000
)

// streamer is a client with one slot. It asks for one stream after another, and
// hangs up on many: some before plangate has answered, and some in mid-stream.
type streamer struct {
	client client
	cancel context.CancelFunc
	ended  chan struct{}
	// whole counts the streams that it read to their end, and other all its other requests.
	whole, other int
	// cut counts the streams that were admitted, and ended early though it did not hang up.
	cut int
}

func startStreamer(c client, seed uint64) *streamer {
	ctx, cancel := context.WithCancel(c.ctx)
	s := &streamer{client: c, cancel: cancel, ended: make(chan struct{})}
	random := rand.New(rand.NewPCG(seed, 0))
	go func() {
		defer close(s.ended)
		for ctx.Err() == nil {
			s.request(random)
			time.Sleep(20 * time.Millisecond)
		}
	}()
	c.t.Cleanup(s.stop)
	return s
}

func (s *streamer) request(random *rand.Rand) {
	if random.IntN(2) == 0 {
		// This stream reports nothing, and never ends.
		c := s.client.answeringEvents(`data: {}||`).with(answerLate, "after")
		patience := anyOf(random, []time.Duration{time.Millisecond, 50 * time.Millisecond})
		ctx, cancel := context.WithTimeout(c.ctx, time.Duration(random.Int64N(int64(patience))))
		defer cancel()
		c.ctx = ctx
		c.do("/stream")
		s.other++
		return
	}
	r := s.client.answeringEvents(fmt.Sprintf(`data: {}||data: {"usage":{"total_tokens":%d}}||data: [DONE]||`, streamAmount)).do("/stream")
	switch {
	case r.status != 200:
		s.other++
	case strings.HasSuffix(r.body, "[DONE]\n\n"):
		s.whole++
	default:
		s.cut++
	}
}

func (s *streamer) stop() {
	s.cancel()
	<-s.ended
}

// expectEachChargedOnce also waits for the slot to be free. A stream whose
// replica was killed, or could not be reached, stays charged at its reserve.
func (s *streamer) expectEachChargedOnce() {
	t := s.client.t
	equal(t, "streams that were cut", s.cut, 0)
	var used, probes int
	testenv.Eventually(t, "the slot is free", func() bool {
		probes++
		r := s.client.answering(500).do("/stream")
		used = quota - streamReserve - r.remaining()
		return r.status == 500
	})
	between(t, "charged for streams", used, s.whole*streamReserve, s.whole*streamAmount+(s.other+probes)*streamReserve)
	if *soakFor >= time.Minute {
		// Only a long run has enough streams between its faults to judge by.
		between(t, "streams charged in full", used/streamAmount, s.whole*9/10, s.whole+s.other/streamAmount)
	}
	t.Logf("%d whole streams, and %d left or refused; %d tokens charged", s.whole, s.other, used)
}
