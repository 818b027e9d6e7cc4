package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/redisstore"
)

var (
	accountCount = flag.Int("accounts", 100_000, "accounts in the benchmarks of accounts and administration")
	otherCallers = flag.Int("callers", 1_000_000, "callers without a key that those benchmarks put in Redis")
)

const (
	accountsToken   = "bench"
	teamsPerParent  = 100
	accountsPerCall = 1000
)

// shop is a Redis that is filled directly, as the admin API would take minutes.
type shop struct {
	b     *testing.B
	redis *testenv.Redis
	store *redisstore.Store
}

func newShop(b *testing.B) shop {
	s := shop{b: b, redis: testenv.StartRedis(b)}
	var err error
	s.store, err = redisstore.Open(s.redis.URL(), redisstore.Options{Timeout: time.Minute})
	s.check(err)
	b.Cleanup(func() { _ = s.store.Close() })
	terms := &store.Terms{Limits: []store.Limit{{Count: 10, Period: store.Day}}}
	s.charge(*otherCallers, func(i int) store.Charge {
		name := fmt.Sprintf("plangate:{ip:100.%d.%d.%d}", i>>16, i>>8&255, i&255)
		return store.Charge{Record: store.Key{Name: name}, Terms: terms, Cost: 1}
	})
	return s
}

func (s shop) check(err error) {
	s.b.Helper()
	if err != nil {
		s.b.Fatal(err)
	}
}

// each calls do for each index below count, many at once.
func (s shop) each(count int, do func(i int) error) {
	const workers = 256
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() (err error) {
			for i := worker; i < count && err == nil; i += workers {
				err = do(i)
			}
			return err
		})
	}
	s.check(group.Wait())
}

func (s shop) charge(count int, charge func(i int) store.Charge) {
	s.each(count, func(i int) error {
		_, err := s.store.Decide(s.b.Context(), store.Txn{Charges: []store.Charge{charge(i)}})
		return err
	})
}

// writeRecords stores count accounts' records, as docs/keys.md describes them.
func (s shop) writeRecords(namespace, prefix string, count int, fields func(i int) string) {
	var writes []store.Write
	for i := range count {
		value := fmt.Sprintf(`{"account": "%s%d", %s, "changed": 1}`, prefix, i, fields(i))
		writes = append(writes, store.Write{Name: fmt.Sprint("@", prefix, i), Value: value})
	}
	for batch := range slices.Chunk(writes, accountsPerCall) {
		s.check(s.store.WriteEntries(s.b.Context(), namespace, "entries", batch...))
	}
}

// serve starts a replica whose policy has one key for each account.
func (s shop) serve(namespace, more string) service {
	var text strings.Builder
	fmt.Fprintf(&text, "namespace: %s\n%s\nplans:\n  pro: {limits: %s}\n", namespace, more, threeWindows)
	text.WriteString("  prepaid: {limits: {rate: 0/month, beyond: credit}}\nkeys:\n  static:\n")
	for i := range *accountCount {
		fmt.Fprintf(&text, "    - {key: %s, plan: pro, account: team-%d}\n", key(i), i)
	}
	replica := onMemory(s.b, text.String(), "--store", s.redis.URL(), "--admin-token", accountsToken, "--assume-durable")
	replica.redis = s.redis
	return replica
}

func BenchmarkAccounts(b *testing.B) {
	s := newShop(b)
	parents := (*accountCount + teamsPerParent - 1) / teamsPerParent
	s.writeRecords("records", "team-", *accountCount, func(i int) string {
		return fmt.Sprintf(`"plan": "pro", "limits": "%d/day"`, 2_000_000_000+i%10)
	})
	s.writeRecords("parents", "team-", *accountCount, func(i int) string { return fmt.Sprintf(`"parent": "org-%d"`, i/teamsPerParent) })
	s.writeRecords("parents", "org-", parents, func(int) string { return `"plan": "prepaid"` })
	s.writeRecords("caps", "team-", *accountCount, func(int) string { return `"cap": "2000000000/month"` })
	s.writeRecords("allow", "team-", *accountCount, func(int) string { return `"allow": "{paths: /v1/**}"` })
	s.writeRecords("trials", "team-", *accountCount, func(int) string { return `"plan": "prepaid"` })
	s.each(*accountCount, func(i int) error {
		balance := store.Key{Name: fmt.Sprintf("trials:{a:team-%d}:@credit", i), Class: store.Pinned}
		_, _, err := s.store.AddCredit(b.Context(), balance, store.Deposit{ID: "trial", Amount: 1_000_000, Expires: time.Now().Add(store.Day)})
		return err
	})
	s.each(parents, func(i int) error {
		balance := store.Key{Name: fmt.Sprintf("parents:{a:org-%d}:@credit", i), Class: store.Pinned}
		_, _, err := s.store.AddCredit(b.Context(), balance, store.Deposit{ID: "first", Amount: 1_000_000_000})
		return err
	})

	var subjects []subject
	for _, row := range [][2]string{
		{"plangate", "keys alone"},
		{"records", "each account has a record, with a plan and a limit"},
		{"parents", "each account has a parent that pays from credit"},
		{"caps", "each account has a cap"},
		{"allow", "each account has an allow"},
		{"trials", "each account pays from credit that lapses"},
	} {
		replica := s.serve(row[0], "")
		// An account's first call makes its record in Redis.
		replica.rateLimit("", key).run(b, 64, *accountCount)
		subjects = append(subjects, replica.rateLimit(row[1], func(int) string { return key(anyone(*accountCount)) }))
	}
	compare(b, fmt.Sprintf("%d accounts, beside %d other callers", *accountCount, *otherCallers), 64, *calls, subjects...)
}

// addDays gives every account some usage on the days from first to before end, counted back from today.
func (s shop) addDays(first, end int) {
	s.charge(*accountCount*(end-first), func(i int) store.Charge {
		date := time.Now().UTC().AddDate(0, 0, -first - i / *accountCount).Format(time.DateOnly)
		name := fmt.Sprintf("plangate:{a:team-%d}:@day:%s", i%*accountCount, date)
		return store.Daily{Record: store.Key{Name: name, Class: store.Pinned}, Keep: 91 * store.Day}.Charge(7)
	})
}

// timeCall prints the median time of a call to the admin API. With no body it is a GET.
func (s shop) timeCall(replica service, what, path, body string) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	var times []time.Duration
	for range *rounds + 1 {
		request, err := http.NewRequestWithContext(s.b.Context(), method, "http://"+replica.Admin+path, strings.NewReader(body))
		s.check(err)
		request.Header.Set("Authorization", "Bearer "+accountsToken)
		began := time.Now()
		response, err := http.DefaultClient.Do(request)
		s.check(err)
		answer, err := io.ReadAll(response.Body)
		times = append(times, time.Since(began))
		s.check(response.Body.Close())
		if err != nil || response.StatusCode != http.StatusOK {
			s.b.Fatalf("%s: %s %v", what, answer, err)
		}
	}
	median := slices.Sorted(slices.Values(times[1:]))[*rounds/2]
	fmt.Printf("| %s | %.1f | %.1f |\n", what, median.Seconds()*1e3, times[0].Seconds()*1e3)
}

// timeCommand prints how long a command takes, and fails unless it prints a heading and so many rows.
func (s shop) timeCommand(replica service, line string, rows int) {
	args := append(strings.Fields(line), "--admin-url", replica.Admin, "--admin-token", accountsToken)
	began := time.Now()
	output := testenv.Output(s.b, testenv.Command(s.b, args...))
	if printed := strings.Count(output, "\n") - 1; printed != rows {
		s.b.Fatalf("%s printed %d rows, want %d", line, printed, rows)
	}
	fmt.Printf("| `%s`, %d rows | | %.0f |\n", line, rows, time.Since(began).Seconds()*1e3)
}

func BenchmarkAdministration(b *testing.B) {
	const bans = 1000
	s := newShop(b)
	s.writeRecords("plangate", "team-", *accountCount, func(int) string { return `"plan": "pro"` })
	s.each(bans, func(i int) error {
		address := store.Key{Name: fmt.Sprintf("plangate:{ip:100.0.%d.%d}", i>>8, i&255)}
		return s.store.Amend(b.Context(), address, store.Amendment{BanFor: time.Hour})
	})
	s.addDays(0, 2)
	replica := s.serve("plangate", "usage_history: 90d")
	replica.rateLimit("", key).run(b, 64, *accountCount)

	fmt.Printf("\nAdministration: %d accounts, beside %d other callers\n\n| | Median ms | First ms |\n|---|--:|--:|\n", *accountCount, *otherCallers)
	const account = `{"account": "team-77"}`
	s.timeCall(replica, "a page of 100 bans", "/v1/bans", "")
	s.timeCall(replica, "one account's usage", "/v1/usage?account=team-77", "")
	s.timeCall(replica, "its history", "/v1/usage/detail?account=team-77", "")
	s.timeCall(replica, "its page", "/v1/accounts/show?account=team-77", "")
	s.timeCall(replica, "its reset", "/v1/reset", account)
	s.timeCall(replica, "its unban", "/v1/bans/lift", account)
	s.timeCall(replica, "a page of 100 accounts", "/v1/accounts", "")
	s.timeCall(replica, "a search for one account", "/v1/accounts?search=AM-99999", "")
	s.timeCall(replica, "the largest of 2,000 accounts", "/v1/accounts?top=10&limit=2000", "")
	s.timeCommand(replica, "usage --detail", 2**accountCount)
	s.addDays(2, 4)
	s.timeCommand(replica, "usage --detail", 4**accountCount)
	fmt.Println()
}
