package quote

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
)

// bytesPerToken turns the size of an answer that cannot be read into tokens.
const bytesPerToken = 4

// Answer is what passed of a call's response.
type Answer struct {
	Usage *meter.Usage
	// Unread is the size in bytes of a body that Usage does not account for.
	Unread int64
}

// IsKnownInAdvance reports whether the request itself tells what is billed, as the
// text of a speech does.
func (q *Quote) IsKnownInAdvance() bool { return q.Items[meter.Character] > 0 }

// Amount is what a share of the call comes to. Unpriced says that it has something
// for which the nearest price had to do.
func (q *Quote) Amount(share Share, answer Answer) (amount int64, unpriced bool) {
	runs, isGuess := q.runsOf(answer)
	if share.Unit != parsed.LLMCost {
		amount, _ = share.total(runs, "")
		return amount, false
	}
	converted := q.fitToPrices(runs, answer)
	var hasGap bool
	if q.goesByStatedTier(answer.Usage, runs[0].model) {
		amount, hasGap = share.total(runs, answer.Usage.Tier)
	} else {
		amount, hasGap = share.totalInEitherTier(runs, q.Tier)
	}
	return amount, isGuess || converted || hasGap
}

// Used is what Amount prices, summed over the call's models: each kind of token and each
// item, by its name in a price list. It has no count of 0.
func (q *Quote) Used(answer Answer) map[string]int64 {
	runs, _ := q.runsOf(answer)
	q.fitToPrices(runs, answer)
	used := map[string]int64{}
	add := func(name string, count int64) {
		if count > 0 {
			used[name] += count
		}
	}
	for _, r := range runs {
		for kind := range meter.KindCount {
			add(kind.String(), r.use.Tokens[kind])
		}
		for item, count := range r.use.Items {
			add(string(item), count)
		}
	}
	return used
}

// runsOf lists what each model used, first the one that answered. IsGuess says that the
// dearest model had to stand for one that the answer names and the call does not.
func (q *Quote) runsOf(answer Answer) (runs []run, isGuess bool) {
	usage := answer.Usage
	for i, use := range usage.Uses(q.InputEstimate) {
		name := cmp.Or(use.Model, usage.Model)
		mayBeHelper := i > 0 && use.Model != ""
		model := q.modelNamed(name, mayBeHelper)
		if model == nil {
			model = q.dearestModel(use, mayBeHelper)
			// An answer that is cut short may not have named its models yet.
			isOnlyChoice := use.Model == "" && len(q.answerers()) == 1
			isGuess = isGuess || usage.Counted() && !isOnlyChoice
		}
		runs = append(runs, run{model, use})
	}
	own := &runs[0]
	if !q.IsKnownInAdvance() {
		_, output := q.dearestKinds(own.model)
		own.use.Tokens[output] += min(answer.Unread/bytesPerToken, q.MaxOutput)
	}
	return runs, isGuess
}

// fitToPrices puts each run in the units that its model is billed by. It reports
// whether something that was used had no price, and was converted.
func (q *Quote) fitToPrices(runs []run, answer Answer) (converted bool) {
	own := &runs[0]
	if own.model.Price != nil && (answer.Usage.Found() || answer.Unread > 0) {
		q.addUnstatedItems(own)
	}
	for i := range runs {
		if runs[i].model.Price != nil && runs[i].convertUnpriced() {
			converted = true
		}
	}
	return converted
}

// goesByStatedTier is false if the answer names no tier, or has another name for the
// one that was asked for, as OpenAI says "priority" for "fast".
func (q *Quote) goesByStatedTier(usage *meter.Usage, m *Model) bool {
	if !usage.StatesTier || m.Price == nil {
		return usage.StatesTier
	}
	_, isPriced := m.Price.Tier(usage.Tier)
	return isPriced || q.Tier == ""
}

// run is what one model used.
type run struct {
	model *Model
	use   meter.Use
}

// modelNamed finds the model that an answer names, or returns nil. Vendors add a date
// to the name that was asked for.
func (q *Quote) modelNamed(name string, mayBeHelper bool) *Model {
	var found *Model
	for i := range q.Models {
		m := &q.Models[i]
		fits := (mayBeHelper || !m.IsHelper) && strings.HasPrefix(strings.ToLower(name), strings.ToLower(m.Name))
		if fits && (found == nil || len(m.Name) > len(found.Name)) {
			found = m
		}
	}
	return found
}

// dearestModel stands for a model that the answer does not name, as the client chose them all.
func (q *Quote) dearestModel(use meter.Use, mayBeHelper bool) *Model {
	candidates := q.answerers()
	if mayBeHelper && len(candidates) < len(q.Models) {
		candidates = q.Models[len(candidates):]
	}
	cost := func(m Model) int64 {
		amount, _ := Share{Unit: parsed.LLMCost, Factor: price.One}.total([]run{{&m, use}}, "")
		return amount
	}
	return new(slices.MaxFunc(candidates, func(a, b Model) int { return cmp.Compare(cost(a), cost(b)) }))
}

// answerers are the models that may answer the call. The rest are its helpers.
func (q *Quote) answerers() []Model {
	firstHelper := slices.IndexFunc(q.Models, func(m Model) bool { return m.IsHelper })
	if firstHelper < 0 {
		return q.Models
	}
	return q.Models[:firstHelper]
}

// totalInEitherTier is for a call that may not get the tier which it asks for.
func (s Share) totalInEitherTier(runs []run, tier string) (amount int64, unpriced bool) {
	amount, unpriced = s.total(runs, tier)
	if tier != "" {
		inBaseTier, _ := s.total(runs, "")
		amount = max(amount, inBaseTier)
	}
	return amount, unpriced
}

// total adds up the runs that a share counts.
func (s Share) total(runs []run, tier string) (amount int64, unpriced bool) {
	var input, output int64
	var cost price.Sum
	for _, r := range runs {
		if !s.counts(r.model) {
			continue
		}
		input += r.use.Tokens.Input()
		output += r.use.Tokens.Output()
		switch {
		case s.Unit != parsed.LLMCost || r.model.Price == nil:
		case r.model.IsHelper:
			cost.Add(r.model.Price, r.use, "")
		default:
			cost.Add(r.model.Price, r.use, tier)
		}
	}
	switch s.Unit {
	case parsed.InputTokens:
		return input, false
	case parsed.OutputTokens:
		return output, false
	case parsed.LLMCost:
		return cost.Times(s.Factor), cost.Unpriced
	}
	return input + output, false
}
