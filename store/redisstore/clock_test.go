package redisstore

import (
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

func admitted(t testing.TB, s *Store, txn store.Txn) int {
	t.Helper()
	outcome, err := s.Decide(t.Context(), txn)
	if err != nil {
		t.Fatal(err)
	}
	return int(bit(outcome.Verdict == store.Admitted))
}

// A replica's clock enters only as its guess of Redis's, so a wrong skew is a
// wrong clock. A minute apart, two are always in different calendar minutes.
func TestReplicasWhoseClocksDifferByAMinuteAgree(t *testing.T) {
	server := testenv.StartRedis(t)
	replicas := []*Store{open(t, server.URL(), nil), open(t, server.URL(), nil), open(t, server.URL(), nil)}
	minutely := txn("a", store.Limit{Count: 7, Period: time.Minute, Window: store.Calendar})
	calls := map[time.Time]int64{}
	for i := range 30 {
		s := replicas[i%3]
		s.skew.Store(int64(i%3-1) * int64(time.Minute))
		outcome, err := s.Decide(t.Context(), minutely)
		if err != nil {
			t.Fatal(err)
		}
		minute, usage := outcome.Now.Truncate(time.Minute), outcome.Standings[0].Limits[0]
		calls[minute]++
		if outcome.Verdict == store.Admitted != (calls[minute] <= 7) || usage.Used != min(calls[minute], 7) || outcome.Now.Add(usage.Reset).Sub(minute) != time.Minute {
			t.Fatalf("call %d of its minute: %+v", calls[minute], outcome)
		}
	}
}

func TestAClockThatStepsBackRefillsNobody(t *testing.T) {
	start := time.Date(2028, 3, 1, 0, 0, 10, 0, time.UTC)
	now := start
	s := open(t, testenv.StartRedis(t).URL(), func() time.Time { return now })
	for window, name := range store.WindowNames {
		monthly, total := txn(name, store.Limit{Count: 10, Period: store.Month, Window: store.Window(window)}), 0
		for _, step := range []time.Duration{0, -time.Minute, -time.Hour, -400 * store.Day, 0, -time.Minute, time.Minute} {
			now = start.Add(step)
			for range 3 {
				total += admitted(t, s, monthly)
			}
		}
		if total != 10 {
			t.Errorf("%s admitted %d, want 10", name, total)
		}
	}
}
