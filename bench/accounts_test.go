package bench

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/redisstore"
)

var (
	accountCount = flag.Int("accounts", 100_000, "accounts in the benchmarks of accounts and administration")
	keyCount     = flag.Int("keys", 1_000_000, "managed keys in BenchmarkManyKeys, which its accounts share")
	otherCallers = flag.Int("callers", 1_000_000, "callers without a key that those benchmarks put in Redis")
)

const (
	accountsToken  = "bench"
	teamsPerParent = 100
	rowsPerWrite   = 2000
)

// shop is a Redis and a PostgreSQL that are filled directly, as the admin API would take minutes.
type shop struct {
	b        *testing.B
	redis    *testenv.Redis
	store    *redisstore.Store
	postgres *testenv.Postgres
}

func newShop(b *testing.B) shop {
	s := shop{b: b, redis: testenv.StartRedis(b), postgres: testenv.StartPostgres(b)}
	var err error
	s.store, err = redisstore.Open(s.redis.URL(), redisstore.Options{Timeout: time.Minute})
	s.check(err)
	b.Cleanup(func() { _ = s.store.Close() })
	return s
}

func (s shop) addOtherCallers() {
	terms := &store.Terms{Limits: []store.Limit{{Count: 10, Period: store.Day}}}
	s.charge(*otherCallers, func(i int) store.Charge {
		name := fmt.Sprintf("plangate:{ip:100.%d.%d.%d}", i>>16, i>>8&255, i&255)
		return store.Charge{Record: store.Key{Name: name}, Terms: terms, Cost: 1}
	})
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

// fill gives write the books of a namespace, and the indexes below count in batches.
func (s shop) fill(namespace string, count int, write func(b *books.Books, first, end int) error) {
	opened, err := connect.Open(s.b.Context(), s.postgres.URL, namespace)
	s.check(err)
	for first := 0; first < count; first += rowsPerWrite {
		s.check(write(opened, first, min(first+rowsPerWrite, count)))
	}
	s.check(opened.Close())
}

// writeRecords stores the records of count accounts.
func (s shop) writeRecords(namespace, prefix string, count int, record func(i int) books.Account) {
	s.fill(namespace, count, func(b *books.Books, first, end int) error {
		var rows books.Rows
		for i := first; i < end; i++ {
			account := record(i)
			account.Name = fmt.Sprint(prefix, i)
			rows.Accounts = append(rows.Accounts, account)
		}
		return b.AddMissing(s.b.Context(), rows)
	})
}

func always(record books.Account) func(int) books.Account {
	return func(int) books.Account { return record }
}

// deposit gives the same credit to each of count accounts.
func (s shop) deposit(namespace, prefix string, count int, deposit books.Deposit) {
	deposit.At = time.Now()
	s.fill(namespace, count, func(b *books.Books, first, end int) (err error) {
		for i := first; i < end && err == nil; i++ {
			_, err = b.Deposit(s.b.Context(), books.BalanceID{Account: fmt.Sprint(prefix, i)}, deposit)
		}
		return err
	})
}

func (s shop) start(policy string) service {
	s.postgres.Exec(s.b, "VACUUM ANALYZE")
	replica := onMemory(s.b, policy, "--store", s.redis.URL(), "--books", s.postgres.URL, "--admin-token", accountsToken)
	replica.redis = s.redis
	return replica
}

// serve starts a replica whose policy has one key for each account.
func (s shop) serve(namespace, more string) service {
	var text strings.Builder
	fmt.Fprintf(&text, "namespace: %s\n%s\nplans:\n  pro: {limits: %s}\n", namespace, more, threeWindows)
	text.WriteString("  prepaid: {limits: {rate: 0/month, beyond: credit}}\nkeys:\n  static:\n")
	for i := range *accountCount {
		fmt.Fprintf(&text, "    - {key: %s, plan: pro, account: team-%d}\n", key(i), i)
	}
	return s.start(text.String())
}

func withPlanAndLimit(i int) books.Account {
	return books.Account{Plan: "pro", Limits: fmt.Sprint(2_000_000_000+i%10, "/day")}
}

func BenchmarkAccounts(b *testing.B) {
	s := newShop(b)
	s.addOtherCallers()
	parents := (*accountCount + teamsPerParent - 1) / teamsPerParent
	s.writeRecords("records", "team-", *accountCount, withPlanAndLimit)
	s.writeRecords("parents", "team-", *accountCount, func(i int) books.Account {
		return books.Account{Parent: fmt.Sprint("org-", i/teamsPerParent)}
	})
	s.writeRecords("parents", "org-", parents, always(books.Account{Plan: "prepaid"}))
	s.writeRecords("caps", "team-", *accountCount, always(books.Account{Cap: "2000000000/month"}))
	s.writeRecords("allow", "team-", *accountCount, always(books.Account{Allow: "{paths: /v1/**}"}))
	s.writeRecords("trials", "team-", *accountCount, always(books.Account{Plan: "prepaid"}))
	s.deposit("trials", "team-", *accountCount, books.Deposit{ID: "trial", Amount: 1_000_000, Expires: time.Now().Add(store.Day)})
	s.deposit("parents", "org-", parents, books.Deposit{ID: "first", Amount: 1_000_000_000})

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
	for day := first; day < end; day++ {
		at := time.Now().AddDate(0, 0, -day)
		s.fill("plangate", *accountCount, func(b *books.Books, first, end int) error {
			batch := books.Batch{Replica: "bench", Number: time.Now().UnixNano(), Now: time.Now(), Until: time.Now()}
			for i := first; i < end; i++ {
				line := books.Line{Account: fmt.Sprint("team-", i), Plan: "pro", Amount: 7}
				batch.Entries = append(batch.Entries, books.Entry{At: at.UnixMilli(), HistoryDays: 90, Lines: []books.Line{line}})
			}
			_, err := b.Write(s.b.Context(), batch)
			return errors.Join(err, b.Leave(s.b.Context(), batch.Replica))
		})
	}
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
	s.addOtherCallers()
	s.writeRecords("plangate", "team-", *accountCount, always(books.Account{Plan: "pro"}))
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
	s.timeCall(replica, "the ten largest accounts", "/v1/accounts?top=10", "")
	s.timeCommand(replica, "usage --detail", 2**accountCount)
	s.addDays(2, 4)
	s.timeCommand(replica, "usage --detail", 4**accountCount)
	fmt.Println()
}

// writeKeys stores managed keys, which the accounts take in turn.
func (s shop) writeKeys() {
	s.fill("plangate", *keyCount, func(b *books.Books, first, end int) error {
		var rows books.Rows
		for i := first; i < end; i++ {
			sum := sha256.Sum256([]byte(key(i)))
			rows.Keys = append(rows.Keys, books.Key{
				ID: keys.ID(sum), SHA256: fmt.Sprintf("%x", sum), Name: fmt.Sprint("app ", i),
				Account: fmt.Sprint("team-", i%*accountCount), Plan: "pro", Created: time.Now().UnixMilli(),
			})
		}
		return b.AddMissing(s.b.Context(), rows)
	})
}

func (s shop) printPeakMemory(replica service, when string) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", replica.PID()))
	s.check(err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, err := strconv.Atoi(strings.Fields(peak)[0])
	s.check(err)
	fmt.Printf("The replica's peak memory %s: %d MB\n", when, kilobytes*1024/1e6)
}

func BenchmarkManyKeys(b *testing.B) {
	s := newShop(b)
	s.writeRecords("plangate", "team-", *accountCount, withPlanAndLimit)
	began := time.Now()
	s.writeKeys()
	fmt.Printf("\n%d managed keys of %d accounts, written in %.0f s\n\n", *keyCount, *accountCount, time.Since(began).Seconds())
	s.addDays(0, 1)
	replica := s.start("usage_history: 90d\nplans: {pro: {limits: " + threeWindows + "}}")
	replica.rateLimit("", key).run(b, 64, *accountCount)
	s.printPeakMemory(replica, "with one key of each account in use")

	last := strconv.Itoa(*accountCount - 1)
	fmt.Print("\n| | Median ms | First ms |\n|---|--:|--:|\n")
	for _, call := range [][2]string{
		{"an account's page", "/v1/accounts/show?account=team-" + last},
		{"a page of 100 accounts", "/v1/accounts"},
		{"a search for one account", "/v1/accounts?search=AM-" + last},
		{"a search that all accounts fit", "/v1/accounts?search=team"},
		{"a search for two letters that no account has", "/v1/accounts?search=zz"},
		{"the ten largest accounts", "/v1/accounts?top=10"},
		{"those of 2,000 accounts that are near a limit", "/v1/accounts?near=80%25&limit=2000"},
		{"a page of 100 keys", "/v1/keys"},
		{"the 100 newest keys", "/v1/keys?order=newest"},
		{"a search for one account's keys", "/v1/keys?search=AM-" + last},
		{"a search for a key's name", fmt.Sprint("/v1/keys?search=app+", *keyCount/2)},
		{"a search for the start of a key's id", "/v1/keys?search=" + keys.ID(sha256.Sum256([]byte(key(0))))[:8]},
		{"a search that a hundredth of the keys fit", "/v1/keys?search=team-99"},
		{"a search that all keys fit", "/v1/keys?search=team"},
		{"a search for two letters that no key has", "/v1/keys?search=zz"},
		{"the revoked keys, of which there are none", "/v1/keys?status=revoked"},
	} {
		s.timeCall(replica, call[0], call[1], "")
	}
	fmt.Println()
	s.printPeakMemory(replica, "after those calls")
}
