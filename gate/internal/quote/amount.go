package quote

import (
	"cmp"
	"maps"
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
	tier := q.Tier
	if answer.Usage.StatesTier {
		tier = answer.Usage.Tier
	}
	uses := answer.Usage.Uses(q.InputEstimate)
	runs := make([]run, len(uses))
	for i, use := range uses {
		name := cmp.Or(use.Model, answer.Usage.Model)
		model, isKnown := q.modelOf(use, name)
		unpriced = unpriced || !isKnown && name != ""
		runs[i] = run{model, use}
	}
	q.addUnreadOutput(&runs[0], answer.Unread)
	if share.Unit == parsed.LLMCost && runs[0].model.Price != nil {
		q.addUnstatedItems(&runs[0], answer.Unread)
	}
	amount, hasGap := share.total(runs, tier)
	return amount, share.Unit == parsed.LLMCost && (unpriced || hasGap)
}

// run is what one model used.
type run struct {
	model *Model
	use   meter.Use
}

// modelOf finds the model that the answer names for a use. Vendors add a date to the
// name that was asked for. If none fits, it is the dearest, as the client chose them all.
func (q *Quote) modelOf(use meter.Use, name string) (model *Model, isKnown bool) {
	var candidates []*Model
	for i := range q.Models {
		if use.Model != "" || !q.Models[i].IsHelper {
			candidates = append(candidates, &q.Models[i])
		}
	}
	if len(candidates) == 1 && use.Model == "" {
		return candidates[0], true
	}
	for _, m := range candidates {
		fits := m.Name != "" && strings.HasPrefix(strings.ToLower(name), strings.ToLower(m.Name))
		if fits && (model == nil || len(m.Name) > len(model.Name)) {
			model = m
		}
	}
	if model != nil {
		return model, true
	}
	cost := func(m *Model) int64 {
		amount, _ := Share{Unit: parsed.LLMCost, Factor: price.One}.total([]run{{m, use}}, "")
		return amount
	}
	return slices.MaxFunc(candidates, func(a, b *Model) int { return cmp.Compare(cost(a), cost(b)) }), false
}

// addUnreadOutput estimates the output in a body that could not be read by its size.
func (q *Quote) addUnreadOutput(r *run, unread int64) {
	if unread > 0 && !q.IsKnownInAdvance() {
		_, output := q.dearestKinds(r.model.Price)
		r.use.Tokens[output] += min(unread/bytesPerToken, q.MaxOutput)
	}
}

// addUnstatedItems takes the count of images, seconds or characters from the request,
// where the price is by the item and the answer states only tokens, or nothing.
func (q *Quote) addUnstatedItems(r *run, unread int64) {
	tokens, p := &r.use.Tokens, r.model.Price
	for item, count := range q.Items {
		kind, mayBeTokens := tokensOfItem[item]
		wasMade := unread > 0 || tokens[kind] > 0
		if !mayBeTokens || !wasMade || q.isBilledAsTokens(item, p) || r.use.Items[item] > 0 {
			continue
		}
		items := map[meter.Item]int64{item: count}
		maps.Copy(items, r.use.Items)
		r.use.Items = items
		tokens[kind] = 0
	}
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
