package pathmatch

import (
	"path"
	"slices"
	"strings"
	"testing"
)

func find(t *testing.T, text, target string) (hits []Hit, exact bool) {
	pattern, err := Compile(text)
	if err != nil {
		t.Fatal(err)
	}
	var index Index
	index.Add(pattern, 0)
	p := Read(target)
	return index.Find(nil, p), p.Plain && pattern.MatchesAsSent(p)
}

var cases = map[string]struct{ exact, loose, none []string }{
	"/login": {
		exact: []string{"/login", "/login?a=/../b"},
		loose: []string{"//login", "/LOGIN/", "/%6cogin", "/%256cogin", "/login;x", "/a/../login", "/./login", "/a/%2e%2e/login", "/a/..;/login",
			`/a\..\login`, "/a%2f..%2flogin", "/a//../login", "//../login", "/;a%2fb/login", "/login#x", "/%zz/../login", "/../login"},
		none: []string{"/", "/logins", "/login/x", "/a/login", ""},
	},
	"/files/**": {
		exact: []string{"/files", "/files/", "/files/a/b%20c.txt", "/files/100%25", "/files/.well-known"},
		loose: []string{"/files/../admin", "/files/a%2fb", "/files/..%20/x", "/files/%252e%252e/x", "/files/%25252e", "/files/a%00", "/files/a%3bb", "/files/a%5cb"},
		none:  []string{"/filesystem"},
	},
	"/users/{id}/keys": {exact: []string{"/users/7/keys"}, loose: []string{"/users/a%2fb/keys", "/users/7/keys/"}, none: []string{"/users/keys", "/users/7/8/keys"}},
	"/":                {exact: []string{"/"}, loose: []string{"//", "/a/.."}, none: []string{"/a"}},
}

func TestSpellings(t *testing.T) {
	for pattern, c := range cases {
		for _, target := range slices.Concat(c.exact, c.loose, c.none) {
			if hits, exact := find(t, pattern, target); exact != slices.Contains(c.exact, target) || (len(hits) == 0) != slices.Contains(c.none, target) {
				t.Errorf("%s on %q: %d hits, exact %v", pattern, target, len(hits), exact)
			}
		}
	}
}

func TestSpellingsOfAParameterAreOneValue(t *testing.T) {
	for _, target := range []string{"/p/ab/x", "/P/AB/x/", "/p/%61b/x", "/p/ab;1/x", "/p/other/../ab/x", "//p//ab/x"} {
		if hits, _ := find(t, "/p/{id}/**", target); hits[0].Pattern.Parameter("id", hits[0].Reading) != "ab" {
			t.Errorf("%s: %+v", target, hits[0])
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range cases {
		for _, target := range slices.Concat(c.exact, c.loose) {
			f.Add(target)
		}
	}
	f.Fuzz(func(t *testing.T, target string) {
		p := Read(target)
		sent, _, _ := strings.Cut(p.Sent, "#")
		if cleaned := strings.ToLower(path.Clean("/" + Unescape(sent))); !slices.Contains(p.Readings, cleaned) {
			t.Errorf("%q: Go's own reading %q is not among %q", target, cleaned, p.Readings)
		}
		if hits, _ := find(t, "/**", target); len(hits) == 0 {
			t.Errorf("%q escapes /**", target)
		}
	})
}
