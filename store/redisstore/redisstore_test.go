package redisstore

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
	"github.com/plangate/plangate/store/storetest"
)

func open(t testing.TB, url string, clock func() time.Time) *Store {
	t.Helper()
	s, err := Open(url, Options{Clock: clock, Timeout: testenv.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func txn(name string, limits ...store.Limit) store.Txn {
	return store.Txn{Charges: []store.Charge{{Record: store.Key{Name: name}, Terms: &store.Terms{Limits: limits}, Cost: 1, Need: 1}}}
}

var hourly = store.Limit{Count: 100, Period: time.Hour}

func TestConformance(t *testing.T) {
	server := testenv.StartRedis(t)
	storetest.Run(t, func(t *testing.T, clock func() time.Time) store.Store {
		server.Client.FlushAll(t.Context())
		return open(t, server.URL(), clock)
	})
}

func TestCalendarFollowsRedisWhenOurClockIsWrong(t *testing.T) {
	s := open(t, testenv.StartRedis(t).URL(), nil)
	s.skew.Store(int64(-40 * store.Day))
	outcome, err := s.Decide(t.Context(), txn("a", store.Limit{Count: 5, Period: store.Month, Window: store.Calendar}))
	if err != nil {
		t.Fatal(err)
	}
	now, usage := outcome.Now.UTC(), outcome.Standings[0].Limits[0]
	if end := time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC); usage.Used != 1 || !now.Add(usage.Reset).Equal(end) {
		t.Errorf("at %v: %+v, want 1 used until %v", now, usage, end)
	}
}

func TestUnreadableRecordFailsAloneAndIsKept(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL(), nil)
	for _, data := range []string{"\x7ffrom a later version", "\x01cut short"} {
		server.Client.Set(t.Context(), "bad", data, 0)
		bad, good := &call{txn: txn("bad", hourly)}, &call{txn: txn("good", hourly)}
		_ = s.send([]*call{bad, good}, s.exchange)
		if !errors.Is(bad.err, ledger.ErrUnreadable) || good.err != nil || good.outcome.Verdict != store.Admitted {
			t.Errorf("errors %v and %v", bad.err, good.err)
		}
		if got := server.Client.Get(t.Context(), "bad").Val(); got != data {
			t.Errorf("the record became %q", got)
		}
	}
}

func TestAPanicFailsItsBatchAndNoLaterOne(t *testing.T) {
	s := open(t, testenv.StartRedis(t).URL(), nil)
	broken := txn("a", hourly)
	broken.Charges[0].Terms = nil
	_, err := s.Settle(t.Context(), broken)
	if err == nil || !strings.Contains(err.Error(), "nil pointer") {
		t.Errorf("error %v", err)
	}
	outcome, err := s.Decide(t.Context(), txn("a", hourly))
	if err != nil || outcome.Verdict != store.Admitted {
		t.Errorf("the next call got %+v, %v", outcome, err)
	}
}

func TestRecordOfOneCallIsSmallAndExpires(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL(), nil)
	_, err := s.Decide(t.Context(), txn("a", store.Limit{Count: 5, Period: time.Second}, hourly, store.Limit{Count: 500, Period: store.Day}))
	if err != nil {
		t.Fatal(err)
	}
	// With its header, a longer value would take Redis's next size of allocation.
	if size := server.Client.StrLen(t.Context(), "a").Val(); size > 76 {
		t.Errorf("%d bytes", size)
	}
	if ttl := server.Client.TTL(t.Context(), "a").Val(); ttl < 23*time.Hour || ttl > store.Day+12*time.Second {
		t.Errorf("it lives for %v", ttl)
	}
}

func TestBadURLsHideThePassword(t *testing.T) {
	for _, url := range []string{"redis://u:%s/x@host", "redis://:%s%%zz@host", "redis://u:1/%s@host", "redis://u:1?%s@host", "redis://u:1#%s@host", "redis:u:%s@host"} {
		_, err := Open(fmt.Sprintf(url, "hunter2"), Options{})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
