package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
)

// Each folder under testdata/stored has data as some version wrote it, which every
// later one must read. None is ever rewritten: a new format gets a new folder.
var writeStored = flag.String("write-stored", "", "a folder under testdata/stored, with only a policy.yaml, for TestStoredData to fill")

type durableStore interface {
	store.Store
	store.Inspector
	store.Vault
}

// handedOut is what callers and Envoy held when the data was written.
type handedOut struct{ Key, RevokedKey, Ticket string }

// storedData is a gate on a store whose clock the test sets.
type storedData struct {
	t     *testing.T
	store durableStore
	gate  *gate.Gate
	keys  *keys.Directory
	// minutes is the time since storedEpoch.
	minutes atomic.Int64
}

var storedEpoch = time.Date(2026, 6, 10, 12, 0, 0, 0, time.UTC)

// openStored opens the data of a kind in a folder; finish leaves it there.
func openStored(t *testing.T, kind, dir string) (d *storedData, finish func()) {
	policy, err := plans.Load(filepath.Join(dir, "policy.yaml"))
	noError(t, err)
	d = &storedData{t: t}
	clock := func() time.Time { return storedEpoch.Add(time.Duration(d.minutes.Load()) * time.Minute) }
	save := func() {}
	if kind == "sqlite" {
		d.store, err = sqlitestore.Open(filepath.Join(dir, "data.sqlite"), sqlitestore.Options{Clock: clock})
	} else {
		server := testenv.StartRedis(t, "--dir", dir)
		testenv.Eventually(t, "Redis has loaded", func() bool { return server.Says(t, "\nloading:0") })
		d.store, err = redisstore.Open(server.URL(), redisstore.Options{Clock: clock, Timeout: testenv.Patience})
		save = func() {
			// Redis would expire the records by the real clock.
			for _, key := range server.Client.Keys(t.Context(), "*").Val() {
				server.Do(t, "persist", key)
			}
			server.Do(t, "save")
		}
	}
	noError(t, err)
	d.gate, d.keys = gate.New(policy, d.store, gate.Options{}), keys.NewResolver(keys.Options{Vault: d.store, AssumeDurable: true}).For(policy)
	return d, func() { save(); noError(t, d.store.Close()) }
}

// call takes an address, or else a key.
func (d *storedData) call(caller, path string, want gate.Reason) *gate.Decision {
	d.t.Helper()
	request := &gate.Request{Method: "GET", Target: path, HasAllHeaders: true, Declared: gate.ParseDeclaration("settles response_header.x-tokens"), Headers: []gate.Header{{Name: "x-tenant", Value: "blue"}}}
	request.Address, _ = netip.ParseAddr(caller)
	if !request.Address.IsValid() {
		request.Key, request.Address = caller, netip.MustParseAddr("192.0.2.9")
	}
	decision := d.gate.Decide(d.t.Context(), request)
	if decision.Reason != want {
		d.t.Fatalf("%s by %s: %s, want %s: %s %v", path, caller, decision.Reason, want, decision.Detail, decision.Err)
	}
	return decision
}

func (d *storedData) write() (out handedOut) {
	t, ctx := d.t, d.t.Context()
	var revoked *keys.Record
	var err error
	out.Key, _, err = d.keys.Manager().Create(ctx, "kept", keys.Answer{Plan: "pro", Account: "globex"})
	noError(t, err)
	out.RevokedKey, revoked, err = d.keys.Manager().Create(ctx, "leaked", keys.Answer{Plan: "pro", Account: "globex"})
	noError(t, err)
	_, err = d.keys.Manager().Revoke(ctx, revoked.ID)
	noError(t, err)

	for _, minutes := range []int64{0, 0, 20, 40, 40} {
		d.minutes.Store(minutes)
		for _, path := range []string{"/", "/tenant", "/shared"} {
			d.call("static-key", path, gate.Admitted)
		}
	}
	out.Ticket = d.call("static-key", "/tokens", gate.Admitted).Ticket
	for _, want := range []gate.Reason{gate.Admitted, gate.Limited, gate.Limited} {
		d.call("2001:db8::1", "/", want)
		d.call("static-key", "/eager", want)
	}
	d.minutes.Store(45)
	d.call("static-key", "/eager", gate.Limited)
	noError(t, d.store.Amend(ctx, store.Key{Name: "fixture:{ip:192.0.2.1}"}, store.Amendment{BanFor: store.Day}))
	return out
}

func (d *storedData) expectUsed(path, want string) {
	d.t.Helper()
	var used []int64
	for _, limit := range d.call("static-key", path, gate.Admitted).Limits() {
		used = append(used, limit.Used)
	}
	equal(d.t, "used by "+path, fmt.Sprint(used), want)
}

func (d *storedData) read(out handedOut) {
	t, ctx := d.t, d.t.Context()
	// The first two calls have left the sliding hour, and the bucket has regained one token.
	d.minutes.Store(70)
	d.expectUsed("/", "[4 6 6 5]")
	d.expectUsed("/tenant", "[6]")
	d.expectUsed("/shared", "[6]")
	equal(t, "earned ban", d.call("2001:db8::2", "/", gate.Banned).RetryAfter, 5*time.Hour+30*time.Minute)
	equal(t, "operator's ban", d.call("192.0.2.1", "/", gate.Banned).RetryAfter, 23*time.Hour+35*time.Minute)
	equal(t, "backoff", d.call("static-key", "/eager", gate.Limited).RetryAfter, 95*time.Minute)

	d.call("static-key", "/tokens", gate.Limited)
	settled, err := d.gate.Settle(ctx, out.Ticket, gate.Response{Status: 200, Amounts: []gate.Attribute{{Fact: "response_header.x-tokens", Value: "12"}}})
	equal(t, "settled", settled && err == nil, true)
	d.expectUsed("/tokens", "[70012]")

	grant, err := d.keys.Find(ctx, out.Key, nil)
	noError(t, err)
	equal(t, "the managed key's account and plan", grant.Account+" "+grant.Plan.Name, "globex pro")
	_, err = d.keys.Find(ctx, out.RevokedKey, nil)
	equal(t, "revoked", errors.Is(err, keys.ErrRevoked), true)
}

func TestStoredData(t *testing.T) {
	t.Parallel()
	root := filepath.Join(testenv.Root(t), "e2e", "testdata", "stored")
	versions, err := os.ReadDir(root)
	noError(t, err)
	for _, kind := range []string{"redis", "sqlite"} {
		if *writeStored != "" {
			d, finish := openStored(t, kind, filepath.Join(root, *writeStored))
			out, _ := json.Marshal(d.write())
			finish()
			noError(t, os.WriteFile(filepath.Join(root, *writeStored, kind+".json"), append(out, '\n'), 0o644))
		}
		for _, version := range versions {
			t.Run(version.Name()+" in "+kind, func(t *testing.T) {
				dir := t.TempDir()
				noError(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, version.Name()))))
				text, err := os.ReadFile(filepath.Join(dir, kind+".json"))
				var out handedOut
				noError(t, errors.Join(err, json.Unmarshal(text, &out)))
				d, finish := openStored(t, kind, dir)
				defer finish()
				d.read(out)
			})
		}
	}
}
