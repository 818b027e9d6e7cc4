package bench

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

var (
	booksAccounts = flag.Int("books-accounts", 100_000, "accounts in BenchmarkBooks")
	booksRecords  = flag.Int("books-records", 10_000_000, "records that BenchmarkBooks loads first; ten million take 10 GB of disk")
	booksBatches  = flag.Int("books-batches", 20, "batches in each of its runs of writing")
)

const (
	// recordsPerBatch is what a replica writes at once at 10,000 calls a second.
	recordsPerBatch = 2500
	booksToken      = "bench"
	booksPolicy     = `
usage_history: 90d
plans: {pro: {limits: 1000000/month}}
rules: {name: spend, charge: 0.001, limits: {rate: 0/month, beyond: credit}}`
)

// largeBooks are on PostgreSQL.
type largeBooks struct {
	b        *testing.B
	postgres *testenv.Postgres
	books    *books.Books
	batches  int64
}

func (l *largeBooks) check(err error) {
	l.b.Helper()
	if err != nil {
		l.b.Fatal(err)
	}
}

func (l *largeBooks) exec(statement string, args ...any) {
	l.b.Helper()
	_, err := l.postgres.DB.ExecContext(l.b.Context(), statement, args...)
	l.check(err)
}

// llmEntry is a call to a model under a monthly quota, which credit pays for.
func llmEntry(account int) books.Entry {
	now := time.Now()
	name := fmt.Sprint("team-", account)
	record := "plangate:{a:" + name + "}"
	quota := store.Limit{Count: 1_000_000, Window: store.Calendar, Period: store.Month}
	prepaid := store.Limit{Window: store.Calendar, Period: store.Month, Beyond: store.BeyondCredit}
	return books.Entry{
		At: now.UnixMilli(), KeyID: fmt.Sprintf("%016x", account), HistoryDays: 90,
		Call: &books.Call{
			ID: rand.Text(), Account: name, Method: "POST", Path: "/v1/chat/completions", Status: 200, Model: "large",
			Usage: map[string]int64{"input": 200, "output": 50}, Basis: books.Reported,
		},
		Lines: []books.Line{
			{Account: name, Plan: "pro", Amount: 1, Record: record, Counters: []books.Counter{books.NewCounter(quota, now, 0)}},
			{
				Account: name, Plan: "pro", Meter: books.Meter{Rule: "spend", Money: true}, Model: "large", Amount: 1000, OfModel: true,
				Record: record + ":spend", Counters: []books.Counter{books.NewCounter(prepaid, now, 0)},
			},
		},
	}
}

// write books some calls of so many accounts, and returns how long that took.
func (l *largeBooks) write(calls, accounts int) time.Duration {
	l.batches++
	batch := books.Batch{Replica: "bench", Number: l.batches, Now: time.Now(), Until: time.Now()}
	for range calls {
		batch.Entries = append(batch.Entries, llmEntry(anyone(accounts)))
	}
	began := time.Now()
	_, err := l.books.Write(l.b.Context(), batch)
	l.check(err)
	return time.Since(began)
}

// fill copies one real record to all accounts, evenly over the last 29 days, and makes their daily usage of that.
func (l *largeBooks) fill() {
	l.write(1, 1)
	// It is much faster to build these afterwards.
	var dropIndexes, createIndexes string
	l.check(l.postgres.DB.QueryRowContext(l.b.Context(), `
		SELECT 'DROP INDEX ' || string_agg(indexname, ', '), string_agg(indexdef, '; ')
		FROM pg_indexes WHERE tablename IN ('calls', 'usage') AND indexname NOT LIKE '%_pkey'`).Scan(&dropIndexes, &createIndexes))
	l.exec(dropIndexes)
	day := store.Day.Milliseconds()
	l.exec(`
		INSERT INTO calls
		SELECT namespace, n, md5(n::text), at, owner, key_id, end_user, method, path, status, model, usage, cost, overage, credit,
			basis, corrects, reason, replace(charges, account, owner), history_days, at + 91 * $3::bigint
		FROM calls, generate_series(2, $1::bigint) n,
			LATERAL (SELECT time - 28 * $3::bigint * ($1 - n) / $1 AS at, 'team-' || n % $2 AS owner) x`,
		*booksRecords, *booksAccounts, day)
	l.exec(`UPDATE locks SET number = $1 WHERE name = 'usage'`, *booksRecords)
	l.exec(`TRUNCATE usage, recent_usage`)
	l.exec(`
		INSERT INTO usage
		SELECT 'plangate', owner, to_char(now() AT TIME ZONE 'UTC' - ago * interval '1 day', 'YYYY-MM-DD'),
			'spend', TRUE, 'large', '', '', 'pro', 3000 + n, 0, 3000 + n, $2::bigint - ago * $3::bigint
		FROM (SELECT n, 'team-' || n AS owner FROM generate_series(0, $1 - 1) n ORDER BY 2) x, generate_series(28, 0, -1) ago`,
		*booksAccounts, time.Now().UnixMilli()+91*day, day)
	l.exec(`
		INSERT INTO recent_usage
		SELECT namespace, rule, money, account, SUM(amount), MIN(day), MIN(keep_until) FROM usage GROUP BY 1, 2, 3, 4`)
	l.exec(`SET maintenance_work_mem = '1GB'; ` + createIndexes)
	l.exec(`ANALYZE`)
}

// ask makes a call of the admin API, and fails unless the answer has some text.
func (l *largeBooks) ask(replica service, path, body, wanted string) time.Duration {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(l.b.Context(), method, "http://"+replica.Admin+path, strings.NewReader(body))
	l.check(err)
	request.Header.Set("Authorization", "Bearer "+booksToken)
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	l.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	l.check(err)
	if response.StatusCode != http.StatusOK || !strings.Contains(string(answer), wanted) {
		l.b.Fatalf("%s: %s %.300s", path, response.Status, answer)
	}
	return time.Since(began)
}

// timeReports asks each time about another account, which replaces ACCOUNT.
func (l *largeBooks) timeReports() {
	const samples = 21
	replica := onRedis(l.b, booksPolicy, "--books", l.postgres.URL, "--admin-token", booksToken)
	accounts := make([]string, samples)
	for i := range accounts {
		accounts[i] = fmt.Sprint("team-", anyone(*booksAccounts))
		l.ask(replica, "/v1/keys", `{"plan": "pro", "account": "`+accounts[i]+`"}`, "pgk_")
		l.ask(replica, "/v1/credit", `{"rule": "spend", "amount": "10.00", "id": "first", "account": "`+accounts[i]+`"}`, "left")
	}
	usedCPU := func() time.Duration { return l.serverTime() + cpuTime(l.b, replica.PID(), replica.redis.PID()) }
	fmt.Print("\n| Report | Median, ms | Slowest, ms | CPU in all processes, ms |\n|---|--:|--:|--:|\n")
	for _, report := range [][3]string{
		{"An account's page", "/v1/accounts/show?account=ACCOUNT", `"added":10.00`},
		{"Its usage by day", "/v1/usage/detail?account=ACCOUNT", `"model":"large"`},
		{"A page of 100 of its calls", "/v1/calls?account=ACCOUNT", `"model":"large"`},
		{"1,000 records for a billing system", "/v1/calls?limit=1000", `"cursor"`},
		{"1,000 rows of an export", "/v1/usage/detail?by=user&limit=1000", `"next"`},
		{"The top ten", "/v1/accounts?top=10&meter=spend", `"account":"team-`},
	} {
		var times []time.Duration
		before := usedCPU()
		for _, account := range accounts {
			times = append(times, l.ask(replica, strings.Replace(report[1], "ACCOUNT", account, 1), "", report[2]))
		}
		cpu := (usedCPU() - before) / samples
		slices.Sort(times)
		fmt.Printf("| %s | %.1f | %.1f | %.1f |\n", report[0], times[samples/2].Seconds()*1e3, times[samples-1].Seconds()*1e3, cpu.Seconds()*1e3)
	}
}

// serverTime is the CPU time of the server's processes that serve connections.
func (l *largeBooks) serverTime() time.Duration {
	var list string
	l.check(l.postgres.DB.QueryRowContext(l.b.Context(), `SELECT json_agg(pid) FROM pg_stat_activity WHERE backend_type = 'client backend'`).Scan(&list))
	var processes []int
	l.check(json.Unmarshal([]byte(list), &processes))
	return cpuTime(l.b, processes...)
}

func (l *largeBooks) timeWriting() {
	fmt.Print("\n| Accounts that call | Records a second | CPU in Go, µs a record | CPU in PostgreSQL |\n|--:|--:|--:|--:|\n")
	records := float64(recordsPerBatch * *booksBatches)
	for _, accounts := range []int{min(100, *booksAccounts), min(1000, *booksAccounts), *booksAccounts} {
		inGo, inServer := cpuTime(l.b, os.Getpid()), l.serverTime()
		var total time.Duration
		for range *booksBatches {
			total += l.write(recordsPerBatch, accounts)
		}
		inGo, inServer = cpuTime(l.b, os.Getpid())-inGo, l.serverTime()-inServer
		fmt.Printf("| %d | %.0f | %.0f | %.0f |\n", accounts, records/total.Seconds(), inGo.Seconds()*1e6/records, inServer.Seconds()*1e6/records)
	}
}

// timeSweeps comes last, as it takes rows away.
func (l *largeBooks) timeSweeps() {
	ctx := l.b.Context()
	show := func(what string, work func() error) {
		began := time.Now()
		l.check(work())
		fmt.Printf("| %s | %.0f |\n", what, time.Since(began).Seconds()*1e3)
	}
	fmt.Print("\n| Upkeep | ms |\n|---|--:|\n")
	show("A sweep with nothing to do", func() error { return l.books.Sweep(ctx, time.Now()) })
	l.exec(`UPDATE calls SET keep_until = 0 WHERE namespace = 'plangate' AND number <= $1`, *booksRecords/100)
	show(fmt.Sprintf("A sweep of %d calls", *booksRecords/100), func() error { return l.books.Sweep(ctx, time.Now()) })

	later := time.Now().Add(2 * store.Day)
	show("The top ten after midnight, before any sum is renewed", func() error {
		_, err := l.books.TopAccounts(ctx, books.Meter{Rule: "spend", Money: true}, later, 10)
		return err
	})
	show("The sweep that renews all sums", func() error { return l.books.Sweep(ctx, later) })
}

// BenchmarkBooks times writing and reports on a PostgreSQL with its default settings, but no fsync.
func BenchmarkBooks(b *testing.B) {
	l := &largeBooks{b: b, postgres: testenv.StartPostgres(b)}
	l.books = testbooks.Open(b, l.postgres.URL)
	l.fill()
	fmt.Printf("\n%d accounts and %d records\n", *booksAccounts, *booksRecords)
	l.timeWriting()
	// Reports would wait for this writer, as for any replica that has fallen silent.
	l.check(l.books.Leave(b.Context(), "bench"))
	l.timeReports()
	l.timeSweeps()
}
