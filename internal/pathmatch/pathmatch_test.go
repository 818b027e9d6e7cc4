package pathmatch

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

// find matches one pattern against "METHOD TARGET", or against a TARGET alone as a GET.
func find(t testing.TB, text, request string) (hits []Hit, exact bool) {
	t.Helper()
	pattern, err := Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	method := "GET"
	target, isPost := strings.CutPrefix(request, "POST ")
	if isPost {
		method = "POST"
	}
	p, err := Parse(method, target)
	if err != nil {
		t.Fatal(err)
	}
	var index Index
	index.Add(pattern, 0)
	return index.Find(nil, p), p.Plain && pattern.MatchesAsSent(p)
}

// spellings has, for each pattern, the requests that match it as sent, that match
// it only on some servers, and that do not match it.
var spellings = map[string]struct{ exact, loose, none []string }{
	"/login": {
		exact: []string{"/login", "/login?a=/../b"},
		loose: []string{
			"//login", "/LOGIN/", "/%6cogin", "/%256cogin", "/login;x", "/a/../login", "/./login", "/a/%2e%2e/login",
			"/a/..;/login", `/a\..\login`, "/a%2f..%2flogin", "/a//../login", "//../login", "/;a%2fb/login", "/login#x",
			"/%zz/../login", "/../login",

			"/login.json", "/login.JSON/", "/login%2exml", "/login.", "/login...", "/login.json.", "/login.a.b",
			"/login%20", "/login%09", "/login%0a", "/login%a0", "/login%c2%a0", "/login%85", "/%20login", "/login/%20",
			"/login/.json", "/login%00.png", "/login%3fx", "/login%23", "/login.json;x", "POST /login.js",
		},
		none: []string{"/", "/logins", "/login/x", "/a/login", "", "/login-x.json", "/login.json/x", "/log%20in"},
	},
	"/app": {none: []string{"/app.js", "/app.min.js", "/app.js.map", "/app.CSS", "/app.png", "/app.js%20"}},
	"/files/**": {
		exact: []string{"/files", "/files/", "/files/a/b%20c.txt", "/files/100%25", "/files/.well-known"},
		loose: []string{
			"/files/../admin", "/files/a%2fb", "/files/..%20/x", "/files/%252e%252e/x", "/files/%25252e", "/files/a%00",
			"/files/a%3bb", "/files/a%5cb", "/files./a", "/files%20/a", "/files.json",
		},
		none: []string{"/filesystem", "/files.old/a"},
	},
	"/users/{id}/keys": {
		exact: []string{"/users/7/keys"},
		loose: []string{"/users/a%2fb/keys", "/users/7/keys/", "/users/7/keys.json"},
		none:  []string{"/users/keys", "/users/7/8/keys"},
	},
	"/wp-login.php": {
		exact: []string{"/wp-login.php"},
		loose: []string{"/wp-login.php/x", "/wp-login.php."},
		none:  []string{"/wp-login"},
	},
	"/": {exact: []string{"/"}, loose: []string{"//", "/a/.."}, none: []string{"/a", "/a.json"}},
}

func TestSpellings(t *testing.T) {
	for pattern, want := range spellings {
		for _, request := range slices.Concat(want.exact, want.loose, want.none) {
			hits, exact := find(t, pattern, request)
			if exact != slices.Contains(want.exact, request) || (len(hits) == 0) != slices.Contains(want.none, request) {
				t.Errorf("%s on %q: %d hits, exact %v", pattern, request, len(hits), exact)
			}
		}
	}
}

func TestSpellingsOfAParameterAreOneValue(t *testing.T) {
	for _, target := range []string{
		"/p/ab/x", "/P/AB/x/", "/p/%61b/x", "/p/ab;1/x", "/p/other/../ab/x", "//p//ab/x", "/p/ab%20/x", "/p/ab./x",
	} {
		hits, _ := find(t, "/p/{id}/**", target)
		if got := hits[0].Pattern.Parameter("id", hits[0].Reading); got != "ab" {
			t.Errorf("%s: id is %q", target, got)
		}
	}
}

// ambiguous starts a path that is read in all 30 ways.
const ambiguous = `/%252f%2f%5c\;x/./A/..//`

func TestOnlyAPathThatIsBothLongAndAmbiguousIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		target string
		want   error
	}{
		"ambiguous, 4 KiB":          {ambiguous + strings.Repeat("/", 4<<10-len(ambiguous)), nil},
		"ambiguous, 58 kB":          {ambiguous + strings.Repeat("/", 58_000), ErrTooLong},
		"plain, 60 kB":              {strings.Repeat("/a", 30_000), nil},
		"plain, over the limit":     {strings.Repeat("/a", maxWork/2+1), ErrTooLong},
		"coordinates, 60 kB":        {"/route/" + strings.Repeat("13.38,52.5;", 5400), nil},
		"short, with a large query": {ambiguous + "?" + strings.Repeat("a", maxWork), nil},
	} {
		_, err := Parse("GET", c.target)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestParseQuery(t *testing.T) {
	query, err := ParseQuery("/s?a=1&a=%31&b=x+y&&=z&c&%62=2&b=3&d=%zz")
	if got, want := fmt.Sprint(query), "map[a:[1] b:[x y 2] c:[] d:[%zz]]"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	full := "/?" + strings.Repeat("a=1&", maxParameters)
	_, err = ParseQuery(full)
	if err != nil {
		t.Error(err)
	}
	_, err = ParseQuery(full + "b")
	if !errors.Is(err, ErrTooManyParameters) {
		t.Errorf("one parameter too many gives %v", err)
	}
}

// BenchmarkCostliestPaths matches the slowest paths that fit in Envoy's 60 KiB of headers.
func BenchmarkCostliestPaths(b *testing.B) {
	var index Index
	for i, text := range []string{"/login", "/{id}/keys", "/a/**", "/{a}/{b}/c"} {
		pattern, err := Compile(text)
		if err != nil {
			b.Fatal(err)
		}
		index.Add(pattern, i)
	}
	for name, target := range map[string]string{
		"refused":    ambiguous + strings.Repeat("/", 58_000),
		"ambiguous":  ambiguous + strings.Repeat("a/", 2100),
		"slashes":    "/;" + strings.Repeat("/", 60_000),
		"dots":       "/./" + strings.Repeat("a/", 21_000),
		"escapes":    "/" + strings.Repeat("%", 60_000),
		"not UTF-8":  "/;" + strings.Repeat("\xff", 60_000),
		"blank":      "/" + strings.Repeat("\xff", 60_000),
		"short path": "/v1/users/7",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p, _ := Parse("GET", target)
				index.Find(nil, p)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range spellings {
		for _, target := range slices.Concat(c.exact, c.loose) {
			f.Add(target)
		}
	}
	f.Fuzz(func(t *testing.T, target string) {
		p, err := Parse("GET", target)
		if err != nil {
			return
		}
		sent, _, _ := strings.Cut(p.Sent, "#")
		if cleaned := strings.ToLower(path.Clean("/" + Unescape(sent))); !slices.Contains(p.Readings, cleaned) {
			t.Errorf("%q: Go's own reading %q is not among %q", target, cleaned, p.Readings)
		}
		if hits, _ := find(t, "/**", target); len(hits) == 0 {
			t.Errorf("%q escapes /**", target)
		}
	})
}
