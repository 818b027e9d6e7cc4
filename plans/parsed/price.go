package parsed

import (
	"math/bits"

	"github.com/plangate/plangate/store"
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

// Matches reports whether the price is a model's, whatever its letter case and the space around it.
func (m ModelPrice) Matches(model string) bool { return fitsLoosely(m.Models, model) }
