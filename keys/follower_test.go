package keys

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
)

func legacyKeys(keys ...string) (records []Record) {
	for _, key := range keys {
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
		records = append(records, Record{SHA256: sum, Answer: Answer{Plan: "free", Account: "legacy"}})
	}
	return records
}

func TestGuessesCostTheVaultAlmostNothing(t *testing.T) {
	f := newFleet(t, "")
	operator := f.start()
	early, _ := operator.create("pro", "acme")
	r := f.start()
	justMade, _ := operator.create("pro", "acme")
	r.expect(justMade, "pro")

	f.reads.Store(0)
	for i := range 5000 {
		if i%100 == 0 {
			r.catchUp()
		}
		r.expect(fmt.Sprint([]string{Prefix, "guess"}[i%2], i), "unknown")
	}
	if reads := f.reads.Load(); reads > maxSpareReads+51*spareReadsPerPoll {
		t.Errorf("5,000 guesses cost %d reads", reads)
	}
	r.expect(early, "pro")
	duringFlood, _ := operator.create("free", "globex")
	r.catchUp()
	r.expect(duringFlood, "free")
}

// crash restarts Redis from its last snapshot.
func (f *fleet) crash() {
	f.redis.Kill()
	f.redis.Restart(f.t)
	testenv.Eventually(f.t, "the vault answers", func() bool {
		_, err := f.Events(f.t.Context(), "any", "")
		return err == nil
	})
}

func TestReplicasRestoreWhatTheVaultLoses(t *testing.T) {
	for name, lose := range map[string]func(*fleet){
		"a crash":  (*fleet).crash,
		"FLUSHALL": func(f *fleet) { f.redis.Do(t, "flushall") },
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			f := newFleet(t, "")
			operator := f.start().Manager()
			first := f.start()
			untouched, _ := first.create("pro", "acme")
			leaked, leakedID := first.create("pro", "acme")
			upgraded, upgradedID := first.create("free", "acme")
			f.redis.Do(t, "save")

			witness := f.start()
			must(operator.Revoke(ctx, leakedID))
			must(operator.Edit(ctx, upgradedID, Edit{Plan: new(Text("pro"))}))
			rotated, _, _, err := operator.Rotate(ctx, upgradedID, Rotation{Grace: time.Hour})
			noError(t, err)
			must(operator.Import(ctx, legacyKeys("old-1", "old-2"), false))
			must(operator.SetAccount(ctx, "legacy", AccountEdit{Plan: new(Text("pro"))}))
			witness.catchUp()

			lose(f)
			check := func(r replica) {
				t.Helper()
				for _, key := range []string{untouched, upgraded, rotated, "old-1", "old-2"} {
					r.expect(key, "pro")
				}
				r.expect(leaked, "revoked")
			}
			check(witness)
			// This replica knows only older versions, and must not undo the other's work.
			first.catchUp()
			witness.catchUp()
			first.catchUp()
			check(first)
			check(f.start())
			if len(f.restorations) == 0 || slices.ContainsFunc(f.restorations, func(r Restoration) bool { return r.Lost > 0 }) {
				t.Errorf("restorations: %+v", f.restorations)
			}
			listed, _, err := operator.List(ctx, "acme", "", 100)
			if err != nil || len(listed) != 4 {
				t.Errorf("the account lists %d keys, want 4: %v", len(listed), err)
			}
		})
	}
}

func TestALostKeyWithNoCopyIsNoStranger(t *testing.T) {
	f := newFleet(t, "")
	r := f.start()
	r.mirror.bytes = roomInUse
	must(f.start().Manager().Import(t.Context(), legacyKeys("old-1", "old-2"), false))
	r.catchUp()
	f.redis.Do(t, "flushall")
	r.catchUp()
	r.expect("old-1", "has lost the record")
	if want := []Restoration{{Lost: 2}}; !slices.Equal(f.restorations, want) {
		t.Errorf("restorations: %+v, want %+v", f.restorations, want)
	}
	must(r.Manager().Import(t.Context(), legacyKeys("old-1"), false))
	r.expect("old-1", "free")
}

func TestAReplicaThatMissedMuchOfTheLogRestoresNothing(t *testing.T) {
	f := newFleet(t, "")
	operator := f.start()
	key, id := operator.create("free", "acme")
	cutOff := f.start()
	cutOff.expect(key, "free")
	must(operator.Manager().Edit(t.Context(), id, Edit{Plan: new(Text("pro"))}))
	for range store.EventLogLength {
		noError(t, f.WriteEntries(t.Context(), f.policy.Namespace, eventForgetAccount+"other"))
	}
	cutOff.catchUp()
	cutOff.expect(key, "pro")
	if len(f.restorations) > 0 {
		t.Errorf("restorations: %+v", f.restorations)
	}
}

func TestChangesInFormat1AreFollowed(t *testing.T) {
	f := newFleet(t, "")
	r := f.start()
	key, id := r.create("free", "acme")
	r.expect(key, "free")
	stored := r.mirror.text(id)
	edited, _, _ := strings.Cut(strings.Replace(stored, "free", "pro", 1), `,"changed"`)
	noError(t, f.WriteEntries(t.Context(), f.policy.Namespace, "key "+id, store.Write{Name: id, Was: stored, Value: edited + "}"}))
	added := fmt.Sprintf(`{"id":%q,"sha256":"%x","plan":"pro","account":"b"}`, idOf("old"), sha256.Sum256([]byte("old")))
	noError(t, f.WriteEntries(t.Context(), f.policy.Namespace, "added", store.Write{Name: idOf("old"), Value: added}))
	r.catchUp()
	r.expect(key, "pro")
	if !r.mirror.hasKey(idOf("old")) || len(f.restorations) > 0 {
		t.Errorf("the added key is not known, or something was restored: %+v", f.restorations)
	}
}

func TestKeysAreIssuedOnlyWhereTheyLast(t *testing.T) {
	f := newFleet(t, "")
	vouching := f.start()
	_, id := vouching.create("pro", "acme")
	doubting := NewResolver(Options{Vault: f}).For(f.policy).Manager()
	expect := func(m *Manager, want string) {
		t.Helper()
		_, _, err := m.Create(t.Context(), "", Answer{Plan: "pro", Account: "acme"})
		if want == "" && err != nil || want != "" && (!errors.Is(err, store.ErrNotDurable) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
		must(m.Revoke(t.Context(), id))
		must(m.Suspend(t.Context(), "acme", Text("unpaid: "+want)))
	}
	expect(doubting, "appendonly off")
	f.redis.Do(t, "config", "set", "appendonly", "yes")
	expect(doubting, "")
	f.redis.Do(t, "config", "set", "maxmemory-policy", "allkeys-lru")
	expect(vouching.Manager(), "allkeys-lru")
	f.redis.Do(t, "config", "set", "maxmemory-policy", "noeviction")
	f.redis.Do(t, "acl", "setuser", "default", "-info")
	expect(doubting, "--assume-durable")
	expect(vouching.Manager(), "")

	key, id := vouching.create("pro", "acme")
	f.redis.Do(t, "config", "set", "maxmemory", "1")
	must(vouching.Manager().Revoke(t.Context(), id))
	f.start().expect(key, "revoked")
}

func TestCloseEndsWatch(t *testing.T) {
	f := newFleet(t, "")
	r := f.start()
	ended := make(chan struct{})
	go func() {
		r.resolver.Watch(context.Background(), func(error) {})
		close(ended)
	}()
	_, id := f.start().create("pro", "acme")
	testenv.Eventually(t, "Watch learns of the key", func() bool { return r.mirror.hasKey(id) })
	noError(t, r.resolver.Close())
	select {
	case <-ended:
	case <-time.After(testenv.Patience):
		t.Error("Watch still runs")
	}
}
