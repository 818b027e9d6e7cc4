package settle

import (
	"net/http"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// heldCall is what settling needs of a meter.Call.
type heldCall struct {
	InputEstimate int64 `json:"input"`
	OmitsUsage    bool  `json:"omits_usage,omitempty"`
	Background    bool  `json:"background,omitempty"`
	RepeatsUsage  bool  `json:"repeats_usage,omitempty"`
}

// addCall keeps what settling needs of a call to a language model. The price is
// the one in force now, whatever the policy says by the time of settling.
func (t *ticket) addCall(call *meter.Call, policy *plans.Policy) {
	t.Call = &heldCall{
		InputEstimate: call.InputEstimate,
		OmitsUsage:    call.OmitsUsage,
		Background:    call.Background,
		RepeatsUsage:  call.RepeatsUsage,
	}
	for i := range t.Held {
		h := &t.Held[i]
		if h.chargesLLM() && h.Report.LLM == parsed.LLMCost {
			h.Price, _ = policy.Price(call.Model) // A model with no price has been refused.
		}
	}
}

// llmCost is the cost of a charge with llm.
func (o *outcome) llmCost(h *heldCharge) (int64, Basis) {
	usage := &o.body.Usage
	amount := llmAmount(h.Report.LLM, h.Price, usage.Tokens(o.call.InputEstimate))
	// The answer that starts background work may state a usage of nothing.
	isPlaceholder := o.call.Background && amount == 0
	switch {
	case o.body.Whole && usage.Counted() && !isPlaceholder:
		return amount, AmountReported
	case o.Status >= http.StatusMultipleChoices && !namesStatuses(h.Report) && !usage.Found():
		// No model ran for a redirect or an error.
		return 0, ""
	}

	// The estimate stands alone only where it covers all that the client got. One
	// who leaves between the finishing event and the usage has the whole answer,
	// along with any reasoning that no text shows.
	sawAll := o.Status == 0 && o.Aborted || o.body.Writing || o.body.Whole && o.body.Recognized
	if !sawAll || h.Report.ReserveWritten || o.call.Background || o.abandoned {
		amount = max(amount, h.Reserve)
	}
	return amount, o.basisOfGuess()
}

// llmAmount is what some tokens come to in a unit. Only a cost needs the price.
func llmAmount(unit parsed.LLMUnit, price parsed.Price, t meter.Tokens) int64 {
	switch unit {
	case parsed.InputTokens:
		return t.Input
	case parsed.OutputTokens:
		return t.Output
	case parsed.LLMCost:
		return price.Cost(t.Input-t.CachedInput-t.CacheWrite, t.CachedInput, t.CacheWrite, t.Output)
	}
	return t.Input + t.Output
}

// CallReserve is the default reserve of a call. It takes all input at its highest price.
func CallReserve(unit parsed.LLMUnit, price parsed.Price, call *meter.Call) int64 {
	price.Input = max(price.Input, price.CachedInput, price.CacheWrite)
	return min(llmAmount(unit, price, call.Reserve), store.MaxCount+1)
}
