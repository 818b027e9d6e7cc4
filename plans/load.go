package plans

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

const (
	// MaxFileSize is the largest policy, in bytes: room for 250,000 keys.
	MaxFileSize = 32 << 20
	// DefaultLease is how long a request whose end is never reported keeps its slot.
	DefaultLease = 5 * time.Minute
)

// Problems is the error of a policy that is not valid. It lists every fault with
// its file and line, and shows no key.
type Problems = yamlread.Problems

// Problem is one of them.
type Problem = yamlread.Problem

// Load reads a policy file.
func Load(path string) (*Policy, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a policy. The name is for messages.
func Parse(name string, data []byte) (*Policy, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: a policy may have at most %d MiB", name, MaxFileSize>>20)
	}
	file, root := yamlread.Parse(name, data)
	l := loader{name: name, file: file, policy: &Policy{Namespace: "plangate", plans: newNames[*Plan]("plan"), rules: newNames[*Rule]("rule")}}
	l.load(root)
	if err := file.Err(); err != nil {
		return nil, err
	}
	return l.policy, nil
}

// loader builds a policy, and carries on past problems so as to find them all.
type loader struct {
	name   string
	file   *yamlread.File
	policy *Policy
	lease  time.Duration
}

func (l *loader) load(root yamlread.Value) {
	f := root.Fields("namespace", "anonymous", "identity", "plans", "keys", "rules", "never_limit", "block", "headers", "refusal", "lease",
		"on_store_error", "usage_path", "usage_history")
	p := l.policy
	if name, ok := readName(f.Get("namespace")); ok {
		p.Namespace = name
	}
	p.OnStoreError = []OnStoreError{Deny, Allow, Local}[max(f.Get("on_store_error").Choice("deny", "allow", "local"), 0)]
	l.lease = readDuration(f.Get("lease"), DefaultLease)
	p.Identity = readIdentity(f.Get("identity"))
	p.NeverLimit, p.Block = readCallers(f.Get("never_limit")), readCallers(f.Get("block"))
	p.Headers = Headers{XRateLimit: true}
	if headers := readHeaders(f.Get("headers")); headers != nil {
		p.Headers = *headers
	}
	p.Refusal = readRefusal(f.Get("refusal"))
	p.UsagePath, p.History = readUsagePath(f.Get("usage_path")), readHistory(f.Get("usage_history"))

	// Rules and plans name each other, so the plans are declared first.
	bodies := l.declarePlans(f.Get("plans"))
	l.readRules(f.Get("rules"))
	for i, plan := range p.Plans {
		l.readPlan(plan, bodies[i])
	}
	p.Anonymous = l.policy.plans.find(f.Get("anonymous"))
	l.readKeys(f.Get("keys"))
	if l.file.Count() == 0 && len(p.Plans)+len(p.Rules) == 0 {
		root.Errorf("the policy has no plans and no rules")
	}
}

// names finds plans or rules by name, in any letter case.
type names[T interface{ *Plan | *Rule }] struct {
	kind    string
	written []string
	items   map[string]T
}

func newNames[T interface{ *Plan | *Rule }](kind string) names[T] {
	return names[T]{kind: kind, items: map[string]T{}}
}

// add reports whether the name was free.
func (n *names[T]) add(name string, item T) bool {
	if n.items[strings.ToLower(name)] != nil {
		return false
	}
	n.written, n.items[strings.ToLower(name)] = append(n.written, name), item
	return true
}

// find returns nil for a value that is absent or names nothing.
func (n *names[T]) find(v yamlread.Value) T {
	name, ok := v.Text()
	item := n.items[strings.ToLower(name)]
	if ok && item == nil {
		v.Errorf("unknown %s %q; %s", n.kind, v.Raw(), yamlread.Suggest(name, n.written))
	}
	return item
}

// A name is safe as it stands in a header, a Redis key and a metric label.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}$`)

func readName(v yamlread.Value) (string, bool) {
	name, ok := v.Text()
	if ok && !namePattern.MatchString(name) {
		v.Errorf("%q: a name has up to 64 letters, digits, and - _ . + after the first", v.Raw())
		return name, false
	}
	return name, ok
}

func readDuration(v yamlread.Value, fallback time.Duration) time.Duration {
	text, ok := v.Text()
	if !ok {
		return fallback
	}
	length, err := ParseDuration(text)
	if !v.Check(err) {
		return fallback
	}
	return length
}

func readUsagePath(v yamlread.Value) string {
	path, ok := v.Text()
	if ok && (!pathmatch.IsPlain(path) || strings.ContainsAny(path, "?*{}")) {
		v.Errorf("%q: usage_path is one plain path, such as /v1/usage", v.Raw())
	}
	return path
}

// readHistory makes a limit that never refuses, and whose window is the time to keep a day.
func readHistory(v yamlread.Value) *store.Terms {
	if !v.Present() {
		return nil
	}
	keep := min(readDuration(v, 0)+store.Day, store.MaxPeriod)
	return &store.Terms{Limits: []store.Limit{{Count: store.MaxCount, Period: keep, Window: store.Fixed, Shadow: true}}, ShadowConcurrent: true}
}

// require reports each of the named fields that a map lacks.
func require(v yamlread.Value, f yamlread.Fields, what string, required ...string) {
	for _, name := range required {
		if !f.Get(name).Present() && !f.Misspelt {
			v.Errorf("%s needs the field %s", what, name)
		}
	}
}
