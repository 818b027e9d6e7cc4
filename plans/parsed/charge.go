package parsed

import (
	"strconv"
	"strings"

	"github.com/plangate/plangate/internal/expr"
)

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

// LLMUnit is what a rule charges of an LLM call.
type LLMUnit string

// The units, named as in a policy. LLMCost is money, by the policy's prices.
const (
	InputTokens  LLMUnit = "input_tokens"
	OutputTokens LLMUnit = "output_tokens"
	TotalTokens  LLMUnit = "total_tokens"
	LLMCost      LLMUnit = "cost"
)
