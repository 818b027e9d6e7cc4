// Package quote prices one call to a language model: what it must reserve, and what
// it comes to in the end. A quote travels in the ticket, so a call keeps the
// prices that were in force when it began.
package quote

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

// Quote is what a call asks for, as in meter.Call, with the price of each model.
type Quote struct {
	// Models has at least one. Those that may answer come before the helpers.
	Models  []Model              `json:"models"`
	Tier    string               `json:"tier,omitempty"`
	Kinds   []meter.Kind         `json:"kinds,omitempty"`
	Items   map[meter.Item]int64 `json:"items,omitempty"`
	Implied []meter.Item         `json:"implied,omitempty"`

	InputEstimate int64 `json:"input"`
	MaxInput      int64 `json:"max_input"`
	MaxOutput     int64 `json:"max_output"`
	OmitsUsage    bool  `json:"omits_usage,omitempty"`

	// UsageEdit is not in a ticket, as another filter may change the body before its follower sees it.
	UsageEdit meter.UsageEdit `json:"-"`

	// These are needed only to admit the call, so a ticket lacks them.
	guessedOutput, openOutput int64
}

// Model is one that a call may run.
type Model struct {
	// Name is "" if the request names none.
	Name string `json:"name"`
	// IsHelper says that it runs besides the model that answers, and in the base tier.
	IsHelper bool `json:"helper,omitempty"`
	// Price is nil if the policy has none.
	Price *price.Price `json:"price,omitempty"`
}

// Share is what one charge counts of a call.
type Share struct {
	Unit parsed.LLMUnit `json:"unit"`
	// Factor is that of whoever pays. It multiplies only a cost.
	Factor price.Factor `json:"factor"`
	// Models names those whose use counts. With none, all do.
	Models []string `json:"models,omitempty"`
}

func (s Share) counts(m *Model) bool { return len(s.Models) == 0 || slices.Contains(s.Models, m.Name) }

// New quotes a call by the prices that are in force at a time.
func New(call *meter.Call, prices *price.List, at time.Time) *Quote {
	q := &Quote{
		Tier:          call.Tier,
		Kinds:         call.Kinds,
		Items:         call.Items,
		Implied:       call.Implied,
		InputEstimate: call.InputEstimate,
		MaxInput:      call.MaxInput,
		MaxOutput:     call.MaxOutput,
		OmitsUsage:    call.OmitsUsage,
		UsageEdit:     call.UsageEdit,
		guessedOutput: call.GuessedOutput,
		openOutput:    call.OpenOutput,
	}
	add := func(name string, isHelper bool) {
		model := Model{Name: name, IsHelper: isHelper}
		entry := prices.Find(name, at)
		if entry != nil {
			model.Price = &entry.Price
		}
		q.Models = append(q.Models, model)
	}
	if call.Model != "" || len(call.Fallbacks) == 0 {
		add(call.Model, false)
	}
	for _, name := range call.Fallbacks {
		add(name, false)
	}
	for _, name := range call.Helpers {
		add(name, true)
	}
	return q
}

// IsValid reports whether a quote from a ticket is safe to work with.
func (q *Quote) IsValid() bool {
	isUnknown := func(kind meter.Kind) bool { return kind >= meter.KindCount }
	return len(q.Models) > 0 && !q.Models[0].IsHelper && q.InputEstimate >= 0 && !slices.ContainsFunc(q.Kinds, isUnknown)
}

// Check returns an error if a share is a cost, and the call asks for something that
// has no price. The error is a clause that may be shown to the client.
func (q *Quote) Check(share Share) error {
	if share.Unit != parsed.LLMCost {
		return nil
	}
	for i := range q.Models {
		m := &q.Models[i]
		switch {
		case !share.counts(m):
		case m.Price == nil && m.Name == "":
			return errors.New("request names no model")
		case m.Price == nil:
			return fmt.Errorf("model %.100q has no price", m.Name)
		case !m.IsHelper && q.unpriced(m.Price) != "":
			return fmt.Errorf("model %.100q has no price for %s", m.Name, q.unpriced(m.Price))
		}
	}
	return nil
}

// unpriced names something that the call asks for and a price lacks, or is "".
func (q *Quote) unpriced(p *price.Price) string {
	_, hasTier := p.Tier(q.Tier)
	if !hasTier {
		return fmt.Sprintf("the tier %.40q", q.Tier)
	}
	var pricedAsItems []meter.Kind
	for _, item := range meter.Items {
		_, isAsked := q.Items[item]
		_, isPriced := p.Each[item]
		tokens, mayBeTokens := tokensOfItem[item]
		if isAsked && !isPriced && !q.isBilledAsTokens(item, p) {
			return string(item)
		}
		if isAsked && isPriced && mayBeTokens {
			pricedAsItems = append(pricedAsItems, tokens.kind)
		}
	}
	for _, kind := range q.Kinds {
		if !p.Tokens.Has(kind) && !slices.Contains(pricedAsItems, kind) {
			return kind.String()
		}
	}
	return ""
}

// Bounds gives three amounts for a share: by what the request states, with the guesses
// of a default reserve, and with the longest answer that it allows. Check must have passed.
func (q *Quote) Bounds(share Share) (least, expected, most int64) {
	expected = q.reserve(share, q.MaxInput, q.MaxOutput)
	least = min(q.reserve(share, q.InputEstimate, q.MaxOutput-q.guessedOutput), expected)
	if q.openOutput == 0 {
		return least, expected, expected
	}
	return least, expected, max(q.reserve(share, q.MaxInput, q.MaxOutput+q.openOutput), expected)
}

// reserve is what a share comes to if each model that runs uses so many tokens.
func (q *Quote) reserve(share Share, inputTokens, outputTokens int64) int64 {
	var answer, helpers int64
	for i := range q.Models {
		m := &q.Models[i]
		switch {
		case !share.counts(m):
		case m.IsHelper:
			helpers += q.reserveFor(m, share, inputTokens, outputTokens)
		default:
			answer = max(answer, q.reserveFor(m, share, inputTokens, outputTokens))
		}
	}
	return min(answer+helpers, store.MaxCount+1)
}

// reserveFor takes all tokens at the highest price that they may have.
func (q *Quote) reserveFor(m *Model, share Share, inputTokens, outputTokens int64) int64 {
	var use meter.Use
	input, output := q.dearestKinds(m)
	use.Tokens[input] = inputTokens
	use.Tokens[output] = outputTokens
	if !m.IsHelper {
		use.Items = q.Items
	}
	amount, _ := share.totalInEitherTier([]run{{m, use}}, q.Tier)
	return amount
}

// dearestKinds chooses among the kinds of token that a model may use in the call.
func (q *Quote) dearestKinds(m *Model) (input, output meter.Kind) {
	input, output = meter.Input, meter.Output
	p := m.Price
	if p == nil {
		return input, output
	}
	kinds := slices.Concat([]meter.Kind{meter.CachedInput, meter.CacheWrite}, q.Kinds)
	if m.IsHelper {
		// It may be the model of a tool that draws.
		kinds = append(kinds, meter.ImageOutput)
	}
	for _, kind := range kinds {
		dearest := &input
		if kind >= meter.Output {
			dearest = &output
		}
		if p.Tokens.Nearest(kind) > p.Tokens.Nearest(*dearest) {
			*dearest = kind
		}
	}
	return input, output
}
