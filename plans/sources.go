package plans

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// Lookup says where to ask about keys that the policy does not list, and how
// long the answers are kept.
type Lookup struct {
	// Source is zero where a program gives its own.
	Source LookupSource
	// Cache is how long an answer is used without asking again, and UnknownCache
	// the same for a key that is unknown or expired.
	Cache, UnknownCache time.Duration
	// Stale is how much longer a known key keeps its answer while the source fails.
	Stale time.Duration
	// Budget bounds the unknown keys that one address may have looked up.
	Budget *store.Terms
}

// LookupSource has either a URL or a DSN. Its text may hold secrets.
type LookupSource struct {
	URL string
	// Headers are NAME:VALUE lines.
	Headers    string
	DSN, Query string
}

// JWT says which tokens Envoy verifies, and which claims name the caller.
type JWT struct {
	Issuer    string
	Audiences []string
	// JWKS is an https URL, or the absolute path of a file.
	JWKS string
	// Account and Plan are the facts of those claims.
	Account, Plan Fact
}

// FactJWTFailure is why Envoy did not accept a token.
const FactJWTFailure Fact = "jwt.failure"

func readLookup(v yamlread.Value) Lookup {
	f := v.SecretFields("http", "sql", "cache", "unknown_cache", "stale", "budget")
	lookup := Lookup{Cache: readDuration(f.Get("cache"), time.Hour), Stale: readDuration(f.Get("stale"), store.Day)}
	lookup.UnknownCache = readDuration(f.Get("unknown_cache"), min(time.Minute, lookup.Cache))
	budget := readLimits(f.Get("budget"), false)
	if len(budget) == 0 {
		budget = []writtenLimit{{Limit: store.Limit{Count: 20, Period: time.Minute}}}
	}
	lookup.Budget = &store.Terms{Limits: finishLimits("unknown-keys", budget), Lease: time.Minute}
	switch http, sql := f.Get("http"), f.Get("sql"); {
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

// readHTTPSource and readSQLSource repeat no value in a message.
func readHTTPSource(v yamlread.Value) (source LookupSource) {
	f := v.SecretFields("url", "headers")
	require(v, f, "an HTTP lookup", "url")
	var ok bool
	if source.URL, ok = f.Get("url").Text(); ok && !isURL(source.URL, "http", "https") {
		f.Get("url").Errorf("the lookup's url must be a valid one that starts with http:// or https://")
	}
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

func isURL(text string, schemes ...string) bool {
	parsed, err := url.Parse(text)
	return err == nil && parsed.Hostname() != "" && slices.Contains(schemes, parsed.Scheme)
}

func readSQLSource(v yamlread.Value) (source LookupSource) {
	f := v.SecretFields("dsn", "query")
	require(v, f, "an SQL lookup", "dsn", "query")
	var ok bool
	if source.DSN, ok = f.Get("dsn").Text(); ok && !isURL(source.DSN, "postgres", "postgresql", "mysql") && !strings.HasPrefix(source.DSN, "sqlite:") {
		f.Get("dsn").Errorf("a dsn is postgres://USER:PASSWORD@HOST/DB, mysql://USER:PASSWORD@HOST/DB or sqlite:PATH; percent-encode the password")
	}
	source.Query, ok = f.Get("query").Text()
	if query := strings.ToLower(source.Query); ok && !strings.Contains(query, ":key") && !strings.Contains(query, ":sha256") {
		f.Get("query").Errorf("the query must use :key or :sha256")
	}
	return source
}

// readJWT takes a JWKS file's path from the folder of the policy.
func readJWT(v yamlread.Value, policyFile string) *JWT {
	if !v.Present() {
		return nil
	}
	f := v.Fields("issuer", "audiences", "jwks", "account", "plan")
	require(v, f, "jwt", "issuer", "audiences", "jwks", "plan")
	claim := func(name, fallback string) Fact {
		text, ok := f.Get(name).Text()
		if ok && !claimPattern.MatchString(text) {
			f.Get(name).Check(errClaimName)
		}
		return Claim.Fact(cmp.Or(text, fallback))
	}
	jwt := &JWT{Account: claim("account", "sub"), Plan: claim("plan", ""), Audiences: readEach(f.Get("audiences"), asItIs)}
	jwt.Issuer, _ = f.Get("issuer").Text()
	jwt.JWKS, _ = f.Get("jwks").Text()
	switch {
	case isURL(jwt.JWKS, "https"), filepath.IsAbs(jwt.JWKS):
	case strings.Contains(jwt.JWKS, "://"):
		f.Get("jwks").Errorf("jwks is a file or an https:// URL; over plain HTTP, anyone on the way could supply signing keys")
	default:
		folder, err := filepath.Abs(filepath.Dir(policyFile))
		f.Get("jwks").Check(err)
		jwt.JWKS = filepath.Join(folder, jwt.JWKS)
	}
	return jwt
}

func asItIs(text string) (string, error) { return text, nil }
