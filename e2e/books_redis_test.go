package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// These tests hold the books, and the limits, while Redis loses its data or is down.

func testRedisIsEmptied(t *testing.T, config setup) {
	s := openSeller(t, config)
	s.outliveLoss(func() {}, func() { s.redisServer.Do(t, "flushall") })
}

func testRedisRestartsFromASnapshot(t *testing.T, config setup) {
	s := openSeller(t, config)
	s.outliveLoss(func() { s.redisServer.Do(t, "save") }, func() {
		s.redisServer.Kill()
		s.redisServer.Restart(t)
	})
}

func testRedisFailsOver(t *testing.T, config setup) {
	pair := startRedisPair(t)
	config.store = pair.url
	openSeller(t, config).outliveLoss(pair.holdBackStandby, pair.failOver)
}

func testRedisGoesBackWhileTheBooksAreDown(t *testing.T, config setup) {
	const exports = 3
	s := openSeller(t, config)
	spent := s.newBuyer("spent", "prepaid")
	spent.pay(exports * exportFee)
	s.redisServer.Do(t, "save")
	s.useUp(spent.export, http.StatusPaymentRequired)
	s.expectAgreement()

	end := s.booksOutages()[0]()
	s.redisServer.Kill()
	s.redisServer.Restart(t)
	// Only the books know the balance now, but a buyer who needs none is served.
	s.startShopping("metered").awaitServed(10)
	for range 2 * exports {
		spent.export()
	}
	end()
	s.useUp(spent.export, http.StatusPaymentRequired)
	spent.expectServed(exports)
}

// redisPair is a primary and its standby, which a Sentinel watches.
type redisPair struct {
	t                *testing.T
	url              string
	primary, standby *testenv.Redis
	sentinel         *testenv.Process
}

func startRedisPair(t *testing.T) *redisPair {
	p := &redisPair{t: t, primary: testenv.StartRedis(t)}
	p.standby = testenv.StartReplica(t, p.primary)
	address, sentinel := testenv.StartSentinel(t, p.primary)
	sentinel.Await(t, func() bool { return strings.Contains(sentinel.Output(), "+slave") })
	p.url = "redis+sentinel://" + address + "?master_name=main"
	p.sentinel = sentinel
	return p
}

// holdBackStandby keeps all later writes from the standby.
func (p *redisPair) holdBackStandby() {
	p.standby.Signal(syscall.SIGSTOP)
	// This fills the socket's buffers. The link stays up, as Sentinel promotes no standby that was cut off for long.
	p.primary.Do(p.t, "set", "filler", strings.Repeat("x", 48<<20))
	p.primary.Do(p.t, "set", "filler", "")
}

// failOver kills the primary, and waits until Sentinel has promoted the standby.
func (p *redisPair) failOver() {
	switches := func() int { return strings.Count(p.sentinel.Output(), "+switch-master") }
	before := switches()
	p.primary.Kill()
	p.standby.Signal(syscall.SIGCONT)
	p.sentinel.Await(p.t, func() bool { return switches() > before })
	p.primary, p.standby = p.standby, p.primary
	equal(p.t, "writes that reached the standby", p.primary.Client.Exists(p.t.Context(), "filler").Val(), 0)
}

// useUp repeats a request until it is refused with some status on every replica.
func (s *seller) useUp(request func() int, refusal int) {
	s.t.Helper()
	inRow := 0
	testenv.Eventually(s.t, fmt.Sprint("requests get ", refusal), func() bool {
		inRow++
		if request() != refusal {
			inRow = 0
		}
		return inRow == 4
	})
}

// expectServed checks that a buyer got what it was owed, and no more. A request that failed may have taken one's place.
func (b *buyer) expectServed(owed int) {
	b.seller.t.Helper()
	between(b.seller.t, "requests served to "+b.account, b.seller.model.requestsOf(b.account), owed-int(b.failed.Load()), owed)
}

// outliveLoss makes Redis lose all that happened since it fell behind.
func (s *seller) outliveLoss(fallBehind, lose func()) {
	const exports = 10
	spent, halfSpent := s.newBuyer(s.numbered("spent"), "prepaid"), s.newBuyer(s.numbered("half-spent"), "prepaid")
	spent.pay(exports * exportFee)
	halfSpent.pay(exports * exportFee)
	small, banned := s.newBuyer(s.numbered("small"), "small"), s.newBuyer(s.numbered("banned"), "small")
	revoked := s.newBuyer(s.numbered("revoked"), "small")
	pardoned, forgiven := s.newBuyer(s.numbered("pardoned"), "small"), s.newBuyer(s.numbered("forgiven"), "small")
	s.operate("bans add --for 24h --account " + pardoned.account)
	s.useUp(forgiven.browse, http.StatusTooManyRequests)
	load := s.startShopping(everyBuyer...)
	load.awaitServed(20)
	// The standby or the snapshot has this one's reserve, and never hears of its end.
	endsBefore := s.buyers["prepaid"].openStream(10)

	fallBehind()
	s.useUp(spent.export, http.StatusPaymentRequired)
	s.useUp(small.browse, http.StatusTooManyRequests)
	s.operate("bans add --for 24h --account " + banned.account)
	s.operate("bans lift --account " + pardoned.account)
	s.operate("reset --account " + forgiven.account)
	forgiven.wasReset = true
	s.operate("keys revoke " + revoked.ID)
	revoked.awaitStatus(http.StatusUnauthorized)
	<-endsBefore.ended
	var endAfter []longStream
	for _, account := range everyBuyer {
		endAfter = append(endAfter, s.buyers[account].openStream(60))
	}
	for range 12 {
		s.buyers["team"].pay(10_000_000)
	}
	newcomer := s.newStranger(s.numbered("newcomer"), "prepaid")
	newcomer.pay(exportFee)
	spending, intruding := s.repeat(spent.export, spent.export, spent.export, spent.export), s.repeat(revoked.browse)
	for range exports / 2 {
		halfSpent.export()
	}

	lose()
	s.useUp(halfSpent.export, http.StatusPaymentRequired)
	s.within(5*time.Second, "quotas and bans are as they were", func() error {
		return errors.Join(
			small.wouldGet(http.StatusTooManyRequests), forgiven.wouldGet(http.StatusOK),
			banned.wouldGet(http.StatusForbidden), pardoned.wouldGet(http.StatusOK))
	})
	s.payAgain()
	s.useUp(newcomer.export, http.StatusPaymentRequired)
	load.awaitServed(30)
	for _, stream := range endAfter {
		<-stream.ended
	}

	load.expectOnly("a buyer with credit", http.StatusOK, http.StatusServiceUnavailable)
	spending.stop()
	intruding.expectOnly("a revoked key", http.StatusUnauthorized, http.StatusServiceUnavailable)
	s.expectAgreement()

	// Until they agreed, the store may have counted twice a request that met the loss.
	for b, owed := range map[*buyer]int{spent: exports, halfSpent: exports, newcomer: 1} {
		s.useUp(b.export, http.StatusPaymentRequired)
		b.expectServed(owed)
	}
}

// wouldGet names each replica on which a free request would get another status.
func (b *buyer) wouldGet(status int) (err error) {
	for i, replica := range b.seller.replicas {
		got := b.statusOn(replica)
		if got != status {
			err = errors.Join(err, fmt.Errorf("%s would get %d from replica %d, want %d", b.account, got, i, status))
		}
	}
	return err
}

// admittingUnder tests a value of on_store_error that admits requests while Redis is down.
func admittingUnder(mode string) func(*testing.T, setup) {
	return func(t *testing.T, config setup) {
		config.policy = "on_store_error: " + mode
		s := openSeller(t, config)
		// This one crosses from its allowance into overage while nothing counts it.
		s.newBuyer("crossing", "metered")
		load := s.startShopping(everyBuyer...)
		load.awaitServed(20)
		endsWithin := s.buyers["metered"].openStream(20)

		s.redisServer.Signal(syscall.SIGSTOP)
		for _, replica := range s.replicas {
			awaitLog(t, replica, "Redis is failing")
		}
		crossing := s.startShopping("crossing", "crossing")
		crossing.awaitServed(40)
		<-endsWithin.ended
		endsAfter := s.buyers["crossing"].openStream(20)
		s.redisServer.Signal(syscall.SIGCONT)

		<-endsAfter.ended
		crossing.awaitServed(10)
		crossing.stop()
		load.expectOnly("a buyer with credit", http.StatusOK, http.StatusServiceUnavailable)
		s.expectAgreement()
	}
}
