package gate

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/internal/expr"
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
	// call is the request as a call to a language model. It is zero if the rule does not
	// read it as one, and a refusal if the rule cannot let it through.
	call() (llmCall, *refusal)
}

// llmCall is a call to a language model, as one charge sees it.
type llmCall struct {
	*meter.Call
	// models are those whose use the charge counts. With none, all do.
	models []string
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
		value, _ = m.field(by.Argument)
		value = countedBodyValue(value)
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

func (m *match) call() (llmCall, *refusal) {
	if !m.rule.ChargesLLM() {
		return llmCall{}, nil
	}
	call := &m.readings.bodyFor(m.rule).Call
	if m.cannotMeter(call.Work) {
		return llmCall{}, unmeteredWork(m.rule, call.Work)
	}
	return llmCall{Call: call, models: m.models}, nil
}

// amount takes the highest over the request's models.
func (m *match) amount(amount parsed.Amount, caller Caller) (int64, *refusal) {
	if amount.Expr == nil {
		return amount.Number, nil
	}
	each := m.perModel()
	if each == nil {
		return m.evaluate(amount.Expr, caller)
	}
	var highest int64
	for i := range each {
		n, refused := each[i].evaluate(amount.Expr, caller)
		if refused != nil {
			return 0, refused
		}
		highest = max(highest, n)
	}
	return highest, nil
}

// evaluate takes the highest over the readings of the request. If the expression
// fails, any guess might be too low, so the request is refused.
func (m *match) evaluate(x *expr.Expr, caller Caller) (int64, *refusal) {
	var highest int64
	for input := range m.inputs(x, caller) {
		n, err := x.Amount(input, store.MaxCount+1)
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
