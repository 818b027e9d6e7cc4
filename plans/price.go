package plans

import (
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// Price returns the first price that fits a model, whatever its letter case and the space around it.
func (p *Policy) Price(model string) (parsed.Price, bool) {
	for _, entry := range p.Prices {
		if entry.Matches(model) {
			return entry.Price, true
		}
	}
	return parsed.Price{}, false
}

func readPrices(v yamlread.Value) []parsed.ModelPrice {
	var prices []parsed.ModelPrice
	for _, item := range v.List() {
		f := item.Fields("model", "input", "cached_input", "cache_write", "output")
		require(item, f, "a price", "model", "input", "output")
		input := readMoney(f.Get("input"), 0)
		prices = append(prices, parsed.ModelPrice{
			Models: readEach(f.Get("model"), asItIs),
			Price: parsed.Price{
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
