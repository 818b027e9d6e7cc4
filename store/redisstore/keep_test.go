package redisstore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func accountTxn(account string, limits ...store.Limit) store.Txn {
	x := txn("n:{a:"+account+"}", limits...)
	c := &x.Charges[0]
	c.Record.Class = store.Pinned
	c.Offender = c.Record
	return x
}

var onceAMonth = store.Limit{Count: 1, Period: store.Month, Window: store.Fixed}

func TestAFloodEvictsNoQuotaBanOrCredit(t *testing.T) {
	for _, policy := range []string{"volatile-lru", "volatile-ttl"} {
		server := testenv.StartRedis(t, "--maxmemory-policy", policy)
		s := open(t, server.URL(), nil)
		quota, address := accountTxn("acme", onceAMonth), txn("n:{ip:192.0.2.1}", hourly)
		address.Charges[0].Offender = address.Charges[0].Record
		credit := store.KeyOf("n:{a:acme}:credit")
		admitted(t, s, quota)
		must(t, s.Amend(t.Context(), address.Charges[0].Record, store.Amendment{BanFor: store.Month}))
		must(t, s.Amend(t.Context(), credit, store.Amendment{Funds: &store.Funds{Added: 7}}))

		var used int
		_, err := fmt.Sscan(server.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"), &used)
		must(t, err)
		server.Do(t, "config", "set", "maxmemory", used+1<<20)
		yearly := store.Limit{Count: 5, Period: store.Year}
		for page := range 400 {
			var batch []*call
			for i := range 50 {
				batch = append(batch, &call{txn: txn(fmt.Sprintf("n:{ip:%d.%d}", page, i), yearly)})
			}
			must(t, s.exchange(t.Context(), batch))
		}
		if server.Says(t, "evicted_keys:0\r") {
			t.Fatal("the flood evicted nothing")
		}

		data, err := s.Read(t.Context(), []string{credit.Name})
		must(t, err)
		balance, _, err := ledger.ReadBalance(data[0])
		must(t, err)
		if admitted(t, s, quota)+admitted(t, s, address) != 0 || balance.Left() != 7 {
			t.Errorf("under %s the flood evicted the quota, the ban or the credit %v", policy, balance)
		}
	}
}

// keysLeft lists the keys of all primaries, but for the note of the last scan.
func keysLeft(t *testing.T, s *Store) []string {
	var keys []string
	primaries, err := s.primaries(t.Context())
	must(t, err)
	for _, primary := range primaries {
		names, err := primary.Keys(t.Context(), "*").Result()
		must(t, err)
		keys = append(keys, names...)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(key string) bool { return key == indexKey("n", indexScans) })
}

func TestKeptRecordsGoWhenTheyEnd(t *testing.T) {
	for name, url := range map[string]string{"server": testenv.StartRedis(t).URL(), "cluster": testenv.StartCluster(t).URL()} {
		now := time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC)
		s := open(t, url, func() time.Time { return now })
		slot := accountTxn("slot")
		slot.Charges[0].Lease = store.ShortLease
		admitted(t, s, slot)
		admitted(t, s, accountTxn("acme", onceAMonth))
		must(t, s.Amend(t.Context(), store.KeyOf("n:{ip:192.0.2.1}"), store.Amendment{BanFor: store.Day}))
		for _, step := range []struct {
			after time.Duration
			want  string
		}{
			{time.Minute, "index:bans index:due index:names a:acme a:slot a:slot:@set ip:192.0.2.1"},
			{2 * time.Hour, "index:bans index:due index:names a:acme ip:192.0.2.1"},
			{store.Week, "index:due index:names a:acme"},
			{store.Month, ""},
		} {
			now = now.Add(step.after)
			must(t, s.index.sweep(t.Context(), "n"))
			got := strings.NewReplacer("n:{@", "", "n:{", "", "}", "").Replace(strings.Join(keysLeft(t, s), " "))
			if got != step.want {
				t.Errorf("%s, %v later: the keys are %q, want %q", name, step.after, got, step.want)
			}
		}
	}
}

func TestRecordsOfFormat1AreKeptAndListed(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL(), time.Now)
	admitted(t, s, accountTxn("acme", onceAMonth))
	must(t, s.Amend(t.Context(), store.KeyOf("n:{ip:192.0.2.1}"), store.Amendment{BanFor: store.Day}))
	for _, key := range keysLeft(t, s) {
		if strings.Contains(key, indexTag) {
			server.Do(t, "del", key)
		}
		server.Do(t, "expire", key, 100_000)
	}

	names, err := s.Names(t.Context(), "n:{", "", 9)
	must(t, err)
	banned, err := s.Banned(t.Context(), "n:{", "", 9)
	must(t, err)
	if got := fmt.Sprint(names, banned); got != "[n:{a:acme} n:{ip:192.0.2.1}] [n:{ip:192.0.2.1}]" {
		t.Errorf("the names and the bans are %s", got)
	}
	for _, name := range names {
		if ttl := server.Client.TTL(t.Context(), name).Val(); ttl != -1 {
			t.Errorf("%s can be evicted, as it expires in %v", name, ttl)
		}
	}

	server.Do(t, "config", "resetstat")
	_, err = open(t, server.URL(), time.Now).Names(t.Context(), "n:{", "", 9)
	must(t, err)
	if stats := server.Client.Info(t.Context(), "commandstats").Val(); strings.Contains(stats, "cmdstat_scan") {
		t.Error("another replica's listing scanned Redis again")
	}
}

// takeEvent returns the one event that is due, or else zero.
func takeEvent(t *testing.T, s *Store) (event store.Event) {
	items, err := s.Take(t.Context(), "n", store.EventQueue, 9, time.Minute)
	if err == nil && len(items) == 1 {
		event, err = ledger.DecodeEvent([]byte(items[0].Text))
		must(t, err)
	}
	return event
}

func TestAnEventOutlivesTheReplicaThatCausedIt(t *testing.T) {
	for name, url := range map[string]string{"server": testenv.StartRedis(t).URL(), "cluster": testenv.StartCluster(t).URL()} {
		// With a clock of its own, a store does nothing after the decision.
		crossing := accountTxn("acme", onceAMonth)
		crossing.Charges[0].Notify = &store.Notify{At: []int{80}}
		admitted(t, open(t, url, time.Now), crossing)

		survivor := open(t, url, nil)
		testenv.Eventually(t, name+": the event is in its queue", func() bool { return takeEvent(t, survivor).Share == 80 })
	}
}

func TestAFullEventQueueCountsWhatItDrops(t *testing.T) {
	server := testenv.StartRedis(t)
	now := time.Now()
	s := open(t, server.URL(), func() time.Time { return now })
	fill := "for i = 2, ARGV[1] do redis.call('ZADD', KEYS[1], 'inf', i) end return 0"
	server.Do(t, "eval", fill, 1, s.queue("n", store.EventQueue).due, store.MaxBacklog)
	for _, account := range []string{"a", "b", "c"} {
		must(t, s.Amend(t.Context(), store.KeyOf("n:{a:"+account+"}"), store.Amendment{BanFor: time.Hour, Notify: true}))
	}
	now = now.Add(time.Second)
	must(t, s.index.sweep(t.Context(), "n"))
	backlog, err := s.Backlog(t.Context(), "n", store.EventQueue)
	if want := (store.Backlog{Waiting: store.MaxBacklog, Dropped: 2}); err != nil || backlog != want {
		t.Errorf("%+v, %v; want %+v", backlog, err, want)
	}
}

func TestCheckNamesWhatTheACLLacks(t *testing.T) {
	server := testenv.StartRedis(t)
	server.Do(t, "acl", "setuser", "limited", "on", ">secret", "~n:*", "+eval", "+evalsha", "+time", "+mget", "+set", "+ping")
	s := open(t, "redis://limited:secret@"+server.Address, time.Now)
	const lacking = "+get +pttl +del +persist +pexpire +mset +scan +zadd +zrem +zrange +zscore +zcard +hget +hset +hdel +hincrby"
	err := s.Check(t.Context(), "n")
	expectError(t, err, "lacks "+lacking+";")
	if !errors.Is(err, ErrUnsuitable) {
		t.Errorf("%v is no reason to stop", err)
	}
	for command := range strings.FieldsSeq(lacking) {
		server.Do(t, "acl", "setuser", "limited", command)
	}
	must(t, s.Check(t.Context(), "n"))
	server.Do(t, "acl", "setuser", "limited", "+keys")
	testenv.Eventually(t, "no key is left", func() bool { return len(keysLeft(t, s)) == 0 })
}

// writtenBy is how many bytes Redis sends to its replicas and its log for some calls.
func writtenBy(t testing.TB, server *testenv.Redis, calls func()) int {
	written := func() (bytes int) {
		_, err := fmt.Sscan(server.Client.InfoMap(t.Context(), "persistence").Item("Persistence", "aof_current_size"), &bytes)
		must(t, err)
		return bytes
	}
	before := written()
	calls()
	return written() - before
}

// heldTxn reserves on an account's counter.
func heldTxn(account string, ticket uint64) store.Txn {
	held := accountTxn(account, store.Limit{Count: store.MaxCount, Period: time.Hour})
	held.Ticket = ticket * 0x9E3779B97F4A7C15
	c := &held.Charges[0]
	c.Lease, c.Reserve = store.ShortLease, 1
	return held
}

// hold leaves some requests in flight.
func hold(t testing.TB, s *Store, account string, count int) {
	var calls []*call
	for i := range count {
		calls = append(calls, &call{txn: heldTxn(account, 1<<40+uint64(i))})
	}
	for batch := range slices.Chunk(calls, maxBatch) {
		must(t, s.exchange(t.Context(), batch))
	}
}

func TestARequestWritesLittleHoweverManyAreHeld(t *testing.T) {
	server := testenv.StartRedis(t, "--appendonly", "yes", "--appendfsync", "no")
	now := time.Now()
	s := open(t, server.URL(), func() time.Time { return now })
	written := map[int]int{}
	for _, held := range []int{0, 10_000} {
		account := fmt.Sprintf("%05d", held)
		hold(t, s, account, held)
		written[held] = writtenBy(t, server, func() {
			for ticket := range uint64(50) {
				request := heldTxn(account, ticket)
				admitted(t, s, request)
				_, err := s.Settle(t.Context(), request)
				must(t, err)
			}
		})
	}
	if written[0] == 0 || written[10_000] > written[0]*5/4 {
		t.Errorf("bytes written, by the requests held: %v", written)
	}
}
