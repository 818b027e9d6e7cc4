package keys

import (
	"context"
	"crypto/sha256"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/redisstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func idOf(key string) string { return ID(sha256.Sum256([]byte(key))) }

const testPlans = "plans: {pro: {limits: [5/s, 900/month]}, free: {limits: [1/s, 9/month]}}\n"

func parsePolicy(text string) *plans.Policy { return must(plans.Parse("p.yaml", []byte(text))) }

// fleet makes replicas that share a Redis. It counts their calls to the vault,
// and can run something after one of them.
type fleet struct {
	store.Vault
	store.Creditor
	t      *testing.T
	redis  *testenv.Redis
	policy *plans.Policy
	source Source

	reads, noteCalls atomic.Int64
	afterCall        atomic.Pointer[func()]

	mu           sync.Mutex
	restorations []Restoration
}

func newFleet(t *testing.T, policy string) *fleet {
	f := &fleet{t: t, redis: testenv.StartRedis(t), policy: parsePolicy(testPlans + policy)}
	vault := must(redisstore.Open(f.redis.URL(), redisstore.Options{Timeout: testenv.Patience}))
	t.Cleanup(func() { _ = vault.Close() })
	f.Vault = vault
	f.Creditor = vault
	return f
}

func (f *fleet) called(count *atomic.Int64) {
	count.Add(1)
	if after := f.afterCall.Load(); after != nil {
		(*after)()
	}
}

func (f *fleet) Entries(ctx context.Context, namespace string, names ...string) ([]string, error) {
	defer f.called(&f.reads)
	return f.Vault.Entries(ctx, namespace, names...)
}

func (f *fleet) Note(ctx context.Context, namespace, name string) (string, error) {
	defer f.called(&f.noteCalls)
	return f.Vault.Note(ctx, namespace, name)
}

func (f *fleet) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	defer f.called(&f.noteCalls)
	return f.Vault.SetNote(ctx, namespace, name, value, keep)
}

// replica is a directory that follows the vault only when the test says so.
type replica struct {
	*Directory
	resolver *Resolver
	fleet    *fleet
}

func (f *fleet) start() replica {
	resolver := NewResolver(Options{Vault: f, AssumeDurable: true, Source: f.source})
	f.t.Cleanup(func() { _ = resolver.Close() })
	r := replica{Directory: resolver.For(f.policy), resolver: resolver, fleet: f}
	r.catchUp()
	return r
}

// catchUp does what Watch does in one round.
func (r replica) catchUp() {
	f := r.fleet
	f.t.Helper()
	noError(f.t, r.mirror.poll(f.t.Context()))
	noError(f.t, r.mirror.compareIfDue(f.t.Context(), func(restoration Restoration) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.restorations = append(f.restorations, restoration)
	}))
}

func (r replica) create(plan, account Text) (key, id string) {
	key, record, err := r.Manager().Create(r.fleet.t.Context(), "", Answer{Plan: plan, Account: account})
	noError(r.fleet.t, err)
	return key, record.ID
}

// outcome is a key's plan, "unknown", or the error of finding it.
func outcome(d *Directory, key string) string {
	grant, err := d.Find(context.Background(), key, nil)
	d.cache.writes.Wait()
	switch {
	case err != nil:
		return err.Error()
	case grant == nil:
		return "unknown"
	}
	return grant.Plan.Name
}

func (r replica) expect(key, want string) {
	r.fleet.t.Helper()
	if got := outcome(r.Directory, key); !strings.Contains(got, want) {
		r.fleet.t.Errorf("the key is %q, want %q", got, want)
	}
}
