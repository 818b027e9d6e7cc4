package backup

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/books/connect"
	"github.com/plangate/plangate/internal/testing/testbooks"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
	"github.com/plangate/plangate/store/redisstore"
	"github.com/plangate/plangate/store/sqlitestore"
)

var now = time.Date(2028, 1, 10, 12, 0, 0, 0, time.UTC)

func clock() time.Time { return now }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a store with its books, which may be nil.
type server struct {
	store interface {
		store.Store
		store.Editor
		Store
	}
	books *books.Books
}

// open takes "" for no books.
func open(t *testing.T, where, booksAddress string) (s server) {
	var err error
	switch where {
	case "memory":
		s.store = memstore.New(memstore.Options{Clock: clock})
	case "sqlite":
		s.store, err = sqlitestore.Open(filepath.Join(t.TempDir(), "a.db"), sqlitestore.Options{Clock: clock})
	default:
		s.store, err = redisstore.Open(where, redisstore.Options{Clock: clock, Timeout: testenv.Patience})
	}
	must(t, err)
	t.Cleanup(func() { _ = s.store.Close() })
	if booksAddress != "" {
		s.books, err = connect.Open(t.Context(), booksAddress, "n")
		must(t, err)
		t.Cleanup(func() { _ = s.books.Close() })
	}
	return s
}

var (
	month   = store.Limit{Count: 1, Period: store.Month, Window: store.Calendar, Beyond: store.BeyondOverage}
	wallet  = books.BalanceID{Account: "0", Meter: books.Wallet}
	deposit = books.Deposit{ID: "pay", Amount: 50, At: now, Expires: now.Add(time.Hour)}
)

// request takes a slot, and the account's count of 1.
func request(account int) store.Txn {
	return store.Txn{Ticket: 1, Charges: []store.Charge{{
		Record: store.KeyOf(fmt.Sprintf("n:{a:%d}", account)), Cost: 1, Need: 1,
		Terms: &store.Terms{Limits: []store.Limit{month}, Concurrent: 1}, Lease: store.ShortLease,
	}}}
}

// fillStore gives 30 accounts a record, and bans an address. Another namespace gets a ban too.
func (s server) fillStore(t *testing.T) {
	for account := range 30 {
		_, err := s.store.Decide(t.Context(), request(account))
		must(t, err)
	}
	for _, name := range []string{"n:{ip:192.0.2.1}", "other:{ip:192.0.2.2}"} {
		must(t, s.store.Amend(t.Context(), store.KeyOf(name), store.Amendment{BanFor: time.Hour}))
	}
}

// addCall writes a call that a parent pays for too.
func (s server) addCall(t *testing.T, id string) {
	line := books.Line{Account: "0", Meter: books.Meter{Rule: "chat", Money: true}, Amount: 3, Record: "n:{a:0}:chat"}
	line.Counters = []books.Counter{books.NewCounter(month, now, 0)}
	ofParent := books.Line{Account: "parent", Meter: line.Meter, Amount: 3}
	call := &books.Call{ID: id, Account: "0", Path: `/a"é`, Basis: books.Reported}
	entry := books.Entry{At: now.UnixMilli(), HistoryDays: 9, Call: call, Lines: []books.Line{line, ofParent}}
	_, err := s.books.Write(t.Context(), books.Batch{Replica: id, Number: 1, Entries: []books.Entry{entry}, Now: now, Until: now})
	must(t, err)
}

// fill gives each table of a backup a row.
func (s server) fill(t *testing.T) {
	s.fillStore(t)
	_, err := s.books.Deposit(t.Context(), wallet, deposit)
	must(t, err)
	for i := range 12 {
		s.addCall(t, fmt.Sprint("call-", i))
	}
	keys := []books.Key{{ID: "live", Account: "0"}, {ID: "revoked", Account: "0", Revoked: sql.NullInt64{Int64: 7, Valid: true}}}
	must(t, s.books.Save(t.Context(), books.Rows{Keys: keys}))
	must(t, s.books.AddTokens(t.Context(), []books.Token{{Name: "desk", SHA256: "00", Created: now}}))
	must(t, s.books.AddAudit(t.Context(), []books.AuditEntry{{ID: "1", At: now}}))
	must(t, s.books.AddBan(t.Context(), books.Ban{Record: "n:{ip:192.0.2.1}", Until: now.Add(time.Hour)}))
}

func (s server) source() *Source {
	return &Source{Store: s.store, Namespaces: []string{"n"}, Books: s.books, CatchUp: func(context.Context) {}}
}

// backUp uses small pages, so that each list has several. It calls between after each page of rows.
func (s server) backUp(t *testing.T, between ...func()) []byte {
	var file bytes.Buffer
	writer, err := NewWriter(&file, now)
	must(t, err)
	source := s.source()
	for cursor, more := "", true; more; more = cursor != "" {
		var items []Item
		items, cursor, err = source.Page(t.Context(), cursor, 4)
		must(t, err)
		must(t, writer.Write(items))
		if len(between) > 0 && writer.Counts[Row] > 0 {
			between[0]()
		}
	}
	must(t, writer.Close())
	return file.Bytes()
}

func (s server) target(namespace string) *Target {
	return &Target{Store: s.store, Namespaces: []string{namespace}, Books: s.books, Policy: func() *plans.Policy { return nil }}
}

// restore is cut off after some items, unless the file has fewer.
func restore(t *testing.T, target *Target, file []byte, cutAfter int) error {
	contents, err := Verify(bytes.NewReader(file))
	must(t, err)
	_, err = target.Begin(t.Context(), contents)
	if err != nil {
		return err
	}
	_, err = Read(bytes.NewReader(file), func(item Item) error {
		cutAfter--
		if cutAfter < 0 {
			return errCutOff
		}
		warnings, err := target.Load(t.Context(), contents.ID, []Item{item})
		if len(warnings) > 0 {
			t.Error(warnings)
		}
		return err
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
		items[fmt.Sprintf("%s %s %q", item.Kind, item.Name, item.Data)] = true
		return nil
	})
	must(t, err)
	return items
}

func TestEverythingSurvivesAMoveThroughEachStoreAndBooks(t *testing.T) {
	first := open(t, "sqlite", testbooks.SQLite(t))
	first.fill(t)
	file := first.backUp(t)
	want := itemsIn(t, file)
	for _, s := range []server{
		open(t, testenv.StartRedis(t).URL(), testenv.StartPostgres(t).URL),
		open(t, testenv.StartCluster(t).URL(), testbooks.SQLite(t)),
		open(t, "sqlite", testbooks.SQLite(t)),
	} {
		must(t, restore(t, s.target("n"), file, whole))
		file = s.backUp(t)
		if got := itemsIn(t, file); !maps.Equal(got, want) {
			t.Fatalf("it has\n%v\nwant\n%v", got, want)
		}
		banned, err := s.store.Banned(t.Context(), "n:{", "", 9)
		must(t, err)
		isNew, err := s.books.Deposit(t.Context(), wallet, deposit)
		must(t, err)
		// Replicas are told of both keys.
		latest, err := s.books.LatestChange(t.Context())
		must(t, err)
		changed, err := s.books.ChangedKeys(t.Context(), 0, latest, 9)
		must(t, err)
		// The slot that was held is free, and the count is still used.
		outcome, err := s.store.Decide(t.Context(), request(0))
		must(t, err)
		got := fmt.Sprint(banned, isNew, len(changed), outcome.Verdict, outcome.Standings[0].Limits[0].Used)
		if got != "[n:{ip:192.0.2.1}] false 2 1 2" {
			t.Error(got)
		}
	}
}

func TestABackupHasEveryTableButThoseOfTheRunningReplicas(t *testing.T) {
	address := testbooks.SQLite(t)
	s := open(t, "memory", address)
	s.fill(t)
	contents, err := Verify(bytes.NewReader(s.backUp(t)))
	must(t, err)
	got := slices.Concat(contents.Tables, []string{"books_versions", "origins", "imported_key_places", "replicas", "webhooks"})
	slices.Sort(got)

	db, err := sql.Open("sqlite", strings.TrimPrefix(address, "sqlite:"))
	must(t, err)
	defer db.Close()
	var want string
	must(t, db.QueryRow(`SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`).Scan(&want))
	if strings.Join(got, " ") != want {
		t.Errorf("a backup accounts for %q; the books have %q", got, want)
	}
}

func TestTheBooksAreOfOneMomentAndTheirCursorGoesOn(t *testing.T) {
	testbooks.OnBoth(t, func(t *testing.T, address string) {
		s := open(t, "memory", address)
		s.fill(t)
		want := itemsIn(t, s.backUp(t))
		calls := 12
		file := s.backUp(t, func() {
			s.addCall(t, fmt.Sprint("call-", calls))
			calls++
		})
		if got := itemsIn(t, file); !maps.Equal(got, want) {
			t.Errorf("it has\n%v\nwant\n%v", got, want)
		}

		// The numbers outlast the calls.
		must(t, s.books.Sweep(t.Context(), now.Add(99*store.Day)))
		restored := open(t, "memory", testbooks.SQLite(t))
		must(t, restore(t, restored.target("n"), s.backUp(t), whole))
		restored.addCall(t, "next")
		number := fmt.Sprintf(`\"number\":%d,\"overage`, calls+1)
		if got := fmt.Sprint(itemsIn(t, restored.backUp(t))); !strings.Contains(got, number) {
			t.Errorf("no call has %s: %s", number, got)
		}
	})
}

func TestASnapshotIsReadOnlyOnItsReplica(t *testing.T) {
	s := open(t, "memory", testbooks.SQLite(t))
	s.fill(t)
	source := s.source()
	_, cursor, err := source.Page(t.Context(), `{"part":1}`, 4)
	must(t, err)
	_, _, elsewhere := s.source().Page(t.Context(), cursor, 4)
	_, _, err = source.Page(t.Context(), `{"part":1}`, whole)
	must(t, err)
	_, _, overtaken := source.Page(t.Context(), cursor, 4)
	if !errors.Is(elsewhere, ErrSnapshotLost) || !errors.Is(overtaken, ErrSnapshotLost) {
		t.Errorf("on another replica: %v; after another backup: %v", elsewhere, overtaken)
	}
}

func TestKeysNeedBooksThatLast(t *testing.T) {
	s := open(t, "memory", testbooks.SQLite(t))
	s.fill(t)
	for address, want := range map[string]error{"": books.ErrNone, "memory": books.ErrNotLasting} {
		err := restore(t, open(t, "memory", address).target("n"), s.backUp(t), whole)
		if !errors.Is(err, want) {
			t.Errorf("into %q: %v", address, err)
		}
	}
}

func TestCountersThatNoBooksHadGoIntoTheBooks(t *testing.T) {
	for _, address := range []string{"", "memory"} {
		from, s := open(t, "memory", address), open(t, "memory", testbooks.SQLite(t))
		from.fillStore(t)
		must(t, restore(t, s.target("n"), from.backUp(t), whole))
		counted, err := s.books.CountedRecords(t.Context(), "", whole)
		must(t, err)
		bans, err := s.books.BansInForce(t.Context(), "", whole)
		if err != nil || len(counted) != 30 || len(bans) != 1 {
			t.Errorf("from %q: %d counts and %v: %v", address, len(counted), bans, err)
		}
	}
}

func TestABackupOfVersion2IsCopiedIntoTheBooksOnce(t *testing.T) {
	file, err := os.ReadFile(filepath.Join(testenv.Root(t), "e2e/testdata/stored/v2/redis.backup"))
	must(t, err)
	contents, err := Verify(bytes.NewReader(file))
	must(t, err)
	s := server{store: memstore.New(memstore.Options{Clock: func() time.Time { return contents.Began }})}
	s.books, err = connect.Open(t.Context(), testbooks.SQLite(t), "fixture")
	must(t, err)
	defer s.books.Close()
	err = restore(t, s.target("fixture"), file, int(contents.Counts.Total())-1)
	if !errors.Is(err, errCutOff) {
		t.Fatal(err)
	}
	must(t, restore(t, s.target("fixture"), file, whole))

	balances, err := s.books.Balances(t.Context(), []string{"globex"}, contents.Began)
	must(t, err)
	used, err := s.books.RecentUsage(t.Context(), "initech", books.Meter{}, contents.Began)
	must(t, err)
	counts, err := s.books.Counts(t.Context(), []string{"fixture:{a:initech}"}, contents.Began)
	must(t, err)
	month := counts["fixture:{a:initech}"][0]
	got := fmt.Sprint(len(balances), balances[0].Meter == books.Wallet, balances[0].Left(), used, month.Slots[0].Amount, month.Overage, month.Limit.Renews.Day)
	if got != "1 true 18494000 5 5 3 15" {
		t.Error(got)
	}
}

func TestOnlyARestoreThatWasCutOffMayMeetData(t *testing.T) {
	source, other, s := open(t, "sqlite", testbooks.SQLite(t)), open(t, "memory", ""), open(t, "sqlite", testbooks.SQLite(t))
	source.fill(t)
	other.fillStore(t)
	file := source.backUp(t)
	for i, step := range []struct {
		file     []byte
		cutAfter int
		want     error
	}{{file, 40, errCutOff}, {other.backUp(t), whole, ErrNotEmpty}, {file, whole, nil}, {file, whole, ErrNotEmpty}} {
		err := restore(t, s.target("n"), step.file, step.cutAfter)
		if !errors.Is(err, step.want) {
			t.Fatalf("step %d: %v, want %v", i, err, step.want)
		}
	}
	if !maps.Equal(itemsIn(t, s.backUp(t)), itemsIn(t, file)) {
		t.Error("the server differs from the backup")
	}
	s.store = open(t, "memory", "").store
	err := restore(t, s.target("n"), file, whole)
	if !errors.Is(err, ErrNotEmpty) {
		t.Errorf("an empty store with books in use: %v", err)
	}
	_, err = s.target("n").Load(t.Context(), "", nil)
	if !errors.Is(err, ErrNotBegun) {
		t.Errorf("items with no restore: %v", err)
	}
	err = restore(t, open(t, "sqlite", "").target("elsewhere"), file, whole)
	if err == nil || !strings.Contains(err.Error(), `namespace "n"`) {
		t.Errorf("another namespace: %v", err)
	}
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	s := open(t, "memory", "")
	s.fillStore(t)
	file := s.backUp(t)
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
	redis := testenv.StartRedis(t)
	s := open(t, redis.URL(), "")
	source := s.source()
	s.fillStore(t)
	_, cursor, err := source.Page(t.Context(), "", 4)
	must(t, err)
	redis.Kill()
	redis.Restart(t)
	testenv.Eventually(t, "the backup is told to start again", func() bool {
		_, _, err = source.Page(t.Context(), cursor, 4)
		return errors.Is(err, store.ErrCursorLost)
	})
}
