package keys

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// billing is a source whose keys all belong to acme. The plan "" makes them unknown.
type billing struct {
	plan  atomic.Value
	asked atomic.Int64
}

func withBilling(f *fleet) *billing {
	b := new(billing)
	b.plan.Store(Text("pro"))
	f.source = func(context.Context, string) (*Answer, error) {
		defer f.called(&b.asked)
		if plan := b.plan.Load().(Text); plan != "" {
			return &Answer{Plan: plan, Account: "acme"}, nil
		}
		return nil, nil
	}
	return b
}

func TestAFirstLookupReadsOneNoteAndWritesTwo(t *testing.T) {
	f := newFleet(t, testbooks.SQLite(t), "")
	b := withBilling(f)
	first := f.start()
	first.create("pro", "another")
	second := f.start()
	first.catchUp()
	first.expect("k", "pro")
	if f.noteCalls.Load() != 3 || f.reads.Load() != 0 {
		t.Errorf("%d calls for notes and %d to the books, want 3 and 0", f.noteCalls.Load(), f.reads.Load())
	}
	second.expect("k", "pro")
	if grant := must(second.FindByID(t.Context(), idOf("k"))); grant == nil || grant.Account != "acme" {
		t.Errorf("by its id, the key has the grant %+v", grant)
	}
	f.start().expect("k", "pro")
	if b.asked.Load() != 1 {
		t.Errorf("three replicas asked the source %d times", b.asked.Load())
	}
}

func TestALookupInFlightCannotUndoForgetting(t *testing.T) {
	f := newFleet(t, "", "")
	b := withBilling(f)
	// A first lookup has four steps: a read, the question, and two writes.
	for step := int64(1); step <= 4; step++ {
		for i, scope := range []string{"all", "account", "id"} {
			key := fmt.Sprint("key-", step, "-", i)
			what := map[string]Forgetting{"all": {All: true}, "account": {Account: "acme"}, "id": {ID: idOf(key)}}[scope]
			asking := f.start()
			operator := f.start()
			b.plan.Store(Text("pro"))
			var steps atomic.Int64
			f.afterCall.Store(new(func() {
				if steps.Add(1) == step {
					b.plan.Store(Text("free"))
					noError(t, operator.Manager().Forget(t.Context(), what))
				}
			}))
			outcome(asking.Directory, key)
			f.afterCall.Store(nil)

			f.start().expect(key, "free")
			asking.catchUp()
			b.asked.Store(0)
			asking.expect(key, "free")
			if b.asked.Load() != 0 {
				t.Errorf("forgetting %s at step %d: the new answer is not shared", scope, step)
			}
		}
	}
}

func TestForgettingLeavesOtherAnswersAlone(t *testing.T) {
	f := newFleet(t, "", "")
	b := withBilling(f)
	r := f.start()
	r.expect("k", "pro")
	noError(t, r.Manager().Forget(t.Context(), Forgetting{Account: "globex"}))
	noError(t, r.Manager().Forget(t.Context(), Forgetting{ID: idOf("other")}))
	r.expect("k", "pro")
	f.start().expect("k", "pro")
	if b.asked.Load() != 1 {
		t.Errorf("the source was asked %d times", b.asked.Load())
	}
}

func TestAKeyThatTheSourceDropsLosesItsNote(t *testing.T) {
	f := newFleet(t, "", "")
	b := withBilling(f)
	f.start().expect("k", "pro")
	b.plan.Store(Text(""))
	later := f.start()
	later.clock = func() time.Time { return time.Now().Add(f.policy.Lookup.Cache) }
	later.expect("k", "unknown")
	f.start().expect("k", "unknown")
}

func TestAnImportedKeyReplacesTheSourcesAnswer(t *testing.T) {
	f := newFleet(t, testbooks.SQLite(t), "")
	withBilling(f)
	operator := f.start()
	other := f.start()
	other.expect("k", "pro")
	must(operator.Manager().Import(t.Context(), legacyKeys("k", "k2"), false))
	other.catchUp()
	other.expect("k", "free")
}

func TestAnAnswerEndsWithItsSource(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprintf(w, `{"plan": %q, "account": "acme"}`, r.URL.Path[1:])
	}))
	defer server.Close()
	lookup := func(path string) string { return "keys: {lookup: {http: {url: '" + server.URL + path + "'}}}" }
	f := newFleet(t, testbooks.SQLite(t), lookup("/pro"))
	running := f.start()
	running.create("pro", "another")
	for _, change := range []struct{ policy, want string }{
		{lookup("/pro"), "pro"},
		{lookup("/free"), "free"},
		{lookup("/down"), "answered 502"},
		{lookup("/pro"), "pro"},
		{"", "unknown"},
	} {
		f.policy = parsePolicy(testPlans + change.policy)
		f.start().expect("k", change.want)
		running.Directory = running.resolver.For(f.policy)
		running.expect("k", change.want)
	}
	if grant := must(running.GrantOf(t.Context(), "acme")); grant != nil {
		t.Errorf("with no source, the account still has the plan %s", grant.Plan.Name)
	}
}

func TestForgettingReachesOtherReplicasWithoutBooks(t *testing.T) {
	f := newFleet(t, "", "")
	b := withBilling(f)
	other := f.start().watch()
	other.expect("k", "pro")
	b.plan.Store(Text("free"))
	noError(t, f.launch().Manager().Forget(t.Context(), Forgetting{Account: "acme"}))
	testenv.Eventually(t, "the other replica asks again", func() bool { return outcome(other.Directory, "k") == "free" })
}

func TestAnswersAreAskedForAgainButStandInOnceTheStoreIsEmptied(t *testing.T) {
	f := newFleet(t, "", "")
	f.source = func(context.Context, string) (*Answer, error) { return &Answer{Plan: "pro"}, nil }
	r := f.start()
	r.expect("changed", "pro")
	r.expect("failing", "pro")
	f.redis.Do(t, "flushall")
	r.catchUp()
	r.source.answer = func(_ context.Context, key string) (*Answer, error) {
		if key == "failing" {
			return nil, errors.New("down")
		}
		return &Answer{Plan: "free"}, nil
	}
	r.expect("changed", "free")
	r.expect("failing", "pro")
}
