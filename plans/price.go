package plans

import (
	"math/bits"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/store"
)

// LLMUnit is what a rule charges of an LLM call.
type LLMUnit string

// The units, named as in a policy. LLMCost is money, by the policy's prices.
const (
	InputTokens  LLMUnit = "input_tokens"
	OutputTokens LLMUnit = "output_tokens"
	TotalTokens  LLMUnit = "total_tokens"
	LLMCost      LLMUnit = "cost"
)

// Price is what a million tokens of each kind cost, in millionths of a currency.
type Price struct {
	Input int64 `json:"input"`
	// CachedInput is for input that is read from the vendor's cache, and
	// CacheWrite for input that is written to it.
	CachedInput int64 `json:"cached_input"`
	CacheWrite  int64 `json:"cache_write"`
	Output      int64 `json:"output"`
}

// Cost returns what some tokens cost, in millionths and rounded up. No token is
// in two of the counts, and none is negative. A cost past store.MaxCount, which
// no limit fits, comes back as store.MaxCount + 1.
func (p Price) Cost(input, cachedInput, cacheWrite, output int64) int64 {
	const million = 1_000_000
	const highest = store.MaxCount * million
	var total uint64
	for _, term := range [][2]int64{
		{input, p.Input}, {cachedInput, p.CachedInput}, {cacheWrite, p.CacheWrite}, {output, p.Output},
	} {
		overflow, product := bits.Mul64(uint64(term[0]), uint64(term[1]))
		if overflow != 0 || product > highest-total {
			return store.MaxCount + 1
		}
		total += product
	}
	return int64((total + million - 1) / million)
}

// ModelPrice is the price of the models that fit one of some patterns, in which "*" is any text.
type ModelPrice struct {
	Models []string
	Price
}

// Price returns the first price that fits a model, whatever its letter case and the space around it.
func (p *Policy) Price(model string) (Price, bool) {
	for _, entry := range p.Prices {
		if fitsLoosely(entry.Models, model) {
			return entry.Price, true
		}
	}
	return Price{}, false
}

func readPrices(v yamlread.Value) []ModelPrice {
	var prices []ModelPrice
	for _, item := range v.List() {
		f := item.Fields("model", "input", "cached_input", "cache_write", "output")
		require(item, f, "a price", "model", "input", "output")
		input := readMoney(f.Get("input"), 0)
		prices = append(prices, ModelPrice{
			Models: readEach(f.Get("model"), asItIs),
			Price: Price{
				Input:       input,
				CachedInput: readMoney(f.Get("cached_input"), input),
				CacheWrite:  readMoney(f.Get("cache_write"), input),
				Output:      readMoney(f.Get("output"), 0),
			},
		})
	}
	return prices
}

// readMoney returns millionths, or else the fallback.
func readMoney(v yamlread.Value, fallback int64) int64 {
	text, ok := v.Text()
	if !ok {
		return fallback
	}
	amount, err := money.Parse(text)
	if !v.Check(err) {
		return fallback
	}
	if amount < 0 || amount > store.MaxCount {
		v.Errorf("%q: expected an amount from 0 to %s", v.Raw(), money.Format(store.MaxCount))
		return fallback
	}
	return amount
}
