package settle

import (
	"net/http"

	"github.com/plangate/plangate/gate/internal/quote"
)

// llmCost is the cost of a charge with llm. A default reserve is only a bound, so a
// call that states no usage pays for what was seen to pass.
func (o *outcome) llmCost(h *heldCharge) (int64, Basis) {
	usage := &o.body.Usage
	isError := o.Status >= http.StatusMultipleChoices && !namesStatuses(h.Report)
	isEmpty := o.followed && !o.isCutShort() && o.bodySize == 0
	switch {
	case o.Status == http.StatusSwitchingProtocols:
		// The client has asked for a protocol in which nothing can be read.
		return h.expected(), AmountMissing
	case (isError || isEmpty || o.body.Failed) && !usage.Found():
		// No model ran.
		return 0, ""
	case !o.followed || o.quote == nil:
		// Whoever settles has seen the response, and states no amount.
		return h.expected(), o.basisOfGuess()
	}

	amount, unpriced := o.quote.Amount(h.Share, o.answer())
	basis := AmountReported
	switch {
	case o.body.Whole && usage.Counted(), o.quote.IsKnownInAdvance() && o.bodySize > 0:
	case o.body.Failed:
		basis = AmountCutShort
	case o.body.Finished && !o.body.Whole && !o.abandoned:
		// One who leaves between the finishing event and the usage has the whole
		// answer, and would not pay for any reasoning that its text does not show.
		amount = max(amount, h.expected())
		basis = AmountCutShort
	default:
		amount = max(amount, o.floor(h))
		basis = o.basisOfGuess()
	}
	if unpriced {
		basis = AmountUnpriced
	}
	return amount, basis
}

// answer is what has passed of a model's response.
func (o *outcome) answer() quote.Answer {
	answer := quote.Answer{Usage: &o.body.Usage}
	if !o.body.Recognized && !o.body.Writing {
		answer.Unread = o.bodySize
	}
	return answer
}

// floor is the least that a charge costs if its amount is not known: its reserve,
// unless that is the default one of a call.
func (o *outcome) floor(h *heldCharge) int64 {
	if h.chargesLLM() && o.quote != nil && !h.Report.ReserveWritten {
		return 0
	}
	return h.expected()
}
