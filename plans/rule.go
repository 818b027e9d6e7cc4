package plans

import (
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
	// By splits the rule's counters; it has at least one item.
	By []By
	// Charge is what a request costs this rule, or reserves if Report is set.
	Charge Amount
	Report *Report
	// PlanCost is what a request costs the plan; nil leaves that to other rules.
	PlanCost *Amount

	SkipPlan, Public, Exempt, Shadow bool

	// Headers and Refusal replace the policy's, if set.
	Headers *Headers
	Refusal *Refusal
	// Facts is what Envoy must supply of the request to apply the rule.
	Facts []Fact
}

// Match selects requests: each field that is set must have an item that fits.
type Match struct {
	Paths []*pathmatch.Pattern
	// Methods are in upper case. With GET, they have HEAD.
	Methods []string
	// Hosts are in lower case, with no port, and may start with "*.".
	Hosts []string
	// Headers must all fit.
	Headers []HeaderMatch
	Plans   []string
	When    *expr.Expr
}

// HeaderMatch wants a header to have one of some values; "*" is any.
type HeaderMatch struct {
	Name   string
	Values []string
}

// ByKind is what a rule's counters are split by.
type ByKind int

// The kinds. From ByHeader on, they take an argument.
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
)

var byNames = []string{"caller", "address", "key", "all", "method", "route", "header", "query", "path", "claim", "metadata", "cel"}

// By is one thing that a rule's counters are split by.
type By struct {
	Kind     ByKind
	Argument string
	// Fact names the value of a ByHeader, ByClaim or ByMetadata.
	Fact Fact
	// Expr is set for ByCEL.
	Expr *expr.Expr
}

func (b By) String() string {
	if b.Kind < ByHeader {
		return byNames[b.Kind]
	}
	if b.Expr != nil {
		return "cel:" + b.Expr.Shown
	}
	return byNames[b.Kind] + ":" + b.Argument
}

// Amount is a number, or an expression that gives one.
type Amount struct {
	Number int64
	Expr   *expr.Expr
}

func (a Amount) String() string {
	if a.Expr != nil {
		return "cel:" + a.Expr.Shown
	}
	return strconv.FormatInt(a.Number, 10)
}

// Report says how the response decides a charge.
type Report struct {
	// Statuses are those that are charged, such as "401", "5xx" and "!304".
	// With none, all are.
	Statuses []string `json:"status,omitempty"`
	// Sources are summed to give the amount. With none, it is the request's cost.
	Sources []Fact `json:"sources,omitempty"`
}

// Charges reports whether a response with this status is charged.
func (r *Report) Charges(status int) bool {
	code, listed, wanted := strconv.Itoa(status), false, false
	for _, pattern := range r.Statuses {
		pattern, negated := strings.CutPrefix(pattern, "!")
		fits := strings.HasPrefix(code, strings.TrimRight(pattern, "x"))
		if negated && fits {
			return false
		}
		listed, wanted = listed || !negated, wanted || fits
	}
	return wanted || !listed
}
