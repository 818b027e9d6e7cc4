package keys

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/internal/testing/testbooks"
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

// fleet makes replicas that share a Redis and, unless the address is "", books. It
// counts their calls, and can run something after one to a note or the source.
type fleet struct {
	store.Board
	t       *testing.T
	redis   *testenv.Redis
	address string
	policy  *plans.Policy
	source  Source

	// reads counts the statements that requests have sent to the books.
	reads, noteCalls atomic.Int64
	afterCall        atomic.Pointer[func()]
	// beforeStatement may fail a statement, or hold it up.
	beforeStatement atomic.Pointer[func(context.Context) error]
}

func newFleet(t *testing.T, address, policy string) *fleet {
	f := &fleet{t: t, redis: testenv.StartRedis(t), address: address, policy: parsePolicy(testPlans + policy)}
	board := must(redisstore.Open(f.redis.URL(), redisstore.Options{Timeout: testenv.Patience}))
	t.Cleanup(func() { _ = board.Close() })
	f.Board = board
	if address != "" {
		testbooks.Open(t, address)
	}
	return f
}

// onBoth runs a test with a fleet on each database.
func onBoth(t *testing.T, policy string, test func(*testing.T, *fleet)) {
	testbooks.OnBoth(t, func(t *testing.T, address string) { test(t, newFleet(t, address, policy)) })
}

func (f *fleet) called(count *atomic.Int64) {
	count.Add(1)
	if after := f.afterCall.Load(); after != nil {
		(*after)()
	}
}

func (f *fleet) Note(ctx context.Context, namespace, name string) (string, error) {
	defer f.called(&f.noteCalls)
	return f.Board.Note(ctx, namespace, name)
}

func (f *fleet) SetNote(ctx context.Context, namespace, name, value string, keep time.Duration) error {
	defer f.called(&f.noteCalls)
	return f.Board.SetNote(ctx, namespace, name, value, keep)
}

// ofRequest marks the context of a request.
type ofRequest struct{}

var requestContext = context.WithValue(context.Background(), ofRequest{}, true)

// tapper connects to the fleet's database.
type tapper struct {
	fleet *fleet
	open  func(context.Context) (driver.Conn, error)
}

func (c tapper) Driver() driver.Driver { return nil }

func (c tapper) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.open(ctx)
	return tap{Conn: conn, fleet: c.fleet}, err
}

// tap is a connection that shows the fleet each statement.
type tap struct {
	driver.Conn
	fleet *fleet
}

func (c tap) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if ctx.Value(ofRequest{}) != nil {
		c.fleet.reads.Add(1)
	}
	if before := c.fleet.beforeStatement.Load(); before != nil {
		err := (*before)(ctx)
		if err != nil {
			return nil, err
		}
	}
	return c.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, query)
}

// CheckNamedValue lets PostgreSQL's driver take a list.
func (c tap) CheckNamedValue(value *driver.NamedValue) error {
	checker, ok := c.Conn.(driver.NamedValueChecker)
	if !ok {
		return driver.ErrSkip
	}
	return checker.CheckNamedValue(value)
}

// ResetSession lets PostgreSQL's driver drop a broken connection.
func (c tap) ResetSession(ctx context.Context) error {
	return c.Conn.(driver.SessionResetter).ResetSession(ctx)
}

func (f *fleet) connect() books.Database {
	kind := books.SQLite
	path, isFile := strings.CutPrefix(f.address, "sqlite:")
	connector := tapper{fleet: f, open: func(context.Context) (driver.Conn, error) {
		return new(sqlite.Driver).Open("file:" + path + "?_txlock=immediate&_pragma=busy_timeout(20000)")
	}}
	if !isFile {
		kind = books.PostgreSQL
		connector.open = stdlib.GetConnector(*must(pgx.ParseConfig(f.address))).Connect
	}
	db := sql.OpenDB(connector)
	f.t.Cleanup(func() { _ = db.Close() })
	return books.Database{Kind: kind, Main: db, Batches: db}
}

// replica is a directory that polls when the test says so.
type replica struct {
	*Directory
	resolver *Resolver
	fleet    *fleet
}

// launch returns a replica that has read nothing yet.
func (f *fleet) launch() replica {
	options := Options{Board: f, Source: f.source}
	if f.address != "" {
		options.Books = books.New(f.connect(), testbooks.Namespace)
	}
	resolver := NewResolver(options)
	f.t.Cleanup(func() { _ = resolver.Close() })
	return replica{Directory: resolver.For(f.policy), resolver: resolver, fleet: f}
}

func (f *fleet) start() replica {
	r := f.launch()
	r.catchUp()
	return r
}

// catchUp does what Watch does, until the replica knows all that there is.
func (r replica) catchUp() {
	t := r.fleet.t
	t.Helper()
	noError(t, r.forgotten.polls.poll(t.Context()))
	for isDone := false; !isDone; isDone = r.managed.lacksKey(idOf("no key")) {
		noError(t, r.managed.polls.poll(t.Context()))
	}
}

// watch makes the replica poll by itself.
func (r replica) watch() replica {
	go r.resolver.Watch(r.fleet.t.Context(), func(error) {})
	return r
}

func (r replica) create(plan, account Text) (key, id string) {
	key, record, err := r.Manager().Create(r.fleet.t.Context(), "", Answer{Plan: plan, Account: account})
	noError(r.fleet.t, err)
	return key, record.ID
}

// outcome is a key's plan, "unknown", or the error of finding it.
func outcome(d *Directory, key string) string {
	grant, err := d.Find(requestContext, key, nil)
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
