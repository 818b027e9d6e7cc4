package price_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/wildcard"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

func readList(t *testing.T, prices string) *price.List {
	t.Helper()
	policy, err := plans.Parse("policy.yaml", []byte("plans: {p: {limits: 1/s}}\nprices:\n"+prices))
	if err != nil {
		t.Fatal(err)
	}
	return &policy.Prices
}

func TestWhatAUseCosts(t *testing.T) {
	list := readList(t, `
  - model: full
    input: 3
    cached_input: 0.30
    cache_write: 3.75
    cache_write_1h: 6
    output: 15
    audio_input: 40
    each: {web_search: 0.01, character: 0.0000005}
    above: [{tokens: 500000, input: 12}, {tokens: 200000, input: 6, output: 22.50}]
    tiers: {Priority: 2, flex: 0.5}
  - {model: bare, input: 1, output: 10}`)
	type tokens = meter.Counts
	type items = map[meter.Item]int64
	for name, c := range map[string]struct {
		model, tier string
		tokens      tokens
		items       items
		factor      price.Factor
		want        int64
		unpriced    bool
	}{
		"nothing":               {model: "full"},
		"each kind":             {model: "full", tokens: tokens{meter.CachedInput: 100, meter.CacheWrite1h: 10, meter.AudioInput: 2}, want: 170},
		"rounded up":            {model: "full", tokens: tokens{meter.CachedInput: 1}, want: 1},
		"rounded once":          {model: "full", tokens: tokens{meter.CachedInput: 1}, items: items{meter.Character: 1}, factor: 1_200_000, want: 1},
		"at the threshold":      {model: "full", tokens: tokens{meter.Input: 200_000, meter.Output: 10}, want: 600_150},
		"past the threshold":    {model: "full", tokens: tokens{meter.Input: 200_001, meter.Output: 10}, want: 1_200_231},
		"a long, cached prompt": {model: "full", tokens: tokens{meter.CachedInput: 300_000, meter.AudioInput: 1}, want: 180_040},
		"past both thresholds":  {model: "full", tokens: tokens{meter.Input: 600_000, meter.Output: 10}, want: 7_200_225},
		"a tier spares items":   {model: "full", tier: "priority", tokens: tokens{meter.Output: 10}, items: items{meter.WebSearch: 3}, want: 30_300},
		"a factor does not":     {model: "full", tier: "flex", tokens: tokens{meter.Output: 10}, items: items{meter.WebSearch: 1}, factor: 2_000_000, want: 20_150},
		"defaults":              {model: "bare", tokens: tokens{meter.CachedInput: 1, meter.CacheWrite: 1, meter.ImageInput: 1}, want: 3},
		"the nearest kinds":     {model: "bare", tokens: tokens{meter.CacheWrite1h: 1, meter.AudioOutput: 1}, want: 11, unpriced: true},
		"an unpriced tier":      {model: "bare", tier: "scale", tokens: tokens{meter.Input: 1}, want: 1, unpriced: true},
		"an unpriced item":      {model: "bare", items: items{meter.WebSearch: 1}, unpriced: true},
		"the highest count":     {model: "bare", tokens: tokens{meter.Output: store.MaxCount / 10}, want: store.MaxCount},
		"past any limit":        {model: "full", tier: "priority", tokens: tokens{meter.Output: 1 << 62}, factor: price.MaxFactor, want: store.MaxCount + 1},
	} {
		var sum price.Sum
		sum.Add(&list.Find(c.model, time.Now()).Price, meter.Use{Tokens: c.tokens, Items: c.items}, c.tier)
		if c.factor == 0 {
			c.factor = price.One
		}
		got := sum.Times(c.factor)
		if got != c.want || sum.Unpriced != c.unpriced {
			t.Errorf("%s: costs %d, unpriced: %t; want %d, %t", name, got, sum.Unpriced, c.want, c.unpriced)
		}
	}
}

func TestAPriceThatIsUnclearIsRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"each: {websearch: 1}": `did you mean "web_search"`,
		"each: {image: $1}":    "no comma or currency sign",
		"tiers: {auto: 2}":     "takes no factor",
		"tiers: {flex: 50%}":   "a factor is a number",
		"from: 01/02/2027":     "write a date",
		"above: [{tokens: 9, input: 2}, {tokens: 9, input: 3}]": "two prices above 9 tokens",
	} {
		_, err := plans.Parse("policy.yaml", []byte("prices: {model: m, input: 1, output: 1, "+fields+"}"))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}

func TestTheFirstPriceInForceCounts(t *testing.T) {
	list := readList(t, `
  - {model: "large*", from: 2027-01-15, input: 1, output: 0}
  - {model: [large-2, "*/small-*-b"], input: 2, output: 0}`)
	change := time.Date(2027, 1, 15, 0, 0, 0, 0, time.UTC)
	before := change.Add(-time.Nanosecond)
	for _, c := range []struct {
		model    string
		at       time.Time
		position int
	}{
		{"LARGE-2", change, 0}, {"large-2", before, 1}, {"large", before, -1}, {"xlarge", change, -1},
		{"org/team/small-7-b", change, 1}, {"org/small-b", change, -1}, {"org/small-7-b2", change, -1},
	} {
		got := slices.Index(list.Entries(), list.Find(c.model, c.at))
		if got != c.position {
			t.Errorf("%s at %v has price %d, want %d", c.model, c.at, got, c.position)
		}
	}
}

func TestFindAgreesWithTryingEachPriceInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(letters string) string {
		var b strings.Builder
		for range 1 + random.IntN(4) {
			b.WriteByte(letters[random.IntN(len(letters))])
		}
		return b.String()
	}
	day := func() time.Time { return time.Date(2027, 1, 1+random.IntN(5), 0, 0, 0, 0, time.UTC) }
	for range 2000 {
		var list price.List
		for range 12 {
			list.Add(&price.Entry{Models: []string{text("aabb*")}, From: day()})
		}
		model, at := text("ab"), day()
		want := slices.IndexFunc(list.Entries(), func(e *price.Entry) bool {
			return wildcard.Matches(e.Models[0], model) && !e.From.After(at)
		})
		got := slices.Index(list.Entries(), list.Find(model, at))
		if got != want {
			t.Fatalf("%s has price %d, want %d", model, got, want)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, form := range []string{"vendor-model-%d", "vendor-model-%d-*", "*/model-%d", "*model-%d-*"} {
		for _, size := range []int{5, 5000} {
			var list price.List
			for i := range size {
				list.Add(&price.Entry{Models: []string{fmt.Sprintf(form, i)}})
			}
			last := strings.ReplaceAll(fmt.Sprintf(form, size-1), "*", "x")
			now := time.Now()
			b.Run(fmt.Sprint(size, " like ", form), func(b *testing.B) {
				for b.Loop() {
					list.Find(last, now)
				}
			})
		}
	}
}
