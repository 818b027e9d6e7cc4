package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store/ledger"
	"github.com/plangate/plangate/store/memstore"
)

func TestTheUpgradeAddsUpBalancesAndLeavesOutDefaultReserves(t *testing.T) {
	forEachStore(t, "v2-money", func(t *testing.T, d *storedData, emptyBooks string) {
		const acme = "acme {eu}"
		d.serve(emptyBooks)
		d.expectCredit(acme, "25.9965")
		d.expectHistory(acme+",Chat,large,0.003,0.00,0.003", acme+",text,large,0.0005,0.00,0.0005")
		for amount, isRepeat := range map[keys.Text]bool{"20.00": true, "5.00": true, "25.00": false} {
			done, err := d.operator().AddCredit(t.Context(), operator.NewDeposit{Account: acme, Rule: "text", Amount: amount, ID: "pay-1"})
			equal(t, string(amount)+" is a repeat", done.Repeated, isRepeat)
			equal(t, string(amount)+" is refused", err != nil, !isRepeat)
		}
		d.expectCredit(acme, "25.9965")
		deposits, err := d.books.Deposits(t.Context(), books.BalanceID{Account: acme, Meter: books.Wallet}, "", 10)
		noError(t, err)
		equal(t, "deposits", len(deposits), 3)
		equal(t, "what the books count", d.counted("fixture:{a:acme %7Beu%7D}:chat"), "[3000 3000]")

		// The hour's allowance is not given again.
		d.call(d.Keys["hourly"], "/", 200)
		d.call(d.Keys["hourly"], "/", 200)
		d.expectHistory("hourly,plan,,4,1,0")

		// No policy knows the zone, so the count goes on with the key's next call.
		d.call(d.Keys["tokyo"], "/", 200)
		noError(t, d.gate.Keeper().Flush(t.Context()))
		equal(t, "what the books count in Tokyo", d.counted("fixture:{a:tokyo}"), "[3 3]")
		equal(t, "what the books count of a month from the 20th", d.counted("fixture:{a:renews}"), "[2 2]")
	})
}

// counted lists what the books have in use of each limit of a record.
func (d *storedData) counted(record string) string {
	counts, err := d.books.Counts(d.t.Context(), []string{record}, *d.now.Load())
	noError(d.t, err)
	var used []int64
	for _, count := range counts[record] {
		used = append(used, ledger.UsageOf(&count, *d.now.Load()))
	}
	return fmt.Sprint(used)
}

func TestTheUpgradedBooksRebuildAnEmptyStore(t *testing.T) {
	t.Parallel()
	d := openStored(t, "v2", "sqlite")
	address := sqliteBooks(t)
	noError(t, d.upgrade(d.openBooks(address)))
	d.store = memstore.New(memstore.Options{Clock: func() time.Time { return d.KilledAt }})
	d.books = d.openBooks(address)
	d.startGate()

	// The sliding hour starts afresh.
	d.expectUsed("/", "[1 6 6 6]")
	d.call("192.0.2.1", "/", 403)
	for _, status := range []int{200, 200, 429} {
		d.call(d.ChildKey, "/", status)
	}
	d.expectHistory("initech,plan,,7,5,0")
	for range 7 {
		d.call(d.PrepaidKey, "/", 200)
	}
	d.call(d.PrepaidKey, "/", 402)
}

// rowsOf lists the rows of some books, but for those that have the time of the copy.
func rowsOf(t *testing.T, b *books.Books) []string {
	var rows []string
	for row, err := range b.Dump(t.Context()) {
		noError(t, err)
		if row.Table == "keys" || row.Table == "accounts" {
			row.Data = nil
		}
		rows = append(rows, row.Table+" "+string(row.Data))
	}
	slices.Sort(rows)
	return rows
}

func TestAnUpgradeThatIsCutShortOrRacedCopiesEverythingOnce(t *testing.T) {
	forEachStore(t, "v2", func(t *testing.T, d *storedData, emptyBooks string) {
		// A replica began, and was killed after it had copied a key that has been deleted since.
		first := d.openBooks(emptyBooks)
		origin, err := first.BeginCopy(t.Context(), d.KilledAt.Add(-time.Second), true)
		noError(t, err)
		stale := &books.Import{Origin: origin.ID, Now: d.KilledAt.Add(-time.Second), Rows: books.Rows{Keys: []books.Key{{ID: "gone", Account: "gone"}}}}
		noError(t, first.Import(t.Context(), stale))
		equal(t, "the next start, at once", d.upgrade(first), books.ErrCopying)

		later := d.KilledAt.Add(20 * time.Second)
		d.now.Store(&later)
		var replicas sync.WaitGroup
		for range 3 {
			into := d.openBooks(emptyBooks)
			replicas.Go(func() {
				err := d.upgrade(into)
				for errors.Is(err, books.ErrCopying) {
					time.Sleep(10 * time.Millisecond)
					err = d.upgrade(into)
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
		equal(t, "the first replica, if it wakes", first.Import(t.Context(), stale), books.ErrCopying)

		alone := openStored(t, "v2", map[bool]string{true: "sqlite", false: "redis"}[strings.HasSuffix(t.Name(), "sqlite")])
		alone.now.Store(&later)
		want := alone.openBooks(sqliteBooks(t))
		noError(t, alone.upgrade(want))
		equal(t, "the rows", strings.Join(rowsOf(t, first), "\n"), strings.Join(rowsOf(t, want), "\n"))

		other := d.openBooks(sqliteBooks(t))
		equal(t, "other books", d.upgrade(other), upgrade.ErrOtherBooks)
		equal(t, "the rows of the other books", len(rowsOf(t, other)), 1)
		equal(t, "no books", d.upgrade(nil), upgrade.ErrNeedsItsBooks)
	})
}

// serveInVain starts a replica that must refuse to serve, and returns what it printed.
func serveInVain(t *testing.T, args ...string) string {
	t.Helper()
	ports := []string{"serve", "--grpc", testenv.Loopback(testenv.FreePort()), "--admin", testenv.Loopback(testenv.FreePort())}
	replica := testenv.Start(t, testenv.Command(t, append(ports, args...)...))
	testenv.Eventually(t, "the replica refuses to serve", replica.HasEnded)
	equal(t, "exit status is not 0", replica.Stop() != 0, true)
	return replica.Output()
}

const plainPolicy = "namespace: fixture\nplans: {pro: {limits: 5/month}}\nkeys: {static: {key: static-key, plan: pro, account: acme}}\n"

func TestAStoreIsServedOnlyWithItsBooks(t *testing.T) {
	t.Parallel()
	redis := loadRedis(t, copyStored(t, "v2"))
	flags := []string{"--policy", testenv.WriteFile(t, "policy.yaml", plainPolicy), "--store", redis.URL()}
	with := func(address string) []string { return append(slices.Clone(flags), "--books", address) }
	contains(t, serveInVain(t, flags...), "Stop every replica", "--books postgres://")

	begunElsewhere := sqliteBooks(t)
	testenv.StartPlangate(t, "--policy", flags[1], "--books", begunElsewhere).Stop()
	contains(t, serveInVain(t, with(begunElsewhere)...), "began with another store")

	its := sqliteBooks(t)
	replica := testenv.StartPlangate(t, with(its)...)
	contains(t, replica.Output(), "copied the store into the books")
	equal(t, "the old keys are still there", redis.Client.HLen(t.Context(), "fixture:{keys}").Val() > 0, true)
	contains(t, serveInVain(t, flags...), "give the same --books")
	contains(t, serveInVain(t, with(sqliteBooks(t))...), "other books")
	lacks(t, testenv.StartPlangate(t, with(its)...).Output(), "copied")

	redis.Do(t, "flushall")
	testenv.Eventually(t, "the store knows its books again", func() bool { return redis.Client.Exists(t.Context(), "fixture:books").Val() == 1 })
}

func TestRedisWithoutBooksRefusesAPolicyThatNeedsThem(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: plainPolicy, door: "extauthz", redis: true, books: noBooks})
	for policy, cause := range map[string]string{
		plainPolicy + "usage_history: 30d\n":                                                                "the policy has usage_history",
		strings.Replace(plainPolicy, "5/month", "{rate: 5/month, beyond: credit}", 1):                       "the plan pro has beyond: credit",
		plainPolicy + "rules: [{name: search, match: {path: /s}, limits: {rate: 0/month, beyond: credit}}]": "the rule search has beyond: credit",
	} {
		noError(t, os.WriteFile(s.policyFile, []byte(policy), 0o600))
		testenv.Eventually(t, "the reload is refused: "+cause, func() bool { return strings.Contains(s.replicas[0].Output(), cause) })
		contains(t, serveInVain(t, "--policy", s.policyFile, "--store", s.store), cause, "--books")
	}
	s.key("static-key").expect("/", 200)
}

func TestBooksThatAreAddedLaterGetTheCountersAndBans(t *testing.T) {
	t.Parallel()
	before := start(t, setup{policy: plainPolicy + "anonymous: pro", door: "extauthz", redis: true, books: noBooks, serve: withAdminAPI})
	before.key("static-key").expect("/", 200, 200, 200)
	before.operate("bans add --address 127.0.0.1 --for 2h")
	for _, replica := range before.replicas {
		replica.Stop()
	}

	after := start(t, setup{policy: before.policy, door: "extauthz", store: before.store, serve: withAdminAPI})
	before.redisServer.Do(t, "flushall")
	testenv.Eventually(t, "the store is rebuilt", func() bool { return before.redisServer.Client.Exists(t.Context(), "fixture:{a:acme}").Val() == 1 })
	after.expect("/", 403)
	after.key("static-key").expect("/", 200, 200, 429)
}

func TestACopiedCounterThatTheBooksDoNotFollowIsNotSetBack(t *testing.T) {
	for _, by := range []string{"method", `"body:model"`} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			policy := plainPolicy + "rules: {name: split, skip_plan: true, by: [caller, " + by + "], limits: {rate: 4/month, window: calendar}}"
			before := start(t, setup{policy: policy, door: "extauthz", redis: true, books: noBooks})
			before.key("static-key").expect("/", 200)
			for _, replica := range before.replicas {
				replica.Stop()
			}

			after := start(t, setup{policy: policy, door: "extauthz", store: before.store, serve: withAdminAPI})
			after.key("static-key").expect("/", 200, 200, 200, 429)
			// What the check finds to differ is then repaired.
			after.operate("books check")
			after.key("static-key").steadily(hasStatus(429))
		})
	}
}

func TestAReplicaWhoseBooksAreDownAtItsStart(t *testing.T) {
	t.Parallel()
	database, redis := testenv.StartPostgres(t), testenv.StartRedis(t)
	policy := testenv.WriteFile(t, "policy.yaml", plainPolicy)
	statusOf := func(admin, path string) int {
		status, _ := testenv.Get("http://" + admin + path)
		return status
	}
	args := []string{"--policy", policy, "--store", redis.URL(), "--books", database.URL}
	serve := func(admin string) *testenv.Process {
		return testenv.Start(t, testenv.Command(t, append([]string{"serve", "--grpc", testenv.Loopback(testenv.FreePort()), "--admin", admin}, args...)...))
	}

	// The first start waits for them.
	database.Stop()
	admin := testenv.Loopback(testenv.FreePort())
	first := serve(admin)
	testenv.Eventually(t, "it shows that it lives", func() bool { return statusOf(admin, "/healthz") == 200 })
	equal(t, "/readyz", statusOf(admin, "/readyz"), 503)
	contains(t, first.Output(), "waiting to copy the store into the books", "connection refused")
	database.Restart(t)
	testenv.Eventually(t, "it is ready", func() bool { return statusOf(admin, "/readyz") == 200 })
	first.Kill()

	// A later one comes up. It is ready once they have answered, and stays so.
	database.Stop()
	admin = testenv.Loopback(testenv.FreePort())
	later := serve(admin)
	testenv.Eventually(t, "it serves", func() bool { return strings.Contains(later.Output(), `"serving"`) })
	equal(t, "/readyz", statusOf(admin, "/readyz"), 503)
	database.Restart(t)
	testenv.Eventually(t, "it is ready", func() bool { return statusOf(admin, "/readyz") == 200 })
	database.Stop()
	testenv.Eventually(t, "the metric shows the outage", func() bool {
		_, metrics := testenv.Get("http://" + admin + "/metrics")
		return strings.Contains(metrics, "\nplangate_books_failing 1\n")
	})
	equal(t, "/readyz", statusOf(admin, "/readyz"), 200)

	// One that was given other books finds that out when they answer.
	args[len(args)-1] = strings.TrimSuffix(database.URL, "postgres") + "template1"
	mistaken := serve(testenv.Loopback(testenv.FreePort()))
	testenv.Eventually(t, "it serves", func() bool { return strings.Contains(mistaken.Output(), `"serving"`) })
	database.Restart(t)
	testenv.Eventually(t, "it ends", mistaken.HasEnded)
	contains(t, mistaken.Output(), "other books")

	// What PostgreSQL refuses is no outage.
	printed := first.Output() + later.Output()
	_, server, _ := strings.Cut(database.URL, "@")
	// The last would be read as a host and a port, with the rest of the password as the database.
	for _, user := range []string{"shop:not-the-password", "shop:not%the-password", "shop:not#the-password", strings.Replace(server, "/postgres", "/the-password", 1)} {
		args[len(args)-1] = "postgres://" + user + "@" + server
		printed += serveInVain(t, args...)
	}
	contains(t, printed, "password authentication failed", "percent-encode")
	lacks(t, printed, testenv.SQLPassword, "the-password")
}
