package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold the books while what follows a call is killed.

// mayLose is how much of the time before a kill may be missing from the books.
func mayLose() time.Duration {
	if *punctual {
		return time.Second
	}
	return 5 * time.Second
}

// endless is a number of words that outlasts a test.
const endless = 20 * 600

// openStreamsOn opens streams until a replica follows three. No other call may be running.
func (s *seller) openStreamsOn(replica *testenv.Plangate) (streams []longStream) {
	for seriesValue(replica, "plangate_followed_requests") < 3 {
		streams = append(streams, s.buyers[everyBuyer[len(streams)%len(everyBuyer)]].openStream(endless))
	}
	return streams
}

// killReplica allows for what the replica may take with it, and returns when it died.
func (s *seller) killReplica(victim *testenv.Plangate) (killed time.Time) {
	killed = time.Now()
	victim.Kill()
	s.mayBeLost = true
	for account, b := range s.buyers {
		b.mayBeMissing += s.model.requestsOf(account) - s.model.requestsBy(account, killed.Add(-mayLose()))
	}
	return killed
}

func testAReplicaIsKilled(t *testing.T, config setup) {
	s := openSeller(t, config)
	victim, survivor := s.replicas[0], s.replicas[1]
	streams := s.openStreamsOn(victim)
	load := s.startShopping(everyBuyer...)
	time.Sleep(mayLose() + time.Second)
	load.awaitServed(20)

	killed := s.killReplica(victim)
	dead := time.Now()
	s.replicas = []*testenv.Plangate{survivor}
	load.awaitServed(20)
	load.stop()
	if config.door == "module" {
		s.envoys = s.envoys[1:]
	}
	s.expectLost(streams, 3, killed, dead)
	awaitSeries(t, survivor, "plangate_lost_replicas_total", 1)
	for _, stream := range streams {
		stream.hangUp()
		<-stream.ended
	}
	s.expectAgreement()
}

func testEnvoyIsKilled(t *testing.T, config setup) {
	s := openSeller(t, config)
	streams := s.openStreamsOn(s.replicas[0])
	load := s.startShopping(everyBuyer...)
	time.Sleep(mayLose() + time.Second)
	load.awaitServed(20)

	killed := time.Now()
	s.proxy.Kill()
	dead := time.Now()
	load.stop()
	s.mayBeLost = true
	s.envoys[0], s.proxy = s.startEnvoy(config.door)
	s.expectLost(streams, len(streams), killed, dead)
	s.expectAgreement()
}

// expectLost waits until some of the streams are recorded as lost, with the words that had passed, and are counted.
// Their follower was killed at some time between killed and dead.
func (s *seller) expectLost(streams []longStream, count int, killed, dead time.Time) {
	var lost []longStream
	var booked map[string]*bookedCall
	s.within(10*time.Second, "the lost calls have records", func() error {
		booked, lost = s.callsByTag(s.operate("calls")), nil
		for _, stream := range streams {
			if booked[stream.tag] != nil && booked[stream.tag].isLost {
				lost = append(lost, stream)
			}
		}
		if len(lost) != count {
			return fmt.Errorf("%d of the streams are recorded as lost, want %d", len(lost), count)
		}
		return nil
	})

	served := s.model.book()
	for _, stream := range lost {
		call, words := booked[stream.tag], served[stream.tag].words
		var input, output int
		_, err := fmt.Sscanf(call.record["usage"], "input=%d output=%d", &input, &output)
		if err != nil {
			s.t.Fatalf("the usage of %v: %v", call.record, err)
		}
		between(s.t, "output tokens of a lost call", output, countBy(words, killed.Add(-mayLose())), countBy(words, dead))
		between(s.t, "its input tokens", input, 1, mostInput)
		equal(s.t, "its cost", call.total, input*inputPrice+output*outputPrice)
		s.t.Logf("a lost call of %d words has %d output tokens", countBy(words, killed), output)
	}
	testenv.Eventually(s.t, "the lost calls are counted", func() bool { return s.seriesSum("plangate_lost_calls_total") >= count })
}
