package backup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
)

type wholeStore interface {
	store.Store
	Store
}

var now = time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC)

func clock() time.Time { return now }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, where string) (s wholeStore) {
	var err error
	switch where {
	case "memory":
		s = memstore.New(memstore.Options{Clock: clock})
	case "sqlite":
		s, err = sqlitestore.Open(filepath.Join(t.TempDir(), "a.db"), sqlitestore.Options{Clock: clock})
	default:
		s, err = redisstore.Open(where, redisstore.Options{Clock: clock, Timeout: testenv.Patience})
	}
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

var (
	credit  = store.KeyOf("n:{a:0}:@credit")
	deposit = store.Deposit{ID: "pay", Amount: 50}
)

// request takes a slot, and goes beyond its count of 1 on the first account's credit.
func request(account int) store.Txn {
	limit := store.Limit{Count: 1, Period: store.Month, Window: store.Calendar, Beyond: store.BeyondCredit}
	name := fmt.Sprintf("n:{a:%d}", account)
	return store.Txn{Ticket: 1, Charges: []store.Charge{{
		Record: store.KeyOf(name), Credit: store.KeyOf(name + ":@credit"), Cost: 1, Need: 1,
		Terms: &store.Terms{Limits: []store.Limit{limit}, Concurrent: 1}, Lease: store.ShortLease,
	}}}
}

// fillCounters gives 30 accounts a record, and bans an address. Another namespace gets a ban too.
func fillCounters(t *testing.T, s wholeStore) {
	for account := range 30 {
		_, err := s.Decide(t.Context(), request(account))
		must(t, err)
	}
	for _, name := range []string{"n:{ip:192.0.2.1}", "other:{ip:192.0.2.2}"} {
		must(t, s.Amend(t.Context(), store.KeyOf(name), store.Amendment{BanFor: time.Hour}))
	}
}

func fill(t *testing.T, s wholeStore) {
	fillCounters(t, s)
	_, _, err := s.AddCredit(t.Context(), credit, deposit)
	must(t, err)
	for i := range 12 {
		name := fmt.Sprintf("%02d", i)
		must(t, s.(store.Vault).WriteEntries(t.Context(), "n", "added", store.Write{Name: name, Value: "key " + name}))
		must(t, s.(store.Journal).AppendLine(t.Context(), "n", store.Line{ID: name, Subject: "acme", Text: "change " + name}))
	}
}

// backUp uses small pages, so that each list has several.
func backUp(t *testing.T, s Store) []byte {
	var file bytes.Buffer
	writer, err := NewWriter(&file, now)
	must(t, err)
	for cursor, more := "", true; more; more = cursor != "" {
		var items []Item
		items, cursor, err = Source{Store: s, Namespaces: []string{"n"}}.Page(t.Context(), cursor, 4)
		must(t, err)
		must(t, writer.Write(items))
	}
	must(t, writer.Close())
	return file.Bytes()
}

func targetOf(s Store) *Target {
	return &Target{Store: s, Namespaces: []string{"n"}, AssumeDurable: true}
}

// restore is cut off after some items, unless the file has fewer.
func restore(t *testing.T, target *Target, file []byte, cutAfter int) error {
	contents, err := Verify(bytes.NewReader(file))
	must(t, err)
	err = target.Begin(t.Context(), contents)
	if err != nil {
		return err
	}
	_, err = Read(bytes.NewReader(file), func(item Item) error {
		cutAfter--
		if cutAfter < 0 {
			return errCutOff
		}
		return target.Load(t.Context(), contents.ID, []Item{item})
	})
	if err != nil {
		return err
	}
	return target.End(t.Context(), contents.ID)
}

var errCutOff = errors.New("cut off")

const whole = 1000

func itemsIn(t *testing.T, file []byte) map[string]bool {
	items := map[string]bool{}
	_, err := Read(bytes.NewReader(file), func(item Item) error {
		items[fmt.Sprint(item)] = true
		return nil
	})
	must(t, err)
	return items
}

func TestEverythingSurvivesAMoveThroughEachStore(t *testing.T) {
	first := open(t, "sqlite")
	fill(t, first)
	file := backUp(t, first)
	want := itemsIn(t, file)
	if len(want) != 30+1+2+12+12 {
		t.Fatalf("the backup has %d items", len(want))
	}
	for _, where := range []string{testenv.StartRedis(t).URL(), testenv.StartCluster(t).URL(), "sqlite"} {
		s := open(t, where)
		must(t, restore(t, targetOf(s), file, whole))
		file = backUp(t, s)
		if got := itemsIn(t, file); !maps.Equal(got, want) {
			t.Fatalf("%s has\n%v\nwant\n%v", where, got, want)
		}
		banned, err := s.Banned(t.Context(), "n:{", "", 9)
		must(t, err)
		_, isNew, err := s.AddCredit(t.Context(), credit, deposit)
		must(t, err)
		// The slot that was held is free, and the count is still used.
		outcome, err := s.Decide(t.Context(), request(0))
		must(t, err)
		if got := fmt.Sprint(banned, isNew, outcome.Verdict, outcome.Standings[0].Credit); got != "[n:{ip:192.0.2.1}] false 1 49" {
			t.Errorf("%s: %s", where, got)
		}
	}
}

func TestTheMemoryStoreTakesCountersButNoKeys(t *testing.T) {
	counters, keys := open(t, "memory"), open(t, "sqlite")
	fillCounters(t, counters)
	fill(t, keys)
	s := open(t, "memory")
	err := restore(t, targetOf(s), backUp(t, keys), whole)
	if !errors.Is(err, store.ErrNotDurable) {
		t.Errorf("error %v", err)
	}
	file := backUp(t, counters)
	must(t, restore(t, targetOf(s), file, whole))
	if got := itemsIn(t, backUp(t, s)); len(got) != 31 || !maps.Equal(got, itemsIn(t, file)) {
		t.Errorf("the store has %v", got)
	}
}

func TestOnlyARestoreThatWasCutOffMayMeetData(t *testing.T) {
	source, other, s := open(t, "sqlite"), open(t, "memory"), open(t, "sqlite")
	fill(t, source)
	fillCounters(t, other)
	file := backUp(t, source)
	for i, step := range []struct {
		file     []byte
		cutAfter int
		want     error
	}{{file, 40, errCutOff}, {backUp(t, other), whole, ErrNotEmpty}, {file, whole, nil}, {file, whole, ErrNotEmpty}} {
		err := restore(t, targetOf(s), step.file, step.cutAfter)
		if !errors.Is(err, step.want) {
			t.Fatalf("step %d: %v, want %v", i, err, step.want)
		}
	}
	if !maps.Equal(itemsIn(t, backUp(t, s)), itemsIn(t, file)) {
		t.Error("the store differs from the backup")
	}
	err := targetOf(s).Load(t.Context(), "", nil)
	if !errors.Is(err, ErrNotBegun) {
		t.Errorf("items with no restore: %v", err)
	}
	err = restore(t, &Target{Store: open(t, "sqlite"), Namespaces: []string{"elsewhere"}}, file, whole)
	if err == nil || !strings.Contains(err.Error(), `namespace "n"`) {
		t.Errorf("another namespace: %v", err)
	}
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	s := open(t, "memory")
	fillCounters(t, s)
	file := backUp(t, s)
	want := itemsIn(t, file)
	for i := range file {
		_, err := Verify(bytes.NewReader(file[:i]))
		if err == nil {
			t.Fatalf("the first %d of %d bytes pass", i, len(file))
		}
		flipped := bytes.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		// Some bits of gzip's own say nothing.
		_, err = Verify(bytes.NewReader(flipped))
		if err == nil && !maps.Equal(itemsIn(t, flipped), want) {
			t.Fatalf("damage in byte %d passes", i)
		}
	}
}

func TestABackupStopsWhenRedisRestarts(t *testing.T) {
	server := testenv.StartRedis(t)
	s := open(t, server.URL())
	source := Source{Store: s, Namespaces: []string{"n"}}
	_, cursor, err := source.Page(t.Context(), "", 4)
	must(t, err)
	server.Kill()
	server.Restart(t)
	testenv.Eventually(t, "the backup is told to start again", func() bool {
		_, _, err = source.Page(t.Context(), cursor, 4)
		return errors.Is(err, ErrStoreChanged)
	})
}
