package plans

import (
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/store"
)

// Rule protects the requests that it matches, on top of the plan.
type Rule struct {
	Name       string
	Match      Match
	NeverLimit Callers
	Terms      *store.Terms
	// By splits the rule's counters. It has at least one item, and is sorted by kind.
	By []By

	// Charge is what a request costs this rule, or reserves if Report is set.
	Charge Amount
	Report *Report
	// Money says that the rule's charges and limits are in millionths of a currency.
	Money bool
	// PlanCost is what a request costs the plan; nil leaves that to other rules.
	PlanCost *Amount

	SkipPlan, Public, Exempt, Shadow bool

	// BanStatuses may have 401 and 429. When plangate itself refuses a matching
	// request for want of a key, or by any limit, that is then an offence too.
	BanStatuses []int
	// OnStoreError replaces the policy's, unless it is "".
	OnStoreError OnStoreError

	// Headers and Refusal replace the policy's, if set.
	Headers *Headers
	Refusal *Refusal

	// Facts is what Envoy must supply of the request to apply the rule.
	Facts []Fact
	// BodyPaths are the fields of a JSON body that the rule names, sorted. Each
	// is a path with dots, such as "options.size".
	BodyPaths []string

	refusals limitRefusals
}

// ReadsBody reports whether the rule needs the request's body: for one of its
// BodyPaths, or for an LLM charge.
func (r *Rule) ReadsBody() bool { return len(r.BodyPaths) > 0 || r.ChargesLLM() }

// ChargesLLM reports whether the rule charges an LLM call's tokens, or their cost.
func (r *Rule) ChargesLLM() bool { return r.Report != nil && r.Report.LLM != "" }

// Expressions lists the rule's CEL expressions.
func (r *Rule) Expressions() []*expr.Expr {
	all := []*expr.Expr{r.Match.When, r.Charge.Expr}
	if r.PlanCost != nil {
		all = append(all, r.PlanCost.Expr)
	}
	for _, by := range r.By {
		all = append(all, by.Expr)
	}
	return slices.DeleteFunc(all, func(e *expr.Expr) bool { return e == nil })
}

// Match selects requests. Each field that is set must have an item that fits.
type Match struct {
	Paths []*pathmatch.Pattern
	// Methods are in upper case. With GET, they have HEAD.
	Methods []string
	// Hosts are in lower case, with no port, and may start with "*.".
	Hosts []string
	// Headers must all fit.
	Headers []HeaderMatch
	// Body's fields must all fit.
	Body  []BodyMatch
	Plans []string
	When  *expr.Expr
}

// HeaderMatch wants a header to have one of some values; "*" is any.
type HeaderMatch struct {
	Name   string
	Values []string
}

// BodyMatch wants a field of a JSON body to fit one of some patterns, in which
// "*" stands for any text.
type BodyMatch struct {
	Path     string
	Patterns []string
}

// Matches reports whether the field's value fits, whatever its letter case and
// the space around it. That is enough for a rule's limits to apply.
func (m BodyMatch) Matches(value string) bool { return fitsLoosely(m.Patterns, value) }

// MatchesExactly reports whether the value fits letter for letter, as what a rule loosens requires.
func (m BodyMatch) MatchesExactly(value string) bool {
	return slices.ContainsFunc(m.Patterns, func(pattern string) bool { return fits(pattern, value) })
}

func fitsLoosely(patterns []string, value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	return slices.ContainsFunc(patterns, func(pattern string) bool { return fits(strings.ToLower(pattern), value) })
}

// fits matches a pattern in which "*" is any text. Unlike in path.Match, that
// includes "/", which the names of many models have.
func fits(pattern, text string) bool {
	prefix, pattern, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		return text == prefix
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		part, rest, isInner := strings.Cut(pattern, "*")
		if !isInner {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		pattern = rest
	}
	return false
}

// ByKind is what a rule's counters are split by. The numbers are part of the stored format.
type ByKind int

// The kinds, named as in a policy. From ByHeader on, they take an argument.
const (
	ByCaller ByKind = iota
	ByAddress
	ByKey
	ByAll
	ByMethod
	ByRoute
	ByHeader
	ByQuery
	ByPath
	ByClaim
	ByMetadata
	ByCEL
	ByBody
)

var byNames = []string{
	"caller", "address", "key", "all", "method", "route", "header", "query", "path", "claim", "metadata", "cel", "body",
}

// By is one thing that a rule's counters are split by.
type By struct {
	Kind ByKind
	// Argument is what follows the colon: a name, a path in the body, or an expression.
	Argument string
	// Fact names the value of a ByHeader, ByClaim or ByMetadata.
	Fact Fact
	// Expr is set for ByCEL.
	Expr *expr.Expr
}

// String returns the item as a policy would have it.
func (b By) String() string {
	if b.Kind < ByHeader {
		return byNames[b.Kind]
	}
	if b.Expr != nil {
		return "cel:" + b.Expr.Shown
	}
	return byNames[b.Kind] + ":" + b.Argument
}

// Amount is a number, or an expression that gives one. Money is in millionths either way.
type Amount struct {
	Number int64
	Expr   *expr.Expr
}

// Report says how the response decides a charge.
type Report struct {
	// Statuses are those that are charged, such as "401", "5xx" and "!304".
	// With none, all are.
	Statuses []string `json:"status,omitempty"`
	// Sources are summed to give the amount. With neither these nor LLM, the
	// amount is the request's cost.
	Sources []Fact `json:"sources,omitempty"`
	// LLM is what is charged of an LLM call, or "".
	LLM LLMUnit `json:"llm,omitempty"`
	// AskUsage lets plangate ask a stream for its usage, where the client has not.
	AskUsage bool `json:"ask_usage,omitempty"`
	// ReserveWritten says that the policy states the reserve. If it does not, the
	// rule's Charge is 1, and an LLM charge reserves an estimate in its place.
	ReserveWritten bool `json:"reserve_written,omitempty"`
}

// Charges reports whether a response with this status is charged.
func (r *Report) Charges(status int) bool {
	code := strconv.Itoa(status)
	// Where the list only leaves statuses out, all others are charged.
	onlyExclusions := true
	included := false
	for _, pattern := range r.Statuses {
		pattern, isExclusion := strings.CutPrefix(pattern, "!")
		fits := strings.HasPrefix(code, strings.TrimRight(pattern, "x"))
		if isExclusion && fits {
			return false
		}
		if !isExclusion {
			onlyExclusions = false
			included = included || fits
		}
	}
	return included || onlyExclusions
}
