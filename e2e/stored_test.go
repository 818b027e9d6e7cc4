package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/backup"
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
func loadRedis(t *testing.T, dir string) string {
	server := testenv.StartRedis(t, "--dir", dir)
	testenv.Eventually(t, "Redis has loaded", func() bool { return server.Says(t, "\nloading:0") })
	return server.URL()
}

type durableStore interface {
	store.Store
	operator.Store
	backup.Store
	store.Vault
}

// storedData is a gate on a store whose clock the test sets.
type storedData struct {
	handedOut
	t     *testing.T
	store durableStore
	gate  *gate.Gate
	now   atomic.Pointer[time.Time]
}

// openStored opens the data of a kind in a folder, under a version's policy.
func openStored(t *testing.T, version, kind, dir string, now time.Time) *storedData {
	policy, err := plans.Load(filepath.Join(testenv.Root(t), stored, version, "policy.yaml"))
	noError(t, err)
	d := &storedData{t: t}
	d.now.Store(&now)
	clock := func() time.Time { return *d.now.Load() }
	if kind == "sqlite" {
		d.store, err = sqlitestore.Open(filepath.Join(dir, "data.sqlite"), sqlitestore.Options{Clock: clock})
	} else {
		d.store, err = redisstore.Open(loadRedis(t, dir), redisstore.Options{Clock: clock, Timeout: testenv.Patience})
	}
	noError(t, err)
	d.gate = gate.New(policy, d.store, gate.Options{Keys: keys.Options{Vault: d.store, AssumeDurable: true}})
	t.Cleanup(func() {
		noError(t, d.gate.Close())
		noError(t, d.store.Close())
	})
	return d
}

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

func forEachStore(t *testing.T, test func(t *testing.T, kind string)) {
	t.Parallel()
	for _, kind := range []string{"redis", "sqlite"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func TestStoredDataOfVersion1(t *testing.T) {
	forEachStore(t, func(t *testing.T, kind string) {
		// Five calls were made, at 12:00, 12:00, 12:20, 12:40 and 12:40. The first two have
		// left the sliding hour, and the bucket has regained one token.
		d := openStored(t, "v1", kind, copyStored(t, "v1"), time.Date(2026, 6, 10, 13, 10, 0, 0, time.UTC))
		d.handedOut = readHandedOut(t, "v1", kind)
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
	page, err := operator.New(d.gate, d.store).Detail(d.t.Context(), operator.HistoryQuery{From: day, To: day, Paging: operator.Paging{Limit: 100}})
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
	balances, err := operator.New(d.gate, d.store).Balances(d.t.Context(), account)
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
	forEachStore(t, func(t *testing.T, kind string) {
		out := readHandedOut(t, "v2", kind)
		d := openStored(t, "v2", kind, copyStored(t, "v2"), out.KilledAt)
		d.handedOut = out
		d.expectVersion2()

		// The requests in flight hold their slots, and are settled by their tickets.
		d.call("static-key", "/jobs", 429)
		d.call("static-key", "/stream", 429)
		d.settle(d.Tickets["/jobs"], 0)
		d.settle(d.Tickets["/rows"], 12)
		d.settle(d.Tickets["/many"], 3)
		d.settle(d.Tickets["/stream"], 35)
		d.settle(d.Tickets["/v1/chat/completions"], 4000)
		d.expectHistory("acme,rows,,12,0,0", "acme,many,,693,0,0", "acme,stream,,535,0,0", "globex,spend,large,0.01,0.00,0.01")
		d.expectCredit("globex", "18.99")
		d.call("static-key", "/jobs", 200)
		d.expectUsed("/rows", "[70012]")
		d.expectUsed("/many", "[703]")
		d.expectUsed("/stream", "[1035]")

		// The other stream's follower was killed, so its slot comes back by itself.
		d.call("static-key", "/stream", 429)
		d.now.Store(new(out.KilledAt.Add(10 * time.Second)))
		d.call("static-key", "/stream", 200)
	})
}

func TestStoredBackupsOfVersion2(t *testing.T) {
	forEachStore(t, func(t *testing.T, kind string) {
		from := map[string]string{"redis": "sqlite", "sqlite": "redis"}[kind]
		out := readHandedOut(t, "v2", from)
		d := openStored(t, "v2", kind, t.TempDir(), out.KilledAt)
		d.handedOut = out

		file := []byte(testenv.ReadFile(t, stored+"v2/"+from+".backup"))
		contents, err := backup.Verify(bytes.NewReader(file))
		noError(t, err)
		target := backup.Target{Store: d.store, Namespaces: []string{"fixture"}, AssumeDurable: true}
		noError(t, target.Begin(t.Context(), contents))
		_, err = backup.Read(bytes.NewReader(file), func(item backup.Item) error {
			return target.Load(t.Context(), contents.ID, []backup.Item{item})
		})
		noError(t, err)
		noError(t, target.End(t.Context(), contents.ID))

		d.expectVersion2()
		d.call("static-key", "/jobs", 200)
		d.expectUsed("/rows", "[140000]")
	})
}

// The binary runs on the real clock, so this looks only at what never expires.
func TestStoredDataOfVersion2OnTheCommandLine(t *testing.T) {
	t.Parallel()
	dir := copyStored(t, "v2")
	for _, c := range []struct{ name, kind, store, backup string }{
		{name: "Redis", kind: "redis", store: loadRedis(t, dir)},
		{name: "SQLite", kind: "sqlite", store: "sqlite:" + filepath.Join(dir, "data.sqlite")},
		{name: "a backup", kind: "redis", store: sqliteStore(t), backup: filepath.Join(dir, "redis.backup")},
	} {
		t.Run(c.name, func(t *testing.T) {
			out := readHandedOut(t, "v2", c.kind)
			args := append([]string{"--policy", filepath.Join(dir, "policy.yaml"), "--store", c.store}, withAdminAPI...)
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
				keepsFields(t, command, s.operate(command+" --json"), string(then))
			}
			contains(t, s.operate("accounts show initech --admin-token "+out.Token), "metered", "2026-12-15")
		})
	}
}
