package plans

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/internal/yamlread"
)

// maxRules is the most rules in a policy.
const maxRules = 10_000

var hostPattern = regexp.MustCompile(`^((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:.]+\])$`)

func (l *loader) readRules(v yamlread.Value) {
	items := v.List()
	if len(items) > maxRules {
		v.Errorf("a policy has at most %d rules", maxRules)
		return
	}
	for _, item := range items {
		l.policy.Rules = append(l.policy.Rules, l.readRule(item))
	}
}

func (l *loader) readRule(v yamlread.Value) *Rule {
	f := v.Fields("name", "match", "never_limit", "limits", "concurrent", "lease", "by", "charge", "plan_cost",
		"skip_plan", "public", "exempt", "ban", "backoff", "shadow", "headers", "refusal")
	require(v, f, "a rule", "name")
	rule := &Rule{
		Match:      l.readMatch(f.Get("match")),
		NeverLimit: readCallers(f.Get("never_limit")),
		SkipPlan:   f.Get("skip_plan").Bool(),
		Public:     f.Get("public").Bool(),
		Exempt:     f.Get("exempt").Bool(),
		Shadow:     f.Get("shadow").Bool(),
		Headers:    readHeaders(f.Get("headers")),
		Refusal:    readRefusal(f.Get("refusal")),
	}
	var named bool
	if rule.Name, named = readName(f.Get("name")); named && !l.policy.rules.add(rule.Name, rule) {
		f.Get("name").Errorf("there are two rules named %q", rule.Name)
	}
	rule.Terms = l.readTerms(rule.Name, f, rule.Shadow)
	rule.By = readBy(f.Get("by"), rule.Match.Paths)
	rule.Charge, rule.Report = readCharge(f.Get("charge"))
	if cost := f.Get("plan_cost"); cost.Present() {
		rule.PlanCost = new(readAmount(cost))
	}
	rule.Facts = rule.findFacts()
	checkRule(rule, v, f)
	return rule
}

// checkRule rejects fields that contradict each other.
func checkRule(rule *Rule, v yamlread.Value, f yamlread.Fields) {
	if rule.Exempt {
		for _, name := range []string{"limits", "concurrent", "by", "charge", "plan_cost", "ban", "backoff", "never_limit", "headers", "refusal"} {
			f.Get(name).Errorf("an exempt rule limits nothing, so it cannot have %s", name)
		}
		when := cmp.Or(rule.Match.When, &expr.Expr{})
		if len(rule.Match.Plans) > 0 || when.Reads("plan") || when.Reads("account") {
			f.Get("match").Errorf("an exempt rule applies before the key is read, so it cannot match on plan or account; use never_limit or skip_plan")
		}
	}
	if rule.Shadow && (rule.Exempt || rule.Public || rule.SkipPlan || rule.PlanCost != nil) {
		v.Errorf("a shadow rule changes no answer, so it cannot have exempt, public, skip_plan or plan_cost; put shadow on its limits")
	}
}

func (l *loader) readMatch(v yamlread.Value) Match {
	f := v.Fields("path", "method", "host", "header", "plan", "when")
	if v.Present() && !f.Misspelt && len(v.Pairs()) == 0 {
		v.Errorf("match is empty; leave it out to match every request")
	}
	m := Match{
		Paths:   readEach(f.Get("path"), pathmatch.Compile),
		Methods: readEach(f.Get("method"), parseMethod),
		Hosts:   readEach(f.Get("host"), parseHost),
	}
	if slices.Contains(m.Methods, "GET") && !slices.Contains(m.Methods, "HEAD") {
		m.Methods = append(m.Methods, "HEAD")
	}
	for _, item := range f.Get("header").Some() {
		if item.IsMap() && len(item.Pairs()) == 0 {
			item.Errorf("expected a header's name and value here")
		}
		for _, pair := range item.Pairs() {
			name, _ := pair.Name.Text()
			pair.Name.Check(checkRequestHeader(name))
			values := readEach(pair.Value, asItIs)
			m.Headers = append(m.Headers, HeaderMatch{strings.ToLower(name), values})
		}
	}
	for _, item := range f.Get("plan").Some() {
		if plan := l.policy.plans.find(item); plan != nil {
			m.Plans = append(m.Plans, plan.Name)
		}
	}
	if source, ok := f.Get("when").Text(); ok {
		var err error
		source, _ = cutCEL(source)
		m.When, err = compile(source, f.Get("when"), expr.Condition)
		f.Get("when").Check(err)
	}
	return m
}

// readEach parses the items of a list that may be absent, but not empty.
func readEach[T *pathmatch.Pattern | string | Fact](v yamlread.Value, parse func(string) (T, error)) []T {
	var parsed []T
	for _, item := range v.Some() {
		if text, ok := item.Text(); ok {
			if value, err := parse(text); item.Check(err) {
				parsed = append(parsed, value)
			}
		}
	}
	return parsed
}

func parseMethod(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) || strings.ContainsAny(text, "*|") {
		return "", errors.New("not an HTTP method; list several as [GET, POST], or leave method out for all")
	}
	return strings.ToUpper(text), nil
}

func parseHost(text string) (string, error) {
	host := strings.TrimSuffix(strings.ToLower(text), ".")
	if !hostPattern.MatchString(host) {
		return "", errors.New("a host is a name such as api.example.com or *.example.com, with no scheme or port")
	}
	return host, nil
}

// compile shows an expression as it was typed, as the environment may hold secrets.
func compile(source string, typed yamlread.Value, result expr.Result) (*expr.Expr, error) {
	e, err := expr.Compile(source, result)
	if err != nil {
		return nil, err
	}
	if typed.IsMap() {
		typed = typed.Pairs()[0].Value
	}
	e.Shown, _ = cutCEL(typed.Raw())
	for _, name := range e.Headers {
		if err := checkRequestHeader(name); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(e.Claims, func(name string) bool { return !claimPattern.MatchString(name) }) {
		return nil, errClaimName
	}
	return e, nil
}

// cutCEL returns text without its "cel:", and whether it had one.
func cutCEL(text string) (string, bool) {
	if kind, source, found := strings.Cut(text, ":"); found && strings.EqualFold(kind, "cel") {
		return strings.TrimSpace(source), true
	}
	return text, false
}
