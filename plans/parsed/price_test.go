package parsed

import (
	"testing"

	"github.com/plangate/plangate/store"
)

func TestACostIsRoundedUpAndNeverOverflows(t *testing.T) {
	price := Price{Input: 2_500_000, CachedInput: 250_000, CacheWrite: 3_000_000, Output: 10_000_000}
	for _, c := range []struct{ input, cachedInput, cacheWrite, output, want int64 }{
		{input: 500, cachedInput: 400, output: 40, want: 1750},
		{cacheWrite: 2, want: 6},
		{cachedInput: 1, want: 1},
		{want: 0},
		{output: store.MaxCount / 10, want: store.MaxCount},
		{input: 1, output: store.MaxCount / 10, want: store.MaxCount + 1},
		{input: 1 << 62, want: store.MaxCount + 1},
	} {
		if got := price.Cost(c.input, c.cachedInput, c.cacheWrite, c.output); got != c.want {
			t.Errorf("%+v costs %d", c, got)
		}
	}
}

func TestAStarInAModelsNameStandsForAnyText(t *testing.T) {
	price := ModelPrice{Models: []string{"large*", "*/small-*-b"}}
	for model, want := range map[string]bool{
		"large": true, "LARGE-2": true, "org/team/small-7-b": true,
		"xlarge": false, "org/small-b": false, "org/small-7-b2": false, "": false,
	} {
		if price.Matches(model) != want {
			t.Errorf("%q: want a match: %t", model, want)
		}
	}
}
