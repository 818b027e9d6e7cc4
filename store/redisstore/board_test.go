package redisstore

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
)

func TestASharedLogGivesEachEntryOnceOrReportsAGap(t *testing.T) {
	s, err := Open(testenv.StartRedis(t).URL(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	exchange := func(cursor *string, entry string, want ...string) {
		t.Helper()
		entries, next, err := s.Exchange(t.Context(), "n", "l", *cursor, entry)
		if err != nil || !slices.Equal(entries, want) {
			t.Fatalf("got %q and %v, want %q", entries, err, want)
		}
		*cursor = next
	}
	var first, second string
	exchange(&first, "a b", "a b")
	exchange(&second, "c", "c")
	exchange(&second, "d", "d")
	exchange(&first, "e", "c", "d", "e")
	exchange(&first, "")
	exchange(&second, "", "e")

	// After a failover, other entries take the numbers of those that were lost.
	s.client.FlushAll(t.Context())
	second = ""
	for range 6 {
		_, _, err = s.Exchange(t.Context(), "n", "l", first, "")
		if !errors.Is(err, store.ErrLogGap) {
			t.Fatalf("got %v, want a gap", err)
		}
		exchange(&second, "x", "x")
	}
}

func TestPutFailsAtOnceWhileDecisionsDo(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL(), time.Now)
	testenv.Eventually(t, "Put is not tried", func() bool {
		for range breaker.Threshold {
			s.server.breaker.Report(errors.New("down"))
		}
		return s.Put(t.Context(), "n", "q", []store.Item{{ID: "a"}}) != nil
	})
}

func TestTheEventsOfFormat2StillWait(t *testing.T) {
	server := testenv.StartRedis(t)
	server.Do(t, "zadd", "n:{@index}:outbox", 5, "id")
	server.Do(t, "hset", "n:{@index}:events", "id", "event", "#id", 2, "dropped", 4)
	s := open(t, server.URL(), nil)
	items, err := s.Take(t.Context(), "n", store.EventQueue, 9, time.Minute)
	must(t, err)
	backlog, err := s.Backlog(t.Context(), "n", store.EventQueue)
	must(t, err)
	if len(items) != 1 || items[0].Text != "event" || backlog != (store.Backlog{Waiting: 1, Dropped: 4}) {
		t.Errorf("%+v, %+v", items, backlog)
	}
}
