// Package price says what a call to a language model costs. Its arithmetic is
// exact: a call's cost is rounded once, up to a millionth of the currency.
package price

import (
	"math/big"

	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/store"
)

// Price is what one model costs. It does not change once it is in a List.
type Price struct {
	// Tokens always has input, cached input, cache write and output.
	Tokens Rates `json:"tokens"`
	// Each has the price of one item, in trillionths of the currency.
	Each map[meter.Item]int64 `json:"each,omitempty"`
	// Above has the rates of long prompts, from the lowest threshold up.
	Above []LongPrompt `json:"above,omitempty"`
	// Tiers multiply the cost of tokens, by the name of the service tier.
	Tiers map[string]Factor `json:"tiers,omitempty"`
}

// LongPrompt has the rates for all tokens of a call whose input is past a threshold.
type LongPrompt struct {
	Threshold int64 `json:"threshold"`
	Tokens    Rates `json:"tokens"`
}

func (p *Price) ratesFor(input int64) Rates {
	rates := p.Tokens
	for _, long := range p.Above {
		if input > long.Threshold {
			rates = long.Tokens
		}
	}
	return rates
}

// Tier returns the factor of a service tier, where "" is the base. For a tier that
// has no price, it returns One and false.
func (p *Price) Tier(name string) (Factor, bool) {
	factor, isListed := p.Tiers[name]
	if !isListed {
		return One, name == ""
	}
	return factor, true
}

// Sum adds up the costs of one call. Its zero value is empty.
type Sum struct {
	// total is in trillionths of the currency, times One.
	total big.Int
	// Unpriced says that something which was added has no price of its own.
	Unpriced bool
}

// Add adds what a model used in a service tier. A kind of token with no price is
// charged as its nearest kind, a tier with none as the base, and an item with none not at all.
func (s *Sum) Add(p *Price, use meter.Use, tier string) {
	tierFactor, hasTier := p.Tier(tier)
	s.Unpriced = s.Unpriced || !hasTier
	rates := p.ratesFor(use.Tokens.Input())
	for kind := range meter.KindCount {
		count := use.Tokens[kind]
		if count == 0 {
			continue
		}
		s.addProduct(count, rates.Nearest(kind), tierFactor)
		s.Unpriced = s.Unpriced || !rates.Has(kind)
	}
	for item, count := range use.Items {
		each, hasPrice := p.Each[item]
		s.addProduct(count, each, One)
		s.Unpriced = s.Unpriced || !hasPrice
	}
}

func (s *Sum) addProduct(count, trillionths int64, factor Factor) {
	product := big.NewInt(count)
	product.Mul(product, big.NewInt(trillionths))
	product.Mul(product, big.NewInt(int64(factor)))
	s.total.Add(&s.total, product)
}

// Times returns the sum times a factor, in millionths and rounded up. A cost past
// store.MaxCount, which no limit fits, comes back as store.MaxCount + 1.
func (s *Sum) Times(factor Factor) int64 {
	const trillionthsPerMillionth = 1_000_000
	product := new(big.Int).Mul(&s.total, big.NewInt(int64(factor)))
	return divideUp(product, trillionthsPerMillionth*int64(One)*int64(One), store.MaxCount+1)
}

// divideUp returns a quotient that is rounded up, and no more than highest.
func divideUp(dividend *big.Int, divisor, highest int64) int64 {
	quotient := new(big.Int).Add(dividend, big.NewInt(divisor-1))
	quotient.Quo(quotient, big.NewInt(divisor))
	if !quotient.IsInt64() {
		return highest
	}
	return min(quotient.Int64(), highest)
}
