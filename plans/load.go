package plans

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// MaxFileSize is the largest policy, in bytes: room for 250,000 keys. Loading
// one takes up to 45 times its size in memory.
const MaxFileSize = 32 << 20

// defaultLease is how long a request whose end is never reported keeps its slot.
const defaultLease = 5 * time.Minute

// Problems is the error of a policy that is not valid. It lists every fault with
// its file and line, and shows no key.
type Problems = yamlread.Problems

// Problem is one fault in a file.
type Problem = yamlread.Problem

// Load reads a policy file. If the policy is not valid, the error is Problems.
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

// Parse reads a policy from text. The name is for messages.
func Parse(name string, data []byte) (*Policy, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: a policy may have at most %d MiB", name, MaxFileSize>>20)
	}
	file, root := yamlread.Parse(name, data)
	l := loader{
		fileName:   name,
		file:       file,
		overridden: map[overrideKey]overridden{},
		policy:     &Policy{Namespace: "plangate", plans: newNames[*parsed.Plan]("plan"), rules: newNames[*parsed.Rule]("rule")},
	}
	l.load(root)
	err := file.Err()
	if err != nil {
		return nil, err
	}
	return l.policy, nil
}

// loader builds a policy. It carries on past a problem, so as to find them all.
type loader struct {
	fileName string
	file     *yamlread.File
	policy   *Policy
	// lease and askUsage are the policy's defaults for its plans and rules.
	lease    time.Duration
	askUsage bool
	// templates are kept until every name that they may refer to is known.
	templates []writtenTemplate
	// overridden has the plans of static keys with limits of their own.
	overridden map[overrideKey]overridden
	// origins are those in the allows so far.
	origins []string
}

func (l *loader) load(root yamlread.Value) {
	f := root.Fields("namespace", "anonymous", "identity", "plans", "keys", "rules", "never_limit", "block",
		"headers", "refusal", "errors", "cors", "lease", "on_store_error", "usage_path", "usage_history", "notify",
		"max_body", "prices", "ask_usage")
	l.readSettings(f)
	p := l.policy

	// Rules and plans name each other, so the plans are declared first.
	bodies := l.declarePlans(f.Get("plans"))
	l.readRules(f.Get("rules"))
	for i, plan := range p.Plans {
		l.readPlan(plan, bodies[i])
	}
	p.unlimited = &parsed.Plan{Terms: &store.Terms{Lease: l.lease}, BanOnly: &store.Terms{}, RuleTerms: map[*parsed.Rule]*store.Terms{}}
	p.Anonymous = p.plans.find(f.Get("anonymous"))
	l.readKeys(f.Get("keys"))
	if len(l.origins) > 0 {
		p.origins = parsed.NewAccess(parsed.OfPlan, parsed.AllowLists{Origins: l.origins})
	}
	l.checkTemplates()
	if l.file.Count() == 0 && len(p.Plans)+len(p.Rules) == 0 {
		root.Errorf("the policy has no plans and no rules")
	}
}

// readSettings reads the fields that name no plan, rule or key.
func (l *loader) readSettings(f yamlread.Fields) {
	p := l.policy
	name, ok := readName(f.Get("namespace"))
	if ok {
		p.Namespace = name
	}
	p.OnStoreError = readOnStoreError(f.Get("on_store_error"), parsed.Deny)
	p.Identity = readIdentity(f.Get("identity"))
	p.NeverLimit = readCallers(f.Get("never_limit"))
	p.Block = readCallers(f.Get("block"))
	l.lease = readDuration(f.Get("lease"), defaultLease)

	p.MaxBody = readMaxBody(f.Get("max_body"))
	p.Prices = readPrices(f.Get("prices"))
	l.askUsage = readFlag(f.Get("ask_usage"), true)

	p.Headers = parsed.Headers{XRateLimit: true}
	headers := l.readHeaders(f.Get("headers"))
	if headers != nil {
		p.Headers = *headers
	}
	p.Refusal = l.readRefusal(f.Get("refusal"))
	p.Errors = l.readErrors(f.Get("errors"))
	p.CORS = readCORS(f.Get("cors"))

	p.UsagePath = readUsagePath(f.Get("usage_path"))
	p.KeepUsage = readDuration(f.Get("usage_history"), 0)
	p.Notify = readNotify(f.Get("notify"))
}
