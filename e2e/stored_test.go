package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/history"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/gate/upgrade"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
)

// stored has data as each release wrote it. Its README says what was done to make it.
const stored = "e2e/testdata/stored/"

// handedOut is what callers, Envoy and operators held when the data was written.
type handedOut struct {
	Key, RevokedKey string
	// Ticket is only in version 1, and the rest only in version 2.
	Ticket                                    string
	KilledAt                                  time.Time
	ChildKey, SuspendedKey, PrepaidKey, Token string
	// Keys is by account, in v2-money.
	Keys map[string]string
	// Tickets is by path, and Printed by command.
	Tickets map[string]string
	Printed map[string]json.RawMessage
}

func readHandedOut(t *testing.T, version, kind string) (out handedOut) {
	noError(t, json.Unmarshal([]byte(testenv.ReadFile(t, stored+version+"/"+kind+".json")), &out))
	return out
}

// copyStored returns a folder with a copy of a version's data.
func copyStored(t *testing.T, version string) string {
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(t), stored, version))))
	return dir
}

// loadRedis starts a Redis on the dump in a folder, if there is one.
func loadRedis(t *testing.T, dir string) *testenv.Redis {
	server := testenv.StartRedis(t, "--dir", dir)
	testenv.Eventually(t, "Redis has loaded", func() bool { return server.Says(t, "\nloading:0") })
	return server
}

// loadCluster starts a Redis Cluster with the keys of the dump in a folder.
func loadCluster(t *testing.T, dir string) string {
	single, cluster := loadRedis(t, dir), testenv.StartCluster(t)
	for _, key := range single.Client.Keys(t.Context(), "*").Val() {
		cluster[cluster.Owner(t, key)].Do(t, "restore", key, 0, single.Client.Dump(t.Context(), key).Val())
	}
	return cluster.URL()
}

// storedData is a version's data in a store whose clock the test sets.
type storedData struct {
	handedOut
	t      *testing.T
	policy *plans.Policy
	store  interface {
		store.Store
		operator.Store
	}
	source *upgrade.Source
	// books and gate are nil before serve.
	books *books.Books
	gate  *gate.Gate
	now   atomic.Pointer[time.Time]
}

// openStored opens a copy of a version's data, in a kind of store. Its clock stands where the data was left.
func openStored(t *testing.T, version, kind string) *storedData {
	dir := copyStored(t, version)
	policy, err := plans.Load(filepath.Join(dir, "policy.yaml"))
	noError(t, err)
	d := &storedData{t: t, policy: policy, handedOut: readHandedOut(t, version, strings.Replace(kind, "cluster", "redis", 1))}
	d.now.Store(&d.KilledAt)
	clock := func() time.Time { return *d.now.Load() }
	if kind == "sqlite" {
		path := filepath.Join(dir, "data.sqlite")
		opened, err := sqlitestore.Open(path, sqlitestore.Options{Clock: clock})
		noError(t, err)
		d.store = opened
		d.source, err = upgrade.FromSQLite(opened, path, policy.Namespace)
		noError(t, err)
	} else {
		load := loadCluster
		if kind == "redis" {
			load = func(t *testing.T, dir string) string { return loadRedis(t, dir).URL() }
		}
		opened, err := redisstore.Open(load(t, dir), redisstore.Options{Clock: clock, Timeout: testenv.Patience})
		noError(t, err)
		d.store = opened
		d.source = upgrade.FromRedis(opened, policy.Namespace)
	}
	opened := d.store
	t.Cleanup(func() { noError(t, errors.Join(d.source.Close(), opened.Close())) })
	return d
}

func (d *storedData) openBooks(address string) *books.Books {
	opened, err := connect.Open(d.t.Context(), address, d.policy.Namespace)
	noError(d.t, err)
	d.t.Cleanup(func() { noError(d.t, opened.Close()) })
	return opened
}

func (d *storedData) upgrade(into *books.Books) error {
	damaged := func(err error) { d.t.Error(err) }
	_, err := upgrade.Run(d.t.Context(), d.source, into, upgrade.Options{Policy: d.policy, Damaged: damaged})
	return err
}

// serve copies the store into the books at an address, and makes a gate on both.
func (d *storedData) serve(address string) {
	d.books = d.openBooks(address)
	noError(d.t, d.upgrade(d.books))
	d.startGate()
}

func (d *storedData) startGate() {
	d.gate = gate.New(d.policy, d.store, gate.Options{Books: d.books})
	d.t.Cleanup(func() { noError(d.t, d.gate.Close()) })
}

func (d *storedData) operator() *operator.Operator { return operator.New(d.gate, d.store) }

// call takes an address, or else a key.
func (d *storedData) call(caller, path string, wantStatus int) *gate.Decision {
	d.t.Helper()
	request := &gate.Request{
		Method: "GET", Target: path, Headers: []gate.Header{{Name: "x-tenant", Value: "blue"}},
		HasAllHeaders: true, Declared: gate.DeclaresAll,
	}
	request.Address, _ = netip.ParseAddr(caller)
	if !request.Address.IsValid() {
		request.Key, request.Address = caller, netip.MustParseAddr("192.0.2.9")
	}
	decision := d.gate.Decide(d.t.Context(), request)
	status := decision.Status
	if decision.Reason == gate.Admitted {
		status = 200
	}
	if status != wantStatus {
		d.t.Fatalf("%s by %s: %d, want %d: %s %v", path, caller, status, wantStatus, decision.Detail, decision.Err)
	}
	return decision
}

// expectUsed makes one more call with the static key, and compares what each limit then has.
func (d *storedData) expectUsed(path, want string) {
	d.t.Helper()
	var used []int64
	for _, limit := range d.call("static-key", path, 200).Limits() {
		used = append(used, limit.Used)
	}
	equal(d.t, "used by "+path, fmt.Sprint(used), want)
}

// settle ends a request that was in flight. It must count exactly once.
func (d *storedData) settle(ticket string, amount int64) {
	d.t.Helper()
	for _, want := range []bool{true, false} {
		settled, err := d.gate.Settle(d.t.Context(), ticket, gate.Response{Status: 200, Amount: &amount})
		noError(d.t, err)
		equal(d.t, "settled", settled, want)
	}
}

func (d *storedData) expectKeys() {
	decision := d.call(d.Key, "/", 200)
	equal(d.t, "the managed key's account and plan", decision.Account+" "+decision.Plan, "globex pro")
	contains(d.t, d.call(d.RevokedKey, "/", 401).Detail, "revoked")
}

// forEachStore runs a test on a version's data in each kind of store, with the address of empty books.
func forEachStore(t *testing.T, version string, test func(t *testing.T, d *storedData, emptyBooks string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, openStored(t, version, "sqlite"), sqliteBooks(t)) })
	t.Run("cluster", func(t *testing.T) { test(t, openStored(t, version, "cluster"), sqliteBooks(t)) })
	t.Run("redis", func(t *testing.T) { test(t, openStored(t, version, "redis"), testenv.StartPostgres(t).URL) })
}

func TestStoredDataOfVersion1(t *testing.T) {
	forEachStore(t, "v1", func(t *testing.T, d *storedData, emptyBooks string) {
		// Five calls were made, at 12:00, 12:00, 12:20, 12:40 and 12:40. The first two have
		// left the sliding hour, and the bucket has regained one token.
		d.now.Store(new(time.Date(2026, 6, 10, 13, 10, 0, 0, time.UTC)))
		d.serve(emptyBooks)
		d.expectUsed("/", "[4 6 6 5]")
		d.expectUsed("/tenant", "[6]")
		d.expectUsed("/shared", "[6]")
		equal(t, "earned ban", d.call("2001:db8::2", "/", 403).RetryAfter, 5*time.Hour+30*time.Minute)
		equal(t, "operator's ban", d.call("192.0.2.1", "/", 403).RetryAfter, 23*time.Hour+35*time.Minute)
		equal(t, "backoff", d.call("static-key", "/eager", 429).RetryAfter, 95*time.Minute)

		d.call("static-key", "/tokens", 429)
		d.settle(d.Ticket, 12)
		d.expectUsed("/tokens", "[70012]")
		d.expectKeys()
	})
}

// expectHistory looks for rows of account, meter, model, amount, overage and credit.
func (d *storedData) expectHistory(want ...string) {
	d.t.Helper()
	day := d.KilledAt.Truncate(24 * time.Hour)
	query := history.Query{Span: history.Span{From: day, Until: day.Add(store.Day)}, Limit: 100}
	page, err := d.operator().Detail(d.t.Context(), query, books.Grouping{Model: true})
	noError(d.t, err)
	var rows []string
	for _, row := range page.Items {
		rows = append(rows, fmt.Sprintf("%s,%s,%s,%s,%s,%s", row.Account, row.Meter, row.Model, row.Amount, row.Overage, row.Credit))
	}
	for _, row := range want {
		if !slices.Contains(rows, row) {
			d.t.Errorf("the history lacks %s: %q", row, rows)
		}
	}
}

func (d *storedData) expectCredit(account, want string) {
	d.t.Helper()
	balances, err := d.operator().Balances(d.t.Context(), account)
	noError(d.t, err)
	if len(balances) != 1 {
		d.t.Fatalf("%s has the balances %v", account, balances)
	}
	equal(d.t, account+"'s credit", fmt.Sprint(balances[0].Left), want)
}

// expectVersion2 checks all that a backup has too. Reserves count as used.
func (d *storedData) expectVersion2() {
	t := d.t
	d.expectHistory("acme,plan,,5,0,0", "acme,tenant,,5,0,0", "acme,many,,700,0,0", "globex,spend,large,0.506,0.00,0.506",
		"initech,plan,,5,3,0", "initech-labs,plan,,5,0,0", "umbrella,plan,,4,0,3")
	d.expectCredit("globex", "18.494")
	d.expectUsed("/", "[6 6 6 6]")
	d.expectUsed("/tenant", "[6]")
	d.expectUsed("/shared", "[6]")

	minutes := func(decision *gate.Decision) int { return int(decision.RetryAfter.Minutes()) }
	equal(t, "earned ban", minutes(d.call("2001:db8::2", "/", 403)), 6*60-1)
	equal(t, "operator's ban", minutes(d.call("192.0.2.1", "/", 403)), 24*60-1)
	// The backoff doubled an hour's wait once, and this call comes before it may double again.
	equal(t, "backoff", minutes(d.call("static-key", "/eager", 429)), 2*60-1)

	d.expectKeys()
	// Both were made within one second.
	newest, err := d.books.NewestKeys(t.Context(), "globex", 2)
	noError(t, err)
	equal(t, "the keys, newest first", newest[0].Name+" "+newest[1].Name, "leaked kept")
	contains(t, d.call(d.SuspendedKey, "/", 402).Detail, "unpaid")
	for _, status := range []int{200, 200, 429} {
		d.call(d.ChildKey, "/", status)
	}
	d.expectHistory("initech,plan,,7,5,0")
	for range 7 {
		d.call(d.PrepaidKey, "/", 200)
	}
	d.call(d.PrepaidKey, "/", 402)
}

func TestStoredDataOfVersion2(t *testing.T) {
	forEachStore(t, "v2", func(_ *testing.T, d *storedData, emptyBooks string) {
		d.serve(emptyBooks)
		d.expectVersion2()

		// The requests in flight hold their slots, and are settled by their tickets. The books keep their reserves.
		d.call("static-key", "/jobs", 429)
		d.call("static-key", "/stream", 429)
		d.settle(d.Tickets["/jobs"], 0)
		d.settle(d.Tickets["/rows"], 12)
		d.settle(d.Tickets["/many"], 3)
		d.settle(d.Tickets["/stream"], 35)
		d.settle(d.Tickets["/v1/chat/completions"], 4000)
		d.call("static-key", "/jobs", 200)
		d.call("static-key", "/stream", 200)

		// The other stream's follower was killed, so its slot comes back by itself.
		d.call("static-key", "/stream", 429)
		d.now.Store(new(d.KilledAt.Add(10 * time.Second)))
		d.call("static-key", "/stream", 200)
	})
}

// byAccountAndID sorts a list of keys as the release did those that were made within one second.
func byAccountAndID(t *testing.T, list string) string {
	var keys []map[string]json.RawMessage
	noError(t, json.Unmarshal([]byte(list), &keys))
	slices.SortFunc(keys, func(a, b map[string]json.RawMessage) int {
		return cmp.Or(slices.Compare(a["account"], b["account"]), slices.Compare(a["id"], b["id"]))
	})
	sorted, err := json.Marshal(keys)
	noError(t, err)
	return string(sorted)
}

// The binary runs on the real clock, so this looks only at what never expires.
func TestStoredDataOfVersion2OnTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := copyStored(t, "v2")
	for _, c := range []struct{ name, kind, store, books, backup string }{
		{name: "Redis", kind: "redis", store: loadRedis(t, dir).URL(), books: sqliteBooks(t)},
		{name: "SQLite", kind: "sqlite", store: "sqlite:" + filepath.Join(dir, "data.sqlite")},
		{name: "a backup", kind: "redis", store: sqliteStore(t), backup: filepath.Join(dir, "redis.backup")},
		{name: "a backup into PostgreSQL", kind: "sqlite", store: testenv.StartRedis(t).URL(), books: testenv.StartPostgres(t).URL, backup: filepath.Join(dir, "sqlite.backup")},
	} {
		t.Run(c.name, func(t *testing.T) {
			out := readHandedOut(t, "v2", c.kind)
			args := append([]string{"--policy", filepath.Join(dir, "policy.yaml"), "--store", c.store}, withAdminAPI...)
			if c.books != "" {
				args = append(args, "--books", c.books)
			}
			s := &stack{replicas: []*testenv.Plangate{testenv.StartPlangate(t, args...)}}
			s.t = t
			if c.backup != "" {
				s.operate("restore " + c.backup)
				testenv.Eventually(t, "the token is known", func() bool { return s.adminCommand("keys list --admin-token "+out.Token).Run() == nil })
			}
			// A payment that is sent again still counts once.
			s.operate("credit add --account umbrella --amount 10 --id pay-1")
			equal(t, "commands", len(out.Printed), 4)
			for command, then := range out.Printed {
				today := s.operate(command + " --json")
				if command == "keys list" {
					today = byAccountAndID(t, today)
				}
				keepsFields(t, command, today, string(then))
			}
			contains(t, s.operate("accounts show initech --admin-token "+out.Token), "metered", "2026-12-15")
		})
	}
}
