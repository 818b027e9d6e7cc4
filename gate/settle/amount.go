package settle

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Basis says where the amount of a settled charge came from.
type Basis string

// The bases. A charge that reads no amount, or whose request failed, has none.
const (
	// AmountReported is an amount that the response stated.
	AmountReported Basis = "reported"
	// AmountCutShort is an estimate or the reserve, as the response did not reach its end.
	AmountCutShort Basis = "cut_short"
	// AmountMissing is an estimate or the reserve, as a whole response stated no amount.
	AmountMissing Basis = "missing"
	// AmountUnpriced is a cost with some usage that has no price, and was charged at the nearest one.
	AmountUnpriced Basis = "unpriced"
)

// outcome is all that is known of how a request ended.
type outcome struct {
	Response
	// body is what the response's body said, if it was read.
	body meter.Reading
	// followed says that a follower saw the response pass, and bodySize is how many bytes of it.
	followed bool
	bodySize int64
	// quote is nil unless the request was read as a call to a language model.
	quote *quote.Quote
	// inputEstimate is the likely number of tokens in the request, or 0.
	inputEstimate int64
	// abandoned says that the response went on after its follower had stopped.
	abandoned bool
	// notSent says that the request ended before its follower let it go on.
	notSent bool
}

// cost is what a held charge comes to.
func (o *outcome) cost(h *heldCharge) (int64, Basis) {
	report := h.Report
	stated, isStated := o.statedAmount(h.Rule)
	switch {
	case h.Parts != nil:
		return o.costOfParts(h), ""
	case report == nil:
		return h.Reserve, ""
	case o.notSent:
		return 0, ""
	case o.Status != 0 && !report.Charges(o.Status):
		return o.atLeastIfAborted(0, o.floor(h)), ""
	case report.LLM == "" && len(report.Sources) == 0 && o.Status == 0:
		return h.Reserve, ""
	case report.LLM == "" && len(report.Sources) == 0:
		return max(h.Reserve, 1), ""
	case isStated && o.Status != 0:
		return o.atLeastIfAborted(max(stated, 0), o.floor(h)), AmountReported
	case report.LLM != "":
		return o.llmCost(h)
	}
	return o.summedCost(h)
}

func (o *outcome) atLeastIfAborted(amount, reserve int64) int64 {
	if o.Aborted {
		return max(amount, reserve)
	}
	return amount
}

// isCutShort reports whether the request ended before all that bears on its cost had passed.
func (o *outcome) isCutShort() bool { return o.Aborted || o.Status == 0 }

func (o *outcome) basisOfGuess() Basis {
	if o.isCutShort() {
		return AmountCutShort
	}
	return AmountMissing
}

// summedCost is the cost of a charge with response_header or response_json.
func (o *outcome) summedCost(h *heldCharge) (int64, Basis) {
	sum, found, garbled := o.sum(h.Report.Sources)
	isComplete := len(found) > 0 && !garbled

	if o.body.Recognized || o.isCutShort() {
		all, missing := o.tokensAt(h.sources(parsed.ResponseJSON), namesOf(parsed.ResponseJSON, found))
		sum += missing
		if missing > 0 {
			// The vendor may have stated them in another place than the path names.
			isComplete = o.body.Usage.Counted() && !garbled
		}
		if o.isCutShort() {
			sum = max(sum, all)
		}
	}

	switch {
	case isComplete && !o.isCutShort():
		return sum, AmountReported
	case o.Status >= http.StatusBadRequest && !namesStatuses(h.Report) && !o.Aborted:
		return sum, ""
	}
	return max(sum, h.Reserve), o.basisOfGuess()
}

// tokensAt returns the tokens, stated or estimated, that a vendor counts at the
// wanted paths, and the part of them that the found paths leave out.
func (o *outcome) tokensAt(wanted, found []string) (all, missing int64) {
	tokens := o.body.Usage.Uses(o.inputEstimate)[0].Tokens
	wantsInput, wantsOutput := meter.CountedBy(wanted)
	hasInput, hasOutput := meter.CountedBy(found)
	if wantsInput {
		all += tokens.Input()
	}
	if wantsOutput {
		all += tokens.Output()
	}
	if wantsInput && !hasInput {
		missing += tokens.Input()
	}
	if wantsOutput && !hasOutput {
		missing += tokens.Output()
	}
	return all, missing
}

// sum adds up the sources that have an amount, and rounds up. Garbled says that
// one had something else.
func (o *outcome) sum(sources []parsed.Fact) (total int64, found []parsed.Fact, garbled bool) {
	var sum float64
	for _, source := range sources {
		text, present := message.FindAttribute(o.Amounts, source)
		if !present {
			continue
		}
		amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err == nil && amount >= 0 && !math.IsInf(amount, 0) {
			sum += amount
			found = append(found, source)
		} else {
			garbled = true
		}
	}
	return int64(min(math.Ceil(sum), store.MaxCount)), found, garbled
}

// namesStatuses reports whether a charge lists statuses to charge, and not only some to leave out.
func namesStatuses(report *parsed.Report) bool {
	return slices.ContainsFunc(report.Statuses, func(status string) bool { return !strings.HasPrefix(status, "!") })
}
