package keys

import (
	"context"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/sqlitestore"
)

// fleet makes replicas that share a vault and a source. Each read of either, and
// each write of a note, is a step, after one of which the fleet is interrupted.
type fleet struct {
	store.Vault
	t         *testing.T
	policy    *plans.Policy
	plan      Text
	asked     int
	stepsLeft int
	interrupt func()
}

func (f *fleet) step() {
	if f.stepsLeft--; f.stepsLeft == 0 {
		f.interrupt()
	}
}

func (f *fleet) Note(ctx context.Context, namespace, name string) (string, error) {
	defer f.step()
	return f.Vault.Note(ctx, namespace, name)
}

func (f *fleet) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	defer f.step()
	return f.Vault.SetNote(ctx, namespace, name, value, keep)
}

func (f *fleet) replica() *Directory {
	return NewResolver(Options{Vault: f, Source: func(context.Context, string) (*Answer, error) {
		defer f.step()
		f.asked++
		return &Answer{Plan: f.plan, Account: "acme"}, nil
	}}).For(f.policy)
}

// find returns the plan that a new replica gives a key.
func (f *fleet) find(key string) string {
	grant, err := f.replica().Find(f.t.Context(), key, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return grant.Plan.Name
}

func vaultAndPolicy(t *testing.T) (store.Vault, *plans.Policy) {
	vault, err := sqlitestore.Open(filepath.Join(t.TempDir(), "vault.db"), sqlitestore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = vault.Close() })
	policy, err := plans.Parse("p.yaml", []byte("plans: {pro: {limits: 5/s}, free: {limits: 1/s}}\nkeys: {lookup: {http: {url: 'http://127.0.0.1'}}}"))
	if err != nil {
		t.Fatal(err)
	}
	return vault, policy
}

// interleave runs a first lookup once for each of its steps, with during after
// that step, and then check.
func interleave(t *testing.T, during func(*fleet), check func(f *fleet, step int)) {
	vault, policy := vaultAndPolicy(t)
	for step := 1; ; step++ {
		policy.Namespace += "n"
		f := &fleet{Vault: vault, t: t, policy: policy, plan: "pro", stepsLeft: step}
		f.interrupt = func() { during(f) }
		if f.find("k"); f.stepsLeft > 0 {
			return
		}
		check(f, step)
	}
}

func TestReplicasThatAskAtOnceKeepEachOthersAnswers(t *testing.T) {
	interleave(t, func(f *fleet) { f.find("other") }, func(f *fleet, step int) {
		f.asked = 0
		f.find("k")
		if f.find("other"); f.asked != 0 {
			t.Errorf("step %d: later replicas asked the source %d times", step, f.asked)
		}
	})
}

func TestALookupInFlightCannotUndoForgetting(t *testing.T) {
	for _, what := range []Forgetting{{All: true}, {Account: "acme"}, {ID: ID(sha256.Sum256([]byte("k")))}} {
		interleave(t, func(f *fleet) {
			f.plan = "free"
			if err := f.replica().Forget(t.Context(), what); err != nil {
				t.Fatal(err)
			}
		}, func(f *fleet, step int) {
			if got := f.find("k"); got != "free" {
				t.Errorf("%+v at step %d: another replica has plan %s, want free", what, step, got)
			}
			f.asked = 0
			if f.find("k"); f.asked != 0 {
				t.Errorf("%+v at step %d: the new answer is not shared", what, step)
			}
		})
	}
}

// stampless is a vault whose latest stamp cannot be read.
type stampless struct{ store.Vault }

func (v stampless) Note(ctx context.Context, namespace, name string) (string, error) {
	if name == latestStamp {
		return "", errors.New("too slow")
	}
	return v.Vault.Note(ctx, namespace, name)
}

func TestADroppedKeyLosesItsNoteWithoutTheStamp(t *testing.T) {
	vault, policy := vaultAndPolicy(t)
	(&fleet{Vault: vault, t: t, policy: policy, plan: "pro"}).find("k")
	later := NewResolver(Options{Vault: stampless{vault}, Source: func(context.Context, string) (*Answer, error) { return nil, nil }}).For(policy)
	later.clock = func() time.Time { return time.Now().Add(policy.Lookup.Cache) }
	if grant, err := later.Find(t.Context(), "k", nil); grant != nil || err != nil {
		t.Fatalf("got %v and %v, want an unknown key", grant, err)
	}
	if text, err := vault.Note(t.Context(), policy.Namespace, keyNote(ID(sha256.Sum256([]byte("k"))))); text != "" || err != nil {
		t.Errorf("the note is %q, with error %v; want none", text, err)
	}
}
