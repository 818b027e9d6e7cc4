package e2e

import (
	"database/sql"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite" // The driver.
)

// These tests hold the books while they are down, and while a replica stops in an outage.

// booksOutage is a way to take the books down. It returns the way to bring them back.
type booksOutage func() (end func())

// booksOutages lists those that the stack's books can have.
func (s *stack) booksOutages() []booksOutage {
	if s.postgres == nil {
		return []booksOutage{s.lockBooks}
	}
	restart := func() { s.postgres.Restart(s.t) }
	return []booksOutage{
		func() func() { s.postgres.Crash(); return restart },
		func() func() { s.postgres.Freeze(s.t); return s.postgres.Thaw },
		func() func() { s.postgres.Stop(); return restart },
	}
}

// lockBooks keeps every other writer from a SQLite file.
func (s *stack) lockBooks() (unlock func()) {
	db, err := sql.Open("sqlite", strings.TrimPrefix(s.books, "sqlite:")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	noError(s.t, err)
	tx, err := db.BeginTx(s.ctx, nil)
	noError(s.t, err)
	return func() {
		noError(s.t, tx.Rollback())
		noError(s.t, db.Close())
	}
}

func testTheBooksAreDown(t *testing.T, config setup) {
	s := openSeller(t, config)
	for _, outage := range s.booksOutages() {
		s.outliveOutage(outage, 2*time.Second)
	}
	s.payAgain()
	s.expectAgreement()
}

// outliveOutage checks that known buyers are served and limited as before, while the books are down for at least some time.
func (s *seller) outliveOutage(outage booksOutage, length time.Duration) {
	const exports = 5
	poor, small := s.newBuyer(s.numbered("poor"), "prepaid"), s.newBuyer(s.numbered("small"), "small")
	banned, stranger := s.newBuyer(s.numbered("banned"), "small"), s.newStranger(s.numbered("stranger"), "small")
	s.operate("bans add --for 24h --account " + banned.account)
	load := s.startShopping(everyBuyer...)
	load.awaitServed(20)
	// A crash just after a deposit must not lose it.
	poor.pay(exports * exportFee)

	failedBefore := load.count(http.StatusServiceUnavailable)
	servedBefore := load.count(http.StatusOK)
	end := outage()
	time.Sleep(length)
	s.useUp(poor.export, http.StatusPaymentRequired)
	s.useUp(small.browse, http.StatusTooManyRequests)
	s.useUp(banned.browse, http.StatusForbidden)
	status := stranger.browse()
	if status != http.StatusOK && status != http.StatusServiceUnavailable {
		s.t.Errorf("a key that could not be looked up got status %d", status)
	}
	load.awaitServed(20)
	// On a busy machine a few trips to Redis time out.
	mayFail := (load.count(http.StatusOK) - servedBefore) / 5
	if *punctual {
		mayFail = 0
	}
	between(s.t, "requests that failed while the books were down", load.count(http.StatusServiceUnavailable)-failedBefore, 0, mayFail)
	end()

	stranger.awaitStatus(http.StatusOK)
	load.expectOnly("a buyer with credit", http.StatusOK, http.StatusServiceUnavailable)
	poor.expectServed(exports)
	small.expectServed(smallQuota)
	banned.expectServed(0)
}

func testAStopWhileTheBooksAreDown(t *testing.T, config setup) {
	s := openSeller(t, config)
	s.stopInOutage(s.booksOutages()[0])
}

func testAStopWhileRedisIsDown(t *testing.T, config setup) {
	s := openSeller(t, config)
	s.stopInOutage(func() func() {
		s.redisServer.Signal(syscall.SIGSTOP)
		return func() { s.redisServer.Signal(syscall.SIGCONT) }
	})
}

// stopInOutage stops a replica whose streams end in an outage. It never comes back, and yet each call is exact.
func (s *seller) stopInOutage(begin func() (end func())) {
	load := s.startShopping(everyBuyer...)
	load.awaitServed(20)
	var streams []longStream
	for i := range 20 {
		streams = append(streams, s.buyers[everyBuyer[i%len(everyBuyer)]].openStream(40))
	}
	end := begin()
	equal(s.t, "the exit status", s.replicas[1].Stop(), 0)
	s.replicas = s.replicas[:1]
	for _, stream := range streams {
		<-stream.ended
	}
	end()
	load.awaitServed(20)
	load.expectOnly("a buyer with credit", http.StatusOK, http.StatusServiceUnavailable)
	s.expectAgreement()
}
