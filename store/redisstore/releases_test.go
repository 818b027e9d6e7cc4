package redisstore

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

// purchase draws a cost from an account's credit.
func purchase(cost int64, lease store.Lease) store.Txn {
	x := accountTxn("acme", store.Limit{Period: store.Month, Window: store.Fixed, Beyond: store.BeyondCredit})
	x.Ticket = uint64(cost)
	c := &x.Charges[0]
	c.Credit = store.KeyOf(c.Record.Name + ":credit")
	c.Cost, c.Need, c.Lease, c.Terms.Lease = cost, cost, lease, time.Hour
	if c.Holds() {
		c.Reserve = cost
	}
	return x
}

func fund(t *testing.T, s *Store) {
	must(t, s.Amend(t.Context(), purchase(1, store.NoLease).Charges[0].Credit, store.Amendment{Funds: &store.Funds{Added: 100}}))
	admitted(t, s, purchase(1, store.NoLease))
}

// expectSpent checks an account's counter and credit, and that it holds nothing.
func expectSpent(t *testing.T, s *Store, want int64) {
	t.Helper()
	c := purchase(1, store.LongLease).Charges[0]
	outcome, err := store.Peek{c}.Send(t.Context(), s)
	must(t, err)
	standing := outcome.Standings[0]
	got := fmt.Sprint(standing.Limits[0].Used, 100-standing.Credit, standing.SlotsInUse)
	if want := fmt.Sprint(want, want, 0); got != want {
		t.Errorf("used, drawn and the holds are %s, want %s", got, want)
	}
}

func awaitReleases(t *testing.T, s *Store) {
	testenv.Eventually(t, "all is released", func() bool { return s.releases.waiting() == 0 })
}

func TestTheHoldsOfABatchWhoseReplyIsLostAreReleased(t *testing.T) {
	relay := testenv.StartRelay(t, testenv.StartRedis(t).Address)
	s, err := Open("redis://"+relay.Address, Options{Timeout: 2 * time.Second, Clock: time.Now})
	must(t, err)
	defer s.Close()
	fund(t, s)

	// The replies of the first two settlements are lost too.
	relay.Lose(3)
	batch := []*call{
		{txn: purchase(500, store.LongLease)},
		{txn: purchase(40, store.LongLease)},
		{txn: purchase(8, store.NoLease)},
	}
	if s.send(batch, s.exchange) == nil {
		t.Fatal("the reply was not lost")
	}
	awaitReleases(t, s)
	expectSpent(t, s, 1+8)
}

func TestTheItemOfADecisionWhoseReplyIsLostIsDeleted(t *testing.T) {
	relay := testenv.StartRelay(t, testenv.StartRedis(t).Address)
	s, err := Open("redis://"+relay.Address, Options{Timeout: time.Second, Clock: time.Now})
	must(t, err)
	defer s.Close()
	fund(t, s)

	relay.Lose(1)
	q := s.queue("n", "q")
	batch := []*call{
		{txn: purchase(8, store.NoLease), queue: q, items: []store.Item{{ID: "decided"}}},
		{operation: opPut, queue: q, items: []store.Item{{ID: "put"}}},
	}
	if s.send(batch, s.exchange) == nil {
		t.Fatal("the reply was not lost")
	}
	awaitReleases(t, s)
	expectItems(t, s, "q", "put")
}

func expectItems(t *testing.T, s *Store, queue string, want ...string) {
	t.Helper()
	items, err := s.Take(t.Context(), "n", queue, 100, time.Minute)
	must(t, err)
	var got []string
	for _, item := range items {
		got = append(got, item.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the queue %s has %q, want %q", queue, got, want)
	}
}

func TestEachItemOfABatchFollowsItsOwnDecision(t *testing.T) {
	s := open(t, testenv.StartRedis(t).URL(), time.Now)
	fund(t, s)
	var batch []*call
	for i, cost := range []int64{10, 500, 11, 12, 501, 13} {
		lease := []store.Lease{store.NoLease, store.LongLease}[i%2]
		queue := []string{"first", "second"}[i/3]
		batch = append(batch, &call{txn: purchase(cost, lease), queue: s.queue("n", queue), items: []store.Item{{ID: fmt.Sprint(cost)}}})
	}
	must(t, s.send(batch, s.exchange))
	expectItems(t, s, "first", "10", "11")
	expectItems(t, s, "second", "12", "13")
}

func TestADecisionThatRedisGetsToLateIsNotMade(t *testing.T) {
	single, nodes := testenv.StartRedis(t), testenv.StartCluster(t)
	for url, server := range map[string]*testenv.Redis{single.URL(): single, nodes.URL(): nodes[nodes.Owner(t, "{a:acme}")]} {
		s, err := Open(url, Options{Timeout: time.Second})
		must(t, err)
		defer s.Close()
		fund(t, s)

		// This one holds nothing, so only its deadline can stop it.
		late := purchase(40, store.NoLease)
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
	awaitReleases(t, s)
	expectSpent(t, s, 1)
}
