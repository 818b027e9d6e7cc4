package sqlsource

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/internal/timetext"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// No answer may depend on the zone of the machine.
func TestMain(m *testing.M) {
	time.Local = time.FixedZone("far east", 14*3600)
	m.Run()
}

const policyText = `
plans: {pro: {limits: {rate: 100/month, window: calendar}}}
rules: [{name: search, limits: 1/min}]
`

const byKey = "SELECT plan, account, limits, rules, renews, expires FROM customers WHERE api_key = :key"

type rig struct {
	*testing.T
	*testenv.Database
	policy *plans.Policy
}

func (r rig) ask(dsn, query, key string) (*keys.Answer, error) {
	source, closer, err := Open(dsn, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = closer() }()
	ctx, cancel := context.WithTimeout(r.Context(), testenv.Patience)
	defer cancel()
	return source(ctx, key)
}

// grant is what the policy makes of a row, with the row's expiry.
type grant struct {
	keys.Grant
	Expires time.Time
}

func (r rig) answer(query, key string) *keys.Answer {
	r.Helper()
	answer, err := r.ask(r.URL, query, key)
	if err != nil || answer == nil {
		r.Fatalf("%s with %q: %v, %v", query, key, answer, err)
	}
	return answer
}

func (r rig) grant(query, key string) grant {
	r.Helper()
	answer := r.answer(query, key)
	resolver := keys.NewResolver(keys.Options{Source: func(context.Context, string) (*keys.Answer, error) { return answer, nil }})
	found, err := resolver.For(r.policy).Find(r.Context(), "any", nil)
	if err != nil {
		r.Fatalf("%s with %q: %+v: %v", query, key, answer, err)
	}
	expires, _ := timetext.ParseTime(string(answer.Expires)) // Find has read it, unless it is empty.
	return grant{Grant: *found, Expires: expires}
}

func (r rig) unknown(query, key string) {
	r.Helper()
	answer, err := r.ask(r.URL, query, key)
	if answer != nil || err != nil {
		r.Errorf("%s with %q: %v, %v; want unknown", query, key, answer, err)
	}
}

func (r rig) fails(dsn, query, cause string) {
	r.Helper()
	answer, err := r.ask(dsn, query, "full")
	if answer != nil || err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
		r.Errorf("%s: %v, %v; want an error with %q and no password", query, answer, err, cause)
	}
}

func equal[T comparable](r rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s = %v, want %v", what, got, want)
	}
}

// check runs what holds on every database. Noon is how the database is told of
// noon UTC on 31 January 2037.
func check(t *testing.T, db *testenv.Database, jsonType, timeType, noon string) rig {
	policy, err := plans.Parse("policy", []byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	r := rig{t, db, policy}
	db.Exec(t, fmt.Sprintf(`CREATE TABLE customers (api_key VARCHAR(80), digest CHAR(64), plan TEXT, account BIGINT,
		limits %[1]s, rules %[1]s, renews DATE, expires %[2]s NULL)`, jsonType, timeType))
	db.Exec(t, fmt.Sprintf(`INSERT INTO customers VALUES
		('full', '%x', 'Pro', 9007199254740993, NULL, '{"search": "5/min"}', '2028-03-31', '%s'),
		('own', NULL, 'pro', 7, '["50/s", "1000/day"]', '{}', NULL, NULL),
		('bare', NULL, 'pro', NULL, NULL, NULL, NULL, NULL),
		('nulls', NULL, 'pro', NULL, 'null', 'null', NULL, NULL),
		('it''s "quoted"', NULL, 'pro', 8, NULL, NULL, NULL, NULL)`, sha256.Sum256([]byte("full")), noon))

	full := r.grant(byKey, "full")
	equal(r, "plan", full.Plan.Name, "pro")
	equal(r, "account", full.Account, "9007199254740993")
	equal(r, "search", full.Plan.TermsOf(policy.Rule("search")).Limits[0].Count, 5)
	equal(r, "renews", full.Plan.Terms.Limits[0].Renews, store.Anniversary{Month: time.March, Day: 31})
	equal(r, "expires", full.Expires.UTC(), time.Date(2037, 1, 31, 12, 0, 0, 0, time.UTC))
	equal(r, "renews, of a timestamp", r.grant("SELECT plan, expires AS renews FROM customers WHERE api_key = :key", "full").Plan.Terms.Limits[0].Renews,
		store.Anniversary{Month: time.January, Day: 31})
	own := r.grant(byKey, "own").Plan.Terms.Limits
	equal(r, "the month of the plan, and own limits", fmt.Sprint(len(own), own[0].Count, own[1].Count, own[2].Count), "3 100 50 1000")
	for _, key := range []string{"bare", "nulls"} {
		equal(r, key, *r.answer(byKey, key), keys.Answer{Plan: "pro"})
	}
	narrow := r.grant(`SELECT 'pro' AS plan, '3/min' AS cap, '{"models": ["small"]}' AS allow WHERE :key = 'k'`, "k").Plan
	equal(r, "cap and allow", fmt.Sprint(narrow.KeyCap.Cost.Limits[0].Count, narrow.KeyAllow.Models), "3 [small]")
	const jsonNulls = "SELECT plan, limits AS cap, rules AS allow FROM customers WHERE api_key = :key"
	equal(r, "no cap and no allow", *r.answer(jsonNulls, "nulls"), keys.Answer{Plan: "pro"})
	equal(r, "Unix seconds", r.grant("SELECT 'pro' AS plan, 5000000000 AS EXPIRES WHERE :key = 'k'", "k").Expires.Unix(), 5000000000)
	equal(r, "a float", r.grant("SELECT 'pro' AS plan, 1e6 AS account WHERE :key = 'k'", "k").Account, "1000000")

	for columns, ended := range map[string]bool{
		"1 = 1 AS revoked": true, "1 = 0 AS Active": true, "expires AS revoked_at": true,
		"1 = 0 AS revoked, 1 = 1 AS active": false, "NULL AS revoked, NULL AS active": false,
	} {
		equal(r, columns, r.answer("SELECT plan, "+columns+" FROM customers WHERE api_key = :key", "full").Ended, ended)
	}

	equal(r, "a key with quotes", r.grant(byKey, `it's "quoted"`).Account, "8")
	for _, key := range []string{"none", "FULL", "full ", "f%", "' OR ''='", `\' OR 1=1 -- `, "full\x00", "\xff", "fúll", "😀"} {
		r.unknown(byKey, key)
	}
	const byDigest = "SELECT plan, account FROM customers WHERE digest = :sha256"
	equal(r, "by digest", r.grant(byDigest, "full").Account, full.Account)
	r.unknown(byDigest, "own")
	equal(r, "by both", r.grant("SELECT plan, ':key' AS account /* :key */ FROM customers -- it's :sha256\n"+
		"WHERE digest = :SHA256 AND api_key = :key AND :key <> ''", "full").Account, ":key")

	r.fails(db.URL, "SELECT plan FROM customers WHERE api_key <> :key", "more than one row")
	r.fails(db.URL, "SELECT plan, digest FROM customers WHERE api_key = :key", `column "digest"`)
	r.fails(db.URL, "SELECT plan AS tier FROM customers WHERE api_key = :key AND 1 = 0", `column "tier"`)
	r.fails(db.URL, "SELECT plan, digest AS plan FROM customers WHERE api_key = :key", "at most once")
	r.fails(db.URL, "SELECT tier FROM customers WHERE api_key = :key", "tier")
	r.fails(db.URL, "SELECT plan FROM customers WHERE api_key = ':key'", "no quotes")
	return r
}

// checkServer ends the server.
func (r rig) checkServer(denied string) {
	r.fails(strings.Replace(r.URL, "hunter2", "hunter3", 1), byKey, denied)
	r.fails(strings.Replace(r.URL, url.QueryEscape(testenv.SQLPassword), "hunter2%zz", 1), byKey, "percent-encode")
	r.Shutdown()
	r.fails(r.URL, byKey, "refused")
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	r := check(t, &testenv.StartPostgres(t).Database, "jsonb", "timestamptz", "2037-01-31 14:00:00+02")
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	grant := r.grant(`SELECT 'pro' AS plan, :key::uuid AS account, 'infinity'::timestamptz AS expires, to_json(ARRAY['9/month']) AS limits`, id)
	equal(r, "native types", fmt.Sprintln(grant.Account, grant.Expires.IsZero(), grant.Plan.Terms.Limits[0].Count), id+" true 9\n")
	grant = r.grant(`SELECT 'pro' AS plan, 42::numeric AS account, '2037-01-31 12:00:00.5'::timestamp AS expires WHERE :key = 'k'`, "k")
	equal(r, "native types", fmt.Sprintln(grant.Account, grant.Expires.UTC()), "42 2037-01-31 12:00:00.5 +0000 UTC\n")
	r.checkServer("password authentication failed")
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	r := check(t, testenv.StartMariaDB(t), "JSON", "TIMESTAMP(6)", "2037-01-31 21:00:00")
	r.Exec(t, "UPDATE customers SET renews = '0000-00-00', expires = '0000-00-00 00:00:00' WHERE api_key = 'bare'")
	equal(r, "zero dates", r.grant(byKey, "bare").Expires, time.Time{})
	r.URL += "?parseTime=true&loc=Etc/UTC"
	equal(r, "with options", r.grant(byKey, "full").Expires.UTC().Hour(), 12)
	r.checkServer("Access denied")
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "our #1 shop.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	r := check(t, &testenv.Database{URL: "sqlite:" + path, DB: db}, "JSON", "DATETIME", "2037-01-31 12:00:00")
	r.fails(r.URL, "DELETE FROM customers WHERE api_key = :key RETURNING plan", "readonly")
	r.fails(r.URL+".missing", byKey, "unable to open")
	_, err = os.Stat(path + ".missing")
	if err == nil {
		t.Error("a lookup made a database")
	}
	r.fails("oracle:hunter2", byKey, "sqlite:PATH")
}
