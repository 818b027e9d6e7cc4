package redisstore

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// purchase draws a cost from an account's credit, and counts it in the day.
func purchase(cost int64, lease store.Lease) store.Txn {
	x := accountTxn("acme", store.Limit{Period: store.Month, Window: store.Fixed, Beyond: store.BeyondCredit})
	x.Billed, x.Ticket = true, uint64(cost)
	c := &x.Charges[0]
	c.Credit = store.KeyOf(c.Record.Name + ":credit")
	c.Cost, c.Need, c.Lease, c.Terms.Lease = cost, cost, lease, time.Hour
	if c.Holds() {
		c.Reserve = cost
	}
	return x
}

func fund(t *testing.T, s *Store) {
	_, _, err := s.AddCredit(t.Context(), purchase(1, store.NoLease).Charges[0].Credit, store.Deposit{ID: "pay", Amount: 100})
	must(t, err)
	// This also loads the script, and starts the day.
	admitted(t, s, purchase(1, store.NoLease))
}

// expectSpent checks an account's counter, credit and day, and that it holds nothing.
func expectSpent(t *testing.T, s *Store, want int64) {
	t.Helper()
	c := purchase(1, store.LongLease).Charges[0]
	outcome, err := store.Peek{c}.Send(t.Context(), s)
	must(t, err)
	data, err := s.Read(t.Context(), []string{c.Daily.Record.Name})
	must(t, err)
	day, err := ledger.ReadDaily(data[0], outcome.Now)
	must(t, err)
	standing := outcome.Standings[0]
	got := fmt.Sprint(standing.Limits[0].Used, 100-standing.Credit, day, standing.SlotsInUse)
	if want := fmt.Sprint(want, want, []ledger.DailyRow{{Amount: want, Credit: want}}, 0); got != want {
		t.Errorf("used, drawn, the day and the holds are %s, want %s", got, want)
	}
}

func awaitCancellations(t *testing.T, s *Store) {
	testenv.Eventually(t, "all is taken back", func() bool { return s.receipts.waiting() == 0 })
}

func TestABatchWhoseReplyIsLostIsTakenBackOnce(t *testing.T) {
	relay := testenv.StartRelay(t, testenv.StartRedis(t).Address)
	s, err := Open("redis://"+relay.Address, Options{Timeout: 2 * time.Second, Clock: time.Now})
	must(t, err)
	defer s.Close()
	fund(t, s)

	// The replies of the first two cancellations are lost too.
	relay.Lose(3)
	batch := []*call{
		{txn: purchase(2, store.NoLease)},
		{txn: purchase(500, store.NoLease)},
		{txn: purchase(40, store.LongLease)},
		{txn: purchase(8, store.NoLease)},
	}
	batch[3].txn.Billed = false
	if s.send(batch, s.exchange) == nil {
		t.Fatal("the reply was not lost")
	}
	awaitCancellations(t, s)
	expectSpent(t, s, 1+8)
}

func TestADecisionThatRedisGetsToLateIsNotMade(t *testing.T) {
	single, nodes := testenv.StartRedis(t), testenv.StartCluster(t)
	for url, server := range map[string]*testenv.Redis{single.URL(): single, nodes.URL(): nodes[nodes.Owner(t, "{a:acme}")]} {
		s, err := Open(url, Options{Timeout: time.Second})
		must(t, err)
		defer s.Close()
		fund(t, s)

		// No cancellation follows this one, so only its deadline can stop it.
		late := purchase(40, store.LongLease)
		late.Billed = false
		server.Signal(syscall.SIGSTOP)
		_, err = s.Decide(t.Context(), late)
		time.Sleep(10 * time.Millisecond)
		server.Signal(syscall.SIGCONT)
		if err == nil {
			t.Fatal("a stopped Redis answered")
		}
		expectSpent(t, open(t, url, nil), 1)
	}
}

func TestAClusterTakesBackWhatALostReplyCharged(t *testing.T) {
	s := open(t, testenv.StartCluster(t).URL(), time.Now)
	fund(t, s)
	batch := []*call{{txn: purchase(2, store.NoLease)}, {txn: purchase(40, store.LongLease)}}
	r := s.encode(t.Context(), batch, s.receipts.take(batch))
	r.deadline = time.Now()
	must(t, s.client.Process(t.Context(), s.command(t.Context(), r, true)))
	s.cancelLater(r, batch)
	awaitCancellations(t, s)
	expectSpent(t, s, 1)
}

func TestAReserveIsReleasedThoughItsShardFailsBetweenTwoTrips(t *testing.T) {
	nodes := testenv.StartCluster(t)
	s := open(t, nodes.URL(), time.Now)
	fund(t, s)
	request := purchase(40, store.LongLease)
	halfway := spanning{cluster: s.cluster, txn: request, legs: splitIntoLegs(request.Charges)}
	must(t, halfway.ask(halfway.legs[0], opDecide, request.Charges))

	owner := nodes[nodes.Owner(t, "{a:acme}")]
	owner.Do(t, "acl", "setuser", "default", "-evalsha")
	expectError(t, halfway.undo(halfway.legs), "NOPERM")
	owner.Do(t, "acl", "setuser", "default", "+evalsha")
	awaitCancellations(t, s)
	expectSpent(t, s, 1)
}
