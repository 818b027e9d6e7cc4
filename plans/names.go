package plans

import (
	"errors"
	"regexp"
	"strings"

	"github.com/plangate/plangate/internal/keytext"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

func readAccount(v yamlread.Value) string {
	account, _ := v.Text()
	err := keytext.CheckAccount(account)
	if err != nil {
		v.Errorf("%v", err)
	}
	return account
}

// A name is safe as it stands in a header, a Redis key and a metric label.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}$`)

// readName reads the name of a namespace, plan, rule or limit.
func readName(v yamlread.Value) (string, bool) {
	name, ok := v.Text()
	if ok && !namePattern.MatchString(name) {
		v.Errorf("%q: a name has up to 64 letters, digits, and - _ . + after the first", v.Raw())
		return name, false
	}
	return name, ok
}

// wordPattern is for names that stand unescaped in a URL and in Envoy's config.
var wordPattern = regexp.MustCompile(`^[\w.~-]+$`)

// parseHeaderName returns the name in lower case.
func parseHeaderName(name string) (string, error) {
	if !wordPattern.MatchString(name) {
		return "", errors.New("a header's name has letters, digits and - _ . ~")
	}
	return strings.ToLower(name), nil
}

// parseRequestHeader also rejects the headers that the two doors would not see alike.
func parseRequestHeader(name string) (string, error) {
	name = strings.ToLower(name)
	if name == "host" {
		return "", errors.New("use match.host, or host in an expression, for the Host header")
	}
	if strings.HasPrefix(name, parsed.OwnHeaderPrefix) {
		return "", errors.New("a client's " + parsed.OwnHeaderPrefix + "* headers are removed before any rule sees them")
	}
	return parseHeaderName(name)
}

var claimPattern = regexp.MustCompile(`^[\w./:-]+$`)

func parseClaim(name string) (parsed.Fact, error) {
	if !claimPattern.MatchString(name) {
		return "", errors.New("a claim's name has letters, digits and - _ . : /")
	}
	return parsed.Claim.Fact(name), nil
}

var jsonPathPattern = regexp.MustCompile(`^[A-Za-z_][\w-]*(\.[A-Za-z_][\w-]*)*$`)

// parseJSONPath reads the path of a field in a request's or a response's body.
func parseJSONPath(path string) (string, error) {
	path = strings.TrimPrefix(path, "$.")
	if !jsonPathPattern.MatchString(path) {
		return "", errors.New("write field names with dots between, such as usage.total_tokens; lists cannot be indexed")
	}
	return path, nil
}

// names finds plans or rules by name, in any letter case.
type names[T interface{ *parsed.Plan | *parsed.Rule }] struct {
	kind    string
	written []string
	items   map[string]T
}

func newNames[T interface{ *parsed.Plan | *parsed.Rule }](kind string) names[T] {
	return names[T]{kind: kind, items: map[string]T{}}
}

// get returns nil for a name that nothing has.
func (n *names[T]) get(name string) T { return n.items[strings.ToLower(name)] }

func (n *names[T]) add(name string, item T) {
	n.written = append(n.written, name)
	n.items[strings.ToLower(name)] = item
}

// find returns what a value names. It reports a name that nothing has, and returns nil.
func (n *names[T]) find(v yamlread.Value) T {
	name, ok := v.Text()
	item := n.get(name)
	if ok && item == nil {
		v.Errorf("unknown %s %q; %s", n.kind, v.Raw(), yamlread.Suggest(name, n.written))
	}
	return item
}
