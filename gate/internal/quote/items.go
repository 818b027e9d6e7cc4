package quote

import (
	"maps"
	"slices"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/price"
)

// tokensOfItem has the items that some models bill as tokens, and about how many
// tokens one is. A call asks for both, and the model needs a price for either.
var tokensOfItem = map[meter.Item]struct {
	kind  meter.Kind
	count int64
}{
	meter.Image:       {meter.ImageOutput, 4160},
	meter.AudioSecond: {meter.AudioInput, 20},
	meter.Character:   {meter.AudioOutput, 1},
}

// spokenTokensPerSecond is the pace of ordinary speech, in tokens of its transcript.
const spokenTokensPerSecond = 3

// isBilledAsTokens reports whether an item that the call asks for needs no price of its own.
func (q *Quote) isBilledAsTokens(item meter.Item, p *price.Price) bool {
	if item == meter.SearchUnit {
		// Only Cohere bills a reranking by the unit.
		return p.Tokens[meter.Input] > 0
	}
	tokens, mayBeTokens := tokensOfItem[item]
	return mayBeTokens && slices.Contains(q.Kinds, tokens.kind) && p.Tokens.Has(tokens.kind)
}

// addUnstatedItems counts what an answer that has begun is billed for, and does not state.
func (q *Quote) addUnstatedItems(r *run) {
	for _, item := range q.Implied {
		r.setItem(item, max(r.use.Items[item], 1))
	}
	for item, asked := range q.Items {
		tokens, isProduct := tokensOfItem[item]
		if !isProduct || r.use.Items[item] > 0 || q.isBilledAsTokens(item, r.model.Price) {
			continue
		}
		if item == meter.AudioSecond {
			// The size of a recording says less of its length than the transcript does.
			asked = r.use.Tokens.Output()/spokenTokensPerSecond + 1
		}
		r.setItem(item, asked)
		r.use.Tokens[tokens.kind] = 0
	}
}

// convertUnpriced turns an item with no price into tokens, and tokens with none into
// an item that has one. It reports whether it did.
func (r *run) convertUnpriced() (converted bool) {
	p := r.model.Price
	for item, tokens := range tokensOfItem {
		_, pricesItem := p.Each[item]
		switch {
		case !pricesItem && r.use.Items[item] > 0:
			r.use.Tokens[tokens.kind] = max(r.use.Tokens[tokens.kind], r.use.Items[item]*tokens.count)
			converted = true
		case pricesItem && !p.Tokens.Has(tokens.kind) && r.use.Tokens[tokens.kind] > 0:
			r.setItem(item, max(r.use.Items[item], r.use.Tokens[tokens.kind]/tokens.count, 1))
			r.use.Tokens[tokens.kind] = 0
			converted = true
		}
	}
	return converted
}

// setItem changes a copy of the items, which may be nil or shared.
func (r *run) setItem(item meter.Item, count int64) {
	items := map[meter.Item]int64{}
	maps.Copy(items, r.use.Items)
	items[item] = count
	r.use.Items = items
}
