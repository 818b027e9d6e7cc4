package gate

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// ruleInput gives the price stage what a rule reads. A match reads it from a
// request, and a direct call states it.
type ruleInput interface {
	// value is that of one item of the rule's by, other than the caller's address
	// and key. It is "" where the value is missing, or servers would disagree on it.
	value(by parsed.By, caller Caller) string
	// cost is what the rule's charge or reserve comes to.
	cost(caller Caller) (int64, *refusal)
	// call is the request as a call to a language model, or nil if it is not read as one.
	call() *meter.Call
}

func (m *match) value(by parsed.By, caller Caller) string {
	r := m.readings.request
	var value string
	switch by.Kind {
	case parsed.ByMethod:
		value = countedMethod(r.Method)
	case parsed.ByRoute:
		value = m.hit.Pattern.String()
	case parsed.ByHeader:
		value, _ = r.Header(by.Argument)
	case parsed.ByQuery:
		values := m.readings.query[by.Argument]
		if len(values) == 1 {
			value = values[0]
		}
	case parsed.ByPath:
		value = m.hit.Pattern.Parameter(by.Argument, m.hit.Reading)
	case parsed.ByClaim, parsed.ByMetadata:
		value, _ = message.FindAttribute(r.Attributes, by.Fact)
	case parsed.ByBody:
		value = countedBodyValue(m.readings.bodyFor(m.rule).Fields[by.Argument])
	case parsed.ByCEL:
		// Only the most usual reading of the request counts.
		for input := range m.inputs(by.Expr, caller) {
			value, _ = by.Expr.Text(input) // After a failure it is "".
			break
		}
	}
	return value
}

func countedMethod(method string) string {
	method = strings.ToUpper(method)
	if method == http.MethodHead {
		return http.MethodGet
	}
	return method
}

func (m *match) cost(caller Caller) (int64, *refusal) { return m.amount(m.rule.Charge, caller) }

func (m *match) call() *meter.Call {
	if !m.rule.ChargesLLM() {
		return nil
	}
	return &m.readings.bodyFor(m.rule).Call
}

// amount takes the highest over the readings of the request. If an expression
// fails, any guess might be too low, so the request is refused.
func (m *match) amount(amount parsed.Amount, caller Caller) (int64, *refusal) {
	if amount.Expr == nil {
		return amount.Number, nil
	}
	var highest int64
	for input := range m.inputs(amount.Expr, caller) {
		n, err := amount.Expr.Amount(input, store.MaxCount+1)
		if err != nil && m.rule.Shadow {
			return 1, nil
		}
		if err != nil {
			refused := badRequest(fmt.Sprintf("Rule %s cannot work out what this request costs, as %v.", m.rule.Name, err))
			refused.Rule = m.rule.Name
			return 0, refused
		}
		highest = max(highest, n)
	}
	return highest, nil
}
