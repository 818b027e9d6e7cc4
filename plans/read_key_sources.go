package plans

import (
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

func readLookup(v yamlread.Value) parsed.Lookup {
	f := v.SecretFields("http", "sql", "cache", "unknown_cache", "stale", "budget")
	cache := readDuration(f.Get("cache"), time.Hour)
	lookup := parsed.Lookup{
		Cache:        cache,
		UnknownCache: readDuration(f.Get("unknown_cache"), min(time.Minute, cache)),
		Stale:        readDuration(f.Get("stale"), store.Day),
		Budget:       readBudget(f.Get("budget")),
	}
	http := f.Get("http")
	sql := f.Get("sql")
	switch {
	case http.Present() && sql.Present():
		v.Errorf("a lookup has http or sql, not both")
	case http.Present():
		lookup.Source = readHTTPSource(http)
	case sql.Present():
		lookup.Source = readSQLSource(sql)
	case v.Present() && !f.Misspelt && len(v.Pairs()) == 0:
		v.Errorf("a lookup needs http or sql")
	}
	return lookup
}

func readBudget(v yamlread.Value) *store.Terms {
	reader := limitReader{owner: "unknown-keys", shared: true}
	written := reader.readList(v)
	if len(written) == 0 {
		written = []writtenLimit{{rate: rate{Limit: store.Limit{Count: 20, Period: time.Minute}}}}
	}
	limits, _ := reader.finish(written)
	return &store.Terms{Limits: limits, Lease: time.Minute}
}

// readHTTPSource repeats no value in a message.
func readHTTPSource(v yamlread.Value) parsed.LookupSource {
	f := v.SecretFields("url", "headers")
	require(v, f, "an HTTP lookup", "url")
	url, ok := f.Get("url").Text()
	if ok && !isURL(url, "http", "https") {
		f.Get("url").Errorf("the lookup's url must be a valid one that starts with http:// or https://")
	}
	source := parsed.LookupSource{URL: url}
	for _, pair := range f.Get("headers").Pairs() {
		name, _ := pair.Name.Text()
		value, _ := pair.Value.Text()
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			pair.Name.Errorf("this is not a valid header")
		}
		source.Headers += name + ":" + value + "\n"
	}
	return source
}

// readSQLSource repeats no value in a message.
func readSQLSource(v yamlread.Value) parsed.LookupSource {
	f := v.SecretFields("dsn", "query")
	require(v, f, "an SQL lookup", "dsn", "query")
	dsn, ok := f.Get("dsn").Text()
	if ok && !isURL(dsn, "postgres", "postgresql", "mysql") && !strings.HasPrefix(dsn, "sqlite:") {
		f.Get("dsn").Errorf("a dsn is postgres://USER:PASSWORD@HOST/DB, mysql://USER:PASSWORD@HOST/DB or sqlite:PATH; " +
			"percent-encode the password")
	}
	query, ok := f.Get("query").Text()
	lower := strings.ToLower(query)
	if ok && !strings.Contains(lower, ":key") && !strings.Contains(lower, ":sha256") {
		f.Get("query").Errorf("the query must use :key or :sha256")
	}
	return parsed.LookupSource{DSN: dsn, Query: query}
}

func readJWT(v yamlread.Value, policyFile string) *parsed.JWT {
	if !v.Present() {
		return nil
	}
	f := v.Fields("issuer", "audiences", "jwks", "account", "plan")
	require(v, f, "jwt", "issuer", "audiences", "jwks", "plan")
	jwt := &parsed.JWT{
		Audiences: readEach(f.Get("audiences"), asItIs),
		JWKS:      readJWKS(f.Get("jwks"), policyFile),
		Account:   parsed.Claim.Fact("sub"),
	}
	jwt.Issuer, _ = f.Get("issuer").Text()
	jwt.Plan, _ = read(f.Get("plan"), parseClaim)
	if f.Get("account").Present() {
		jwt.Account, _ = read(f.Get("account"), parseClaim)
	}
	return jwt
}

// readJWKS takes a relative path from the folder of the policy.
func readJWKS(v yamlread.Value, policyFile string) string {
	place, _ := v.Text()
	if isURL(place, "https") || filepath.IsAbs(place) {
		return place
	}
	if strings.Contains(place, "://") {
		v.Errorf("jwks is a file or an https:// URL; over plain HTTP, anyone on the way could supply signing keys")
		return place
	}
	folder, err := filepath.Abs(filepath.Dir(policyFile))
	v.Check(err)
	return filepath.Join(folder, place)
}
